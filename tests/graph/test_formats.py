"""Formats other than delimited text."""

import bz2
import datetime
import gzip
import io
import lzma
import sys
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from relatum.errors import RelatumError
from relatum.graph import files

TEXT = b"a\tr\tb\n" * 3
NUMBERED = [("1", "r", "20"), ("20", "r", "1.5")]


def zipped(*contents):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for at, content in enumerate(contents):
            archive.writestr(f"{at}.tsv", content)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, zipped, lambda data: pa.compress(data, "zstd", True)]
)
def test_compression(load, monkeypatch, compress):
    assert load(compress(TEXT)).triples() == [("a", "r", "b")]
    with pytest.raises(RelatumError, match="cannot be decompressed"):
        load(compress(TEXT)[:-6])
    monkeypatch.setattr(files, "MAX_BYTES", 5000)
    with pytest.raises(RelatumError, match="too large"):
        load(compress(TEXT * 1000))


def test_a_file_that_expands_without_end_is_refused(load):
    with pytest.raises(RelatumError, match="too large"):
        load(gzip.compress(b"0" * 2**22) * 1000)


@pytest.mark.parametrize("method", ["to_parquet", "to_feather"])
def test_columnar_files(load, method):
    frame, file = pd.DataFrame({"tail": [20, 1.5], "head": [1, 20], "relation": ["r", "r"]}), io.BytesIO()
    getattr(frame.astype({"relation": "category"}), method)(file)
    assert load(file.getvalue()).triples() == NUMBERED


@pytest.mark.parametrize(
    "text",
    [
        '{"head": 1, "relation": "r", "tail": "20"}\n\n{"tail": 1.5, "relation": "r", "head": 20, "more": [1]}\n',
        '[\n {"s": 1, "p": "r", "o": 20},\n {"s": 20, "p": "r", "o": 1.5}\n]',
        '["1", "r", 20]\n[20, "r", 1.5]',
        '[[1, "r", 20], [20, "r", 1.5]]',
    ],
)
def test_json(load, text):
    assert load(text).triples() == NUMBERED


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('{"s": "a", "p": "r", "o": "b"}\n{"s": "a",\n', "f.jsonl", "line 3: not valid JSON"),
        ('// facts\n{"s": "a", "p": "r", "o": "b"}\n', "f.jsonl", "line 1: not valid JSON"),
        ('{"s": "a", "p": "r", "o": "b"}\n\n{"s": "a", "p": "r"}', "f.jsonl", "line 3: the tail is empty"),
        ('{"s": "a", "p": "r", "o": ["b", "c"]}', "f.jsonl", "column 'o' holds lists"),
        (b"PAR1\x15broken", "f.parquet", "not a readable parquet file"),
        (b"\xd0\xcf\x11\xe0broken", "f.xls", "not a readable workbook"),
        (zipped(TEXT, TEXT), "f.zip", "holds 2 files"),
        ("@prefix e: <http://e/> .\ne:a e:p .\n", "f.ttl", "line 2: not valid RDF"),
        ('<http://e/a> <http://e/p> "x" .\n', "f.nt", "only literal values"),
    ],
)
def test_broken_files(load, content, name, message):
    with pytest.raises(RelatumError, match=message):
        load(content, name)


def test_excel_cells_are_read_as_typed(load):
    rows = [["Facts"], [], [None, "Tail", "Relation", "Head"], [None, 20, "r", 1], [], [None, 1.5, "r", 20.0]]
    rows.append([None, datetime.datetime(2020, 1, 2), "r", "007"])
    assert load(workbook(about=[["Read me"]], facts=rows)).triples() == [*NUMBERED, ("007", "r", "2020-01-02")]


def test_excel_sheets_are_chosen(load):
    book = workbook(one=[["a", "r", "b"]], two=[["c", "r", "d"]], bad=[[], ["a", "r", "b"], ["a", None, "b"]])
    assert load(book, sheet="two").triples() == [("c", "r", "d")]
    for sheet, message in ((None, "--sheet"), ("nine", "no sheet 'nine'"), ("bad", "sheet 'bad', row 3: the relation")):
        with pytest.raises(RelatumError, match=message):
            load(book, sheet=sheet)


@pytest.mark.parametrize("name", ["f.nt", "f.txt"])
def test_iris_stay_whole(load, name):
    graph = load("<http://ex.org/a.b> <http://ex.org/p> <http://ex.org/v1.2> .", name)
    assert graph.triples() == [("http://ex.org/a.b", "http://ex.org/p", "http://ex.org/v1.2")]


def test_literals_are_attributes_and_blank_nodes_are_stable(load):
    graph = load('@prefix e: <e:> .\ne:a e:p [ e:p _:x ] .\ne:z e:name "Zed"@en .', "f.ttl")
    assert sorted(graph.triples()) == [("_:f-1", "e:p", "_:x"), ("e:a", "e:p", "_:f-1")]
    (literal,) = graph.attributes.drop_columns("datatype").to_pylist()
    assert literal == {"entity": "e:z", "attribute": "e:name", "value": "Zed", "language": "en"}
    assert len(graph.entities) == 3


def test_rdf_without_its_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyoxigraph", None)
    with pytest.raises(RelatumError, match=r"pip install pyoxigraph"):
        load("<e:a> <e:p> <e:b> .", "f.nt")
