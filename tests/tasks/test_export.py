"""Vectors, and each format read back."""

import csv
import json
import os

import numpy as np
import pandas as pd
import pytest

import relatum
from relatum import RelatumError


@pytest.fixture(scope="module")
def model(odd_folder):
    return relatum.load(odd_folder)


def read_back(path):
    """The names and the vectors in an exported file."""
    if path.suffix == ".npz":
        with np.load(path, allow_pickle=False) as arrays:
            return arrays["names"].tolist(), arrays["vectors"]
    if path.suffix == ".npy":
        return json.loads(path.with_suffix(".names.json").read_bytes()), np.load(path, allow_pickle=False)
    if path.suffix == ".parquet":
        rows = pd.read_parquet(path).to_numpy().tolist()
    else:
        with path.open(encoding="utf-8", newline="") as file:
            dialect = {".csv": {}, ".tsv": {"delimiter": "\t"}, ".txt": {"delimiter": " ", "quoting": csv.QUOTE_NONE}}
            rows = list(csv.reader(file, **dialect[path.suffix]))[1:]
    return [row[0] for row in rows], np.array([row[1:] for row in rows], np.float32)


@pytest.mark.parametrize("of", ["entities", "relations"])
@pytest.mark.parametrize("ending", ["parquet", "npz", "npy", "tsv", "csv"])
def test_names_and_numbers_come_back_exactly(model, odd_names, tmp_path, ending, of):
    model.export(tmp_path / f"v.{ending}", of=of, exact_names=True)
    names, values = read_back(tmp_path / f"v.{ending}")
    assert names == (odd_names if of == "entities" else ["to", "=[b]"])
    assert np.array_equal(values, model.vectors(names, of=of))


@pytest.mark.parametrize("ending", ["tsv", "csv"])
def test_a_spreadsheet_runs_no_name(model, odd_names, tmp_path, ending):
    (note,) = model.export(tmp_path / f"v.{ending}")
    guarded = [f"'{name}" if name in ("=1+1", "@home", "-flag") else name for name in odd_names]
    assert read_back(tmp_path / f"v.{ending}")[0] == guarded
    assert "apostrophe before 3 names" in note


def test_word2vec_says_which_names_changed(model, odd_names, tmp_path):
    (note,) = model.export(tmp_path / "v.txt")
    names, values = read_back(tmp_path / "v.txt")
    assert (tmp_path / "v.txt").read_bytes().startswith(b"22 8\n")
    assert names == ["_".join(name.split()) for name in odd_names]
    assert np.array_equal(values, model.vectors())
    assert "in 5 names" in note


def test_word2vec_never_merges_names(untrained, tmp_path):
    with pytest.raises(RelatumError, match="'New York' would be the same as another"):
        untrained({"train": [("New York", "r", "New_York")]}).export(tmp_path / "v.txt")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["complex", "rotate"])
def test_complex_vectors_state_their_layout_and_give_the_scores(untrained, triples, tmp_path, name):
    model = untrained({"train": triples("b r a; c r b")}, name, dim=4)
    model.export(tmp_path / "v.parquet")
    frame = pd.read_parquet(tmp_path / "v.parquet").set_index("name")
    assert (list(frame.index), list(frame.columns)) == (["b", "a", "c"], ["re_0", "re_1", "im_0", "im_1"])
    assert all(frame.loc[[each]].equals(model.vectors(each)) for each in "abc")
    rows = (frame.loc["c"], model.vectors(of="relations").loc["r"], frame.loc["a"])
    h, r, t = (row.to_numpy()[:2] + 1j * row.to_numpy()[2:] for row in rows)
    expected = (h * r * t.conj()).sum().real if name == "complex" else -abs(h * r - t).sum()
    assert model.score([("c", "r", "a")])[0] == pytest.approx(expected, abs=1e-5)


def test_vectors_are_a_copy_and_cover_only_trained_names(untrained, triples):
    model = untrained({"train": triples("a r b"), "test": triples("a r zz")})
    vectors = model.vectors()
    vectors.iloc[:] = 0
    assert list(vectors.index) == ["a", "b"]
    assert model.vectors().to_numpy().all()
    with pytest.raises(RelatumError, match="no meaningful vector"):
        model.vectors("zz")


@pytest.mark.parametrize(("taken", "asked"), [("v.tsv", "v.tsv"), ("v.txt", "v.txt"), ("v.names.json", "v.npy")])
def test_no_file_is_replaced_unasked(model, tmp_path, taken, asked):
    (tmp_path / taken).write_text("mine")
    with pytest.raises(RelatumError, match=f"{taken} exists"):
        model.export(tmp_path / asked)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(taken, "mine")]
    model.export(tmp_path / asked, overwrite=True)
    assert len(read_back(tmp_path / asked)[0]) == 22


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_overwriting_keeps_links_permissions_and_special_files(model, tmp_path):
    (tmp_path / "private.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("private.csv")
    model.export(tmp_path / "link.csv", overwrite=True)
    assert len(read_back(tmp_path / "private.csv")[0]) == 22
    assert (tmp_path / "private.csv").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(RelatumError, match="not a plain file"):
        model.export(tmp_path / "pipe.csv", overwrite=True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("v.xlsx", {}, r"End the name in one of \.parquet"),
        ("v.tsv", {"format": "excel"}, "The formats are: parquet"),
        ("v.tsv", {"of": "facts"}, "'entities' or 'relations'"),
        (".", {"format": "tsv", "overwrite": True}, "is a folder"),
    ],
)
def test_an_impossible_export_is_explained(model, tmp_path, name, options, message):
    with pytest.raises(RelatumError, match=message):
        model.export(tmp_path / name, **options)
    assert not any(tmp_path.iterdir())
