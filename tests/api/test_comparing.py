import json
import runpy
from pathlib import Path

import pandas as pd
import pytest

import relatum
from relatum import RelatumError
from relatum.api import comparing
from relatum.models import MODELS

QUICK = {"dim": 16, "steps": 20, "device": "cpu", "progress": False}
FLAGS = ["--dim", 16, "--steps", 20, "--device", "cpu", "--quiet"]
FACTS = [(f"e{a}", name, f"e{(a + step) % 60}") for a in range(60) for name, step in (("r", 1), ("[b]\x1b[2J", 7))]
FACTS += [(f"e{a}", "kin", f"e{b}") for a in range(60) for b in range(60) if a != b and a % 10 == b % 10]


@pytest.fixture
def runs(monkeypatch):
    """The names of the models that get trained."""
    names, trained = [], comparing.train

    def counted(graph, kind, **options):
        names.append(getattr(kind, "name", kind))
        return trained(graph, kind, **options)

    monkeypatch.setattr(comparing, "train", counted)
    return names


def test_each_row_is_what_training_that_model_alone_gives():
    options = QUICK | {"seed": 3, "test_share": 0.2}
    result = relatum.compare(FACTS, ["TransE", MODELS["complex"]], **options)
    table, groups = result.table.set_index("model"), result.by("cardinality").set_index("model")
    for name in ("transe", "complex"):
        model = relatum.train(FACTS, name, **options)
        alone = model.evaluate()
        assert table.loc[name, ["mrr", "valid_mrr"]].tolist() == [alone.mrr, model.evaluate(part="valid").mrr]
        assert groups.loc[name, "mrr"].tolist() == pytest.approx(alone.by("cardinality")["mrr"].tolist())
    assert table.loc["frequency baseline", "mrr"] == alone.baseline.mrr
    guessed = groups.loc["frequency baseline"]
    assert (guessed["mrr"] * guessed["triples"]).sum() / guessed["triples"].sum() == pytest.approx(alone.baseline.mrr)


def test_auto_and_rules_are_compared_with_the_settings_that_each_can_use():
    result = relatum.compare(FACTS, "Auto,rules,complex", effort=0.05, **QUICK)
    table, graph = result.table.set_index("model"), relatum.read(FACTS).split(0)
    for name, own in (("auto", {"effort": 0.05}), ("rules", {"effort": 0.05}), ("complex", {})):
        alone = relatum.train(graph, name, **QUICK, **own)
        assert table.loc[name, "mrr"] == alone.evaluate().mrr
        assert result.results[name]["settings"] == alone.settings.given()
    assert f"auto: {comparing.FLATTERED}" in result.notes
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["best"] == result.best


def test_the_usual_models_include_auto_and_all_include_rules(monkeypatch):
    def refuse(*args, **options):
        raise RelatumError("Not now.")

    monkeypatch.setattr(comparing, "train", refuse)
    assert {"auto", "complex"} < relatum.compare(FACTS, **QUICK).results.keys()
    assert relatum.compare(FACTS, "all", **QUICK).results.keys() == {"auto", "rules", *MODELS}


def test_an_edit_to_an_embedding_of_auto_makes_its_result_stale(tmp_path):
    source, plugin = (Path(__file__).parents[2] / "examples/own_model.py").read_text(), tmp_path / "mine.py"
    call = {"embeddings": "lineare", "plugin": plugin, "effort": 0.05, "out": tmp_path / "kept"} | QUICK
    plugin.write_text(source)
    assert relatum.compare(FACTS, "auto", **call).finished["auto"]["settings"]["embeddings"] == "lineare"
    plugin.write_text(source.replace("    def query(", "    edited = True\n\n    def query("))
    with pytest.raises(RelatumError, match="code="):
        relatum.compare(FACTS, "auto", **call)


def test_the_best_model_is_chosen_without_the_test_figures():
    result = relatum.compare(FACTS, "distmult,complex", **QUICK)
    for name, valid, test in (("distmult", 0.2, 0.9), ("complex", 0.3, 0.1)):
        result.results[name] |= {"valid_mrr": valid, "test": {"mrr": test}}
    assert (result.best, result.table["model"].tolist()) == ("complex", ["complex", "distmult", "frequency baseline"])
    unvalidated = relatum.compare({"train": FACTS[10:], "test": FACTS[:10]}, "complex", **QUICK)
    assert unvalidated.best is None
    assert "no validation triples" in unvalidated.notes[-1]


def test_a_failure_loses_no_other_model_and_is_not_kept(tmp_path, runs):
    for _ in range(2):
        table = relatum.compare(FACTS, "complex,distmult", out=tmp_path, **QUICK | {"dim": 15}).table
        assert table["model"].tolist() == ["distmult", "frequency baseline", "complex"]
        assert "dim must be" in table["error"][2]
    assert runs == ["complex", "distmult", "complex"]


def test_resuming_trains_only_what_is_missing(tmp_path, runs):
    first = relatum.compare(FACTS, "distmult", out=tmp_path, **QUICK)
    both = relatum.compare(FACTS, "distmult,complex", by="degree", out=tmp_path, **QUICK)
    assert runs == ["distmult", "complex"]
    pd.testing.assert_frame_equal(
        first.by("degree").head(1), both.by("degree").query("model == 'distmult'").head(1).reset_index(drop=True)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dim": 8}, "dim=16, and this run has dim=8"),
        ({"lr": 0.5, "models": "complex"}, "no lr, and this run has lr=0.5"),
        ({"seed": 1}, "seed=0"),
        ({"sample": 5}, "no sample"),
        ({"types": {"e1": "odd"}}, "no types"),
        ({"data": FACTS[1:]}, "data="),
        ({"test_share": 0.3}, "data="),
    ],
)
def test_other_conditions_are_neither_mixed_in_nor_overwritten(tmp_path, runs, change, message):
    call = {"data": FACTS, "models": "distmult", "out": tmp_path} | QUICK
    relatum.compare(**call)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(RelatumError, match=message):
        relatum.compare(**call | change)
    assert (runs, {path: path.read_bytes() for path in tmp_path.iterdir()}) == (["distmult"], before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": "complex,rotat"}, "Did you mean 'rotate'"),
        ({"models": ","}, "No model was named"),
        ({"models": [int]}, "subclass of relatum.ScoringModel"),
        ({"models": [type("Twin", (MODELS["complex"],), {"name": "twin"}) for _ in range(2)]}, "Two different models"),
        ({"model": "complex"}, "with models"),
        ({"by": "colour"}, "by must be"),
        ({"sample": 0}, "sample must be"),
        ({"time": "soon"}, "time must be"),
        ({"data": {"train": FACTS}}, "no test triples"),
        ({"out": "file"}, "Could not write"),
        ({"out": "."}, "is damaged"),
    ],
)
def test_bad_requests_fail_before_any_training(tmp_path, monkeypatch, runs, change, message):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    Path("transe.result.json").write_text('{"shared": ')
    with pytest.raises(RelatumError, match=message):
        relatum.compare(**{"data": FACTS, "models": "complex"} | QUICK | change)
    assert not runs


def test_the_command_prints_the_same_figures_as_text_and_as_json(cli):
    Path("facts.tsv").write_text("".join("\t".join(fact) + "\n" for fact in FACTS))
    command = ["compare", "facts.tsv", "--models", "distmult", "transe", "--by", "relation", "--sample", 30, *FLAGS]
    report = cli(*command, "--out", "kept", "--json").json
    text = cli(*command, "--out", "kept", terminal=True).out
    assert f"Best on validation: {report['best']}." in text
    assert "\x1b" not in text
    assert "[b]" in text
    for row in report["models"]:
        assert (list(row["by"]), row["protocol"]["triples"]) == (["relation"], 30)
        figures = [row["model"], f"{row['valid_mrr']:.3f}", f"{row['test']['mrr']:.3f}"]
        assert figures in [line.split()[:3] for line in text.splitlines()]
    assert "distmult failed: norm" in cli(*command, "--norm", 2).out
    assert "No model finished" in cli("compare", "facts.tsv", "--models", "complex", "--dim", 3).error


def test_the_docs_table_is_written_from_the_results(tmp_path, runs):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/table.py"))
    script["SAMPLED"]["transe"] = 10
    data, page = tmp_path / "ring.csv", tmp_path / "models.md"
    pd.DataFrame(FACTS, columns=["head", "relation", "tail"]).to_csv(data, index=False)
    command = [*map(str, ["--data", data, "--page", page, "--out", tmp_path / "kept"]), "--time", "0.05", "--models"]
    with pytest.raises(RelatumError, match="no place for the table"):
        script["main"]([*command, "distmult"])

    page.write_text(f"Before\n{script['START']}\nstale\n{script['END']}\nAfter\n")
    assert script["main"]([*command, "distmult"]) == script["main"]([*command, "distmult,transe"]) == 0
    with pytest.raises(RelatumError, match="Name an embedding model"):
        script["main"]([*command, "auto"])
    assert runs == ["distmult", "transe"]
    text, kept = page.read_text(), json.loads((tmp_path / "kept/ring.csv/distmult.result.json").read_text())["result"]
    assert (text[:7], text[-6:], "stale" in text) == ("Before\n", "After\n", False)
    assert f"| distmult | {kept['test']['mrr']:.3f} | {kept['test']['hits@10']:.3f} | 0.05 s |" in text
    assert "| rotate | not measured |" in text
    assert f"seed 0 on {kept['hardware']}. \\* On a sample of 10 test triples." in text


def test_the_table_of_encoders_tells_the_decoders_apart(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    script = runpy.run_module("benchmarks.encoder_table")
    found = [script["decoder_of"](script["SYSTEMS"][name]).__name__ for name in ("gcn", "gcn-vae", "sacn", "hran")]
    assert found == ["DistMult", "DistMult", "ConvTransE", "ConvD"]
