"""`discover` finds facts that were taken out, and offers nothing that is stated or that clashes."""

import itertools

import numpy as np
import pytest
import torch

import relatum
from relatum import RelatumError
from relatum.tasks import discovery

PEOPLE, TOWNS = 120, 12
QUICK = {"dim": 32, "epochs": 20, "batch_size": 128}
MODELS = {"auto": QUICK | {"effort": 0.1}, "rules": {}, "complex": QUICK}


@pytest.fixture(scope="module")
def world():
    """People have one town and one gender, and know their neighbours. Gives the parts, and the facts left out."""
    facts = []
    for one in range(PEOPLE):
        facts += [(f"p{one}", "lives in", f"town{one % TOWNS}"), (f"p{one}", "gender", f"g{one % 2}")]
        facts += [(f"p{one}", "knows", f"p{other}") for other in range(one % TOWNS, PEOPLE, TOWNS) if other != one]
    facts = [facts[at] for at in np.random.default_rng(0).permutation(len(facts))]
    return {"train": facts[200:], "valid": facts[100:200], "test": facts[60:100]}, set(facts[:60])


@pytest.fixture(scope="module", params=MODELS)
def model(request, world):
    return relatum.train(world[0], request.param, device="cpu", progress=False, **MODELS[request.param])


def rows(frame):
    return list(frame[["head", "relation", "tail"]].itertuples(index=False, name=None))


def test_the_missing_facts_come_first_with_the_models_own_figures(model, world):
    frame = model.discover(top=50, progress=False)
    assert list(frame.columns) == ["head", "relation", "tail", "score", "probability"]
    assert len(set(rows(frame)) & world[1]) >= 40
    assert frame["probability"].is_monotonic_decreasing
    np.testing.assert_allclose(frame["score"], model.score(rows(frame)), atol=1e-4)
    np.testing.assert_allclose(frame["probability"], model.probability(rows(frame)), atol=1e-4)
    assert rows(model.discover(top=5, progress=False)) == rows(frame)[:5]
    assert frame.attrs["notes"] == []


def test_nothing_is_stated_repeated_a_loop_or_a_second_value(model):
    found, facts = rows(model.discover(top=3000, progress=False)), model.graph.triples()
    assert len(set(found) - set(facts)) == 3000
    assert all(head != tail for head, _, tail in found)
    assert not {each[:2] for each in found} & {each[:2] for each in facts if each[1] != "knows"}


def test_a_budget_is_spent_on_the_queries_that_lack_an_answer(model, world, monkeypatch):
    monkeypatch.setattr(discovery, "QUERIES", 30)
    lacking = {fact for fact in world[1] if fact[1] == "lives in"}
    frame = model.discover(["lives in", "lives in"], top=len(lacking), progress=False)
    assert set(rows(frame)) == lacking
    assert frame.attrs["notes"][0].startswith("Asked the 30 most promising of ")
    assert model.discover([], progress=False).empty


def test_without_calibration_the_order_still_finds_them(world):
    facts = [fact for part in world[0].values() for fact in part]
    model = relatum.train(facts, "complex", valid_share=0, test_share=0, device="cpu", progress=False, **QUICK)
    frame = model.discover(top=50, progress=False)
    assert frame["probability"].isna().all()
    assert len(set(rows(frame)) & world[1]) >= 40


def test_a_small_graph_is_searched_whole_less_its_false_rows(untrained, triples, tmp_path):
    facts = triples("a r b; a r c; b r c; a s a; a s b; c s b")
    (tmp_path / "facts.tsv").write_text(
        "head\trelation\ttail\tlabel\nc\tr\ta\t-1\n" + "".join("\t".join(fact) + "\t1\n" for fact in facts)
    )
    model = untrained(tmp_path / "facts.tsv")
    possible = {(h, r, t) for h, r, t in itertools.product("abc", "rs", "abc") if h != t or r == "s"}
    assert sorted(rows(model.discover(progress=False))) == sorted(possible - {*facts, ("c", "r", "a")})


def test_a_diverged_model_is_an_error(untrained, triples):
    model = untrained(triples("a r b; a r c; b r c"))
    next(model.module.parameters()).data[0] = torch.nan
    with pytest.raises(RelatumError, match="finite"):
        model.discover(progress=False)


def test_the_command(synthetic_folder, synthetic_model, odd_folder, cli):
    relation = synthetic_model.relations[0]
    listed = cli("discover", synthetic_folder, "--relation", relation, "--top", 4, "--json").json
    assert [tuple(each.values())[:3] for each in listed] == rows(synthetic_model.discover(relation, top=4))
    assert [each["relation"] for each in listed] == [relation] * 4
    assert "--top 1000" in cli("discover", synthetic_folder, "--top", "all").error
    assert "at least 1" in cli("discover", synthetic_folder, "--top", 0).error
    assert "knows no relation" in cli("discover", synthetic_folder, "--relation", "nothing").error
    assert {each["probability"] for each in cli("discover", odd_folder, "--json").json} == {None}
    assert "\x1b]" not in cli("discover", odd_folder, terminal=True).out
