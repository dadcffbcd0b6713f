"""Public files as their authors wrote them. These tests need RELATUM_DATA."""

import gzip

import pytest

from relatum.errors import RelatumError
from relatum.graph.layout import Layout
from relatum.graph.reading import read


@pytest.fixture
def find(real_data):
    return lambda name: real_data / name if (real_data / name).exists() else pytest.skip(f"{name} is absent")


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("fb15k-237", [14_541, 237, 272_115, 17_535, 20_466]),
        ("wn18rr", [40_943, 11, 86_835, 3_034, 3_134]),
        ("umls", [135, 46, 5_216, 652, 661]),
        ("fb13", [75_043, 13, 316_232, 5_908, 23_733]),
    ],
)
def test_benchmarks(find, name, sizes):
    find(name)
    graph = read(name)
    assert [len(graph.entities), len(graph.relations), *map(len, graph.parts.values())] == sizes


@pytest.mark.parametrize(
    ("name", "header", "order", "columns"),
    [
        ("user-files/kgx_edges.tsv", 1, (0, 2, 1), None),
        ("user-files/kgtk_wikidata_edges.tsv", 1, (1, 2, 3), None),
        ("user-files/hetionet_edges-10.sif", 1, (0, 1, 2), None),
        ("user-files/hetionet_edges-5k.sif.gz", 1, (0, 1, 2), None),
        ("user-files/conceptnet_assertions.csv", 0, (2, 1, 3), "3,2,4"),
        ("atomic-sample/triples.tsv", 0, (0, 1, 2), None),
        ("aifb/graph.tsv", 0, (0, 1, 2), None),
    ],
)
def test_edge_files_equal_their_lines_split_at_tabs(find, name, header, order, columns):
    data = find(name).read_bytes()
    lines = (gzip.decompress(data) if name.endswith(".gz") else data).splitlines()[header:]
    rows = [tuple(line.decode().split("\t")[at].strip() for at in order) for line in lines]
    graph = read(find(name), Layout(columns=columns))
    assert graph.report["rows"] + graph.report["skipped_rows"] == len(rows)
    assert len(graph.ids()) == len(set(filter(all, rows)))
    assert {row for row in rows if all(row) and "".join(row).isascii()} <= set(graph.triples())


def test_tsv_quoted_by_pandas(find):
    graph = read(find("user-files/cskg_sample.tsv"))
    assert len(graph.ids()) == 17_324
    assert 'vg:"woman' in graph.entities


def test_neo4j_export(find):
    graph = read(find("user-files/neo4j_apoc_export.csv"))
    assert (len(graph.ids()), graph.report["skipped_rows"]) == (7, 8)
    assert graph.triples()[0] == ("189", "ACTED_IN", "188")


@pytest.mark.parametrize(
    ("name", "statements"),
    [("aifb-sample.nt", 2905), ("oban.nt", 41), ("monarch-biogrid.ttl", 371), ("awa.ttl", 14_112)],
)
def test_rdf(find, name, statements):
    graph = read(find(f"user-files/{name}"))
    assert graph.report["rows"] + graph.report["attributes"] == statements


@pytest.mark.parametrize("name", ["kgx_nodes.tsv", "hetionet_nodes.tsv"])
def test_node_files(find, name):
    with pytest.raises(RelatumError, match="list of nodes"):
        read(find(f"user-files/{name}"))
