"""Saving never loses anything, and loading never gives other scores."""

import json
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import relatum
from relatum import RelatumError
from relatum.store import contents
from relatum.store.folder import Writer, current, read_current

FILES = ["checksums.json", "model.json", "entities.parquet", "facts-train.parquet", "weights.safetensors"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs file modes and resource limits")


@pytest.fixture(scope="module")
def model(untrained, triples):
    return untrained({"train": triples("a r b; b r c; c s d"), "test": triples("a r c; a r zz")}, "transe", norm=2)


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "m")
    return tmp_path / "m"


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def resealed(generation):
    """Bring the checksums into line with the files, as another program that writes the format would."""
    checksums = {path.name: contents.checksum(path) for path in generation.iterdir()}
    (generation / "checksums.json").write_text(json.dumps(checksums))


def test_a_loaded_model_is_the_same_with_no_setting_retyped(model, saved):
    loaded = relatum.load(saved)
    assert (loaded.settings, loaded.training) == (model.settings, model.training)
    assert (loaded.settings.dim, loaded.settings.norm) == (8, 2)
    assert loaded.evaluate().to_dict() == model.evaluate().to_dict()
    assert loaded.predict(top=None).equals(model.predict(top=None))


def test_the_graph_is_saved_whole(untrained, tmp_path):
    rows = [("nan", "r", "NA", 2.0, "true"), ("null", "r", "None", 0.5, "true"), ("N/A", "r", "NaN", 1.0, "false")]
    model = untrained(rows, weight=4, label=5)
    model.save(tmp_path / "m")
    graph = relatum.load(tmp_path / "m").graph
    assert graph.entities == ["nan", "NA", "null", "None", "N/A", "NaN"]
    assert graph.triples() == [row[:3] for row in rows[:2]]
    assert graph.parts["train"].weights.tolist() == [2.0, 0.5]
    assert graph.false["train"].ids.tolist() == [[4, 0, 5]]
    assert (graph.notes, graph.report) == (model.graph.notes, model.graph.report)


def test_a_saved_model_is_plain_data_without_a_device(synthetic_folder):
    generation = current(synthetic_folder)
    assert {path.suffix for path in generation.iterdir()} == {".json", ".parquet", ".safetensors"}
    assert not any(word in (generation / "model.json").read_text() for word in ("device", "cpu", "cuda"))


def test_a_model_from_a_gpu_opens_without_one(triples, tmp_path, spawn):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")
    facts = triples("a r b; b r c")
    model = relatum.train(facts, dim=8, epochs=3, device="cuda", out=tmp_path / "m", progress=False)
    (tmp_path / "facts.json").write_text(json.dumps(facts))
    rows = spawn("-m", "relatum", "score", "m", "facts.json", "--json", CUDA_VISIBLE_DEVICES="").json
    assert [row["score"] for row in rows] == pytest.approx(model.score(facts), abs=1e-4)


def test_a_model_is_replaced_only_when_asked(untrained, triples, saved):
    other = untrained(triples("x r y"))
    (saved / "notes.txt").write_text("mine")
    before = snapshot(saved)
    with pytest.raises(RelatumError, match="already holds a model"):
        other.save(saved)
    assert snapshot(saved) == before
    opened = relatum.load(saved)
    other.save(saved, overwrite=True)
    assert relatum.load(saved).entities == ["x", "y"]
    assert sorted(path.name for path in saved.glob("[!.]*")) == ["generation-2", "notes.txt", "relatum.json"]
    assert len(opened.predict("a", "r", known=True)) == 4


@pytest.mark.parametrize("file", ["m", "m/thesis.txt", "m/generation-1/population.csv"])
def test_other_peoples_files_are_never_replaced(model, tmp_path, file):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(RelatumError, match="is not a saved model"):
        model.save(tmp_path / "m", overwrite=True)
    assert snapshot(tmp_path) == before


def test_what_a_killed_run_left_is_cleared(model, tmp_path):
    (tmp_path / ".relatum-draft-x" / "generation-1").mkdir(parents=True)
    model.save(tmp_path)
    assert not list(tmp_path.glob(".relatum-draft-*"))


def test_a_second_writer_is_turned_away_and_readers_are_not(model, saved):
    with Writer(saved, replace=True):
        with pytest.raises(RelatumError, match="Another run is writing"):
            model.save(saved, overwrite=True)
        assert relatum.load(saved).entities == model.entities
    model.save(saved, overwrite=True)


def test_a_reader_follows_a_writer_that_moves_on(model, saved):
    def read(generation):
        if generation.name == "generation-1":
            model.save(saved, overwrite=True)
            raise RelatumError("gone")
        return generation.name

    assert read_current(saved, read) == "generation-2"


def test_an_interrupted_save_leaves_the_earlier_model(saved):
    def write(folder):
        (folder / "model.json").write_text("{")
        raise KeyboardInterrupt

    before = snapshot(saved)
    with pytest.raises(KeyboardInterrupt), Writer(saved, replace=True) as writer:
        writer.commit(write)
    assert snapshot(saved) == before


FULL_DISK = """
import resource, sys, relatum
model = relatum.load(sys.argv[1])
for size in (100, 3_000, 100_000):  # To fail in the JSON, in a Parquet file and in the weights.
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, 100_000))
    for write, path in ((model.save, "m"), (model.export, "v.parquet"), (model.export, "v.npy")):
        try:
            write(path, overwrite=True)
        except relatum.RelatumError as error:
            print(error)
"""


@posix
def test_a_full_disk_leaves_what_was_there(saved, synthetic_folder, tmp_path, spawn):
    for name in ("v.parquet", "v.npy", "v.names.json"):
        (tmp_path / name).write_text("earlier")
    before = snapshot(tmp_path)
    ran = spawn("-B", "-c", FULL_DISK, synthetic_folder)
    assert ran.out.count("What was there before is unchanged") == 9, ran
    assert snapshot(tmp_path) == before


@posix
def test_a_read_only_folder_opens_and_is_not_written(model, saved):
    (saved / ".relatum-lock").unlink(missing_ok=True)
    before = snapshot(saved)
    for path in [saved, *before]:
        path.chmod(0o555)
    assert relatum.load(saved).evaluate().mrr == model.evaluate().mrr
    assert snapshot(saved) == before


def test_a_future_format_names_both_versions(saved):
    (saved / "relatum.json").write_text('{"format": 7}')
    with pytest.raises(RelatumError, match=r"format 7.* up to format 1\. Upgrade"):
        relatum.load(saved)


def test_a_future_setting_asks_for_an_upgrade(saved):
    described = current(saved) / "model.json"
    described.write_text(described.read_text().replace('"dim"', '"curvature": 1, "dim"'))
    resealed(current(saved))
    with pytest.raises(RelatumError, match=r"'curvature'.*Upgrade"):
        relatum.load(saved)


@pytest.mark.parametrize("harm", ["remove", "empty", "truncate", "flip"])
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gives_a_message(saved, name, harm):
    path = current(saved) / name
    data = path.read_bytes()
    path.unlink()
    if harm != "remove":
        flipped = data[:-5] + bytes([data[-5] ^ 1]) + data[-4:]
        path.write_bytes({"empty": b"", "truncate": data[: len(data) // 2], "flip": flipped}[harm])
    with pytest.raises(RelatumError, match=r"is damaged .* Restore it"):
        relatum.load(saved)


def test_an_edited_setting_does_not_change_the_scores_silently(saved):
    described = current(saved) / "model.json"
    described.write_text(described.read_text().replace('"norm": 2', '"norm": 1'))
    with pytest.raises(RelatumError, match=r"model\.json has changed"):
        relatum.load(saved)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 1e999}', '{"format": 1, "generation": 5}'])
def test_a_damaged_pointer_gives_a_message(saved, text):
    (saved / "relatum.json").write_text(text)
    with pytest.raises(RelatumError, match="is damaged"):
        relatum.load(saved)


@pytest.mark.parametrize("head", [-1, 4, 99])
def test_ids_beyond_the_weights_never_reach_a_kernel(saved, head):
    ids = np.array([[head, 0, 1], [2, 1, 3]], np.int32).T
    pq.write_table(pa.table(list(ids), ["head", "relation", "tail"]), current(saved) / "facts-train.parquet")
    resealed(current(saved))
    with pytest.raises(RelatumError, match="is damaged"):
        relatum.load(saved)


def test_a_checkpoint_is_needed_only_to_resume(synthetic_folder, synthetic_model, tmp_path):
    copy = shutil.copytree(synthetic_folder, tmp_path / "copy")
    (current(copy) / "checkpoint.safetensors").write_bytes(b"damaged")
    assert relatum.load(copy).vectors().equals(synthetic_model.vectors())
    with pytest.raises(RelatumError, match=r"checkpoint\.safetensors has changed"):
        relatum.train(out=copy, resume=True)


def test_a_mistyped_folder_gets_advice(saved):
    with pytest.raises(RelatumError, match=r"no saved model at .*Did you mean '.*m'\?"):
        relatum.load(f"{saved}m")
