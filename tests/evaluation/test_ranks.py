"""Ranks, filters, ties and unseen names, on models whose scores are known exactly."""

import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import relatum
from relatum import DivergedError, RelatumError


@pytest.fixture(scope="module")
def valued(untrained, triples):
    """Gives a model that scores a triple as the product of its head's value and its tail's."""

    def valued(values, **parts):
        model = untrained({part: triples(text) for part, text in parts.items()}, "distmult", dim=1)
        model.module.encoder.entities.data[:, 0] = torch.tensor([float(values[name]) for name in model.entities])
        model.module.encoder.relations.data.fill_(1)
        return model

    return valued


def naive_ranks(parts, score, filtered, share):
    """The protocol restated: `score(triple, at)` rates a triple as the answer to the query that lacks place `at`."""
    known = {triple for part in parts.values() for triple in part}
    everyone = {name for head, _, tail in known for name in (head, tail)}
    trained = {name for triple in parts["train"] for name in triple}

    def rank(triple, at):
        rivals = [(*triple[:at], name, *triple[at + 1 :]) for name in everyone - {triple[at]}]
        rivals = [rival for rival in rivals if not (filtered and rival in known)]
        if not trained.issuperset(triple):
            return 1 + len(rivals)
        gaps = [score(rival, at) - score(triple, at) for rival in rivals if rival[at] in trained]
        return 1 + sum(gap > 0 for gap in gaps) + share * gaps.count(0)

    return [[rank(triple, 2), rank(triple, 0)] for triple in parts["test"]]


def facts(entities, relations, most):
    triple = st.tuples(*map(st.sampled_from, (entities, relations, entities)))
    return st.lists(triple, min_size=1, max_size=most, unique=True)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    parts=st.fixed_dictionaries(
        {"train": facts("abcdef", "uv", 25), "valid": facts("abcdefg", "uv", 6), "test": facts("abcdefg", "uvw", 10)}
    ),
    filtered=st.booleans(),
    ties=st.sampled_from(["best", "mean", "worst"]),
)
def test_model_and_baseline_rank_as_the_protocol_says(untrained, parts, filtered, ties):
    model = untrained(parts, "distmult", dim=2, header=False)
    for weight in model.module.parameters():
        weight.data.round_()  # Whole numbers give exact scores, and many ties.
    entities = dict(zip(model.entities, model.module.encoder.entities.detach().numpy(), strict=True))
    rows = dict(zip((2, 0), model.module.encoder.relations.detach().chunk(2), strict=True))
    counts = Counter((triple[1], at, triple[at]) for triple in parts["train"] for at in (0, 2))

    def product(triple, at):
        return float(entities[triple[0]] * rows[at][model.relations.index(triple[1])].numpy() @ entities[triple[2]])

    result, share = model.evaluate(filtered=filtered, ties=ties), {"best": 0, "mean": 0.5, "worst": 1}[ties]
    assert result.ranks.tolist() == naive_ranks(parts, product, filtered, share)
    frequency = naive_ranks(parts, lambda triple, at: counts[triple[1], at, triple[at]], filtered, share)
    assert result.baseline.ranks.tolist() == frequency


@pytest.mark.parametrize("reciprocal", [True, False])
@pytest.mark.parametrize("name", ["complex", "distmult", "rotate", "transe"])
def test_every_model_ranks_by_its_own_scores(untrained, name, reciprocal):
    ring = [(f"e{at}", relation, f"e{(at + step) % 9}") for at in range(9) for step, relation in enumerate("uvu", 1)]
    parts = {"train": ring[:20], "valid": ring[20:22], "test": ring[22:]}
    model = untrained(parts, name, reciprocal=reciprocal)
    every = [(head, relation, tail) for head in model.entities for relation in "uv" for tail in model.entities]
    sides = {0: "head", 2: "tail"}
    scores = {at: dict(zip(every, model.score(every, side=side), strict=True)) for at, side in sides.items()}
    assert model.evaluate().ranks.tolist() == naive_ranks(parts, lambda triple, at: scores[at][triple], True, 0.5)


def test_metrics_follow_from_the_ranks(valued):
    result = valued({"a": 1, "b": 2, "c": 3, "d": 4}, train="a s b; c s d", test="a r a; a s c; b s d").evaluate()
    assert result.ranks.tolist() == [[4, 4], [2, 4], [1, 2]]
    expected = {"mrr": 2.75 / 6, "mr": 17 / 6, "hits@1": 1 / 6, "hits@3": 0.5, "hits@10": 1}
    assert result.figures() == pytest.approx(expected)
    assert (result.hits[2], result.tail.mr, result.head.mr) == pytest.approx((0.5, 7 / 3, 10 / 3))
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.parametrize(("options", "rank"), [({}, 3), ({"ties": "best"}, 1), ({"ties": "worst"}, 5)])
def test_constant_scores_rank_in_the_middle(valued, options, rank):
    model = valued(dict.fromkeys("abcdef", 1), train="a r b; c s d; e s f", test="a r c")
    result = model.evaluate(**options)
    assert result.tail.mr == rank
    assert options.get("ties", "mean") in result.protocol["ties"]


def test_filtered_and_raw_ranks_agree_with_the_command_line(valued, cli):
    model = valued({"a": 0.1, "b": 0.9, "c": 0.8}, train="a r b; c s c", test="a r c")
    model.save("m")
    for flags, rank, protocol in (([], 1, "all known facts"), (["--raw"], 2, "none")):
        result = model.evaluate(filtered=not flags)
        assert (result.tail.mr, result.protocol["filter"]) == (rank, protocol)
        assert cli("evaluate", "m", "--json", *flags).json == result.to_dict()
    assert "Raw rank of each head and tail among 3 entities; a tie gets the mean" in cli("evaluate", "m", "--raw").out


def test_validation_facts_are_in_the_filter(valued):
    model = valued({"a": 0.1, "b": 0.9, "c": 0.8, "d": 0.7}, train="a r b; c s d", valid="a r c", test="a r d")
    assert model.evaluate().tail.mr == 1
    assert model.evaluate(filtered=False).tail.mr == 3


def test_unseen_names_are_counted_and_reported(valued):
    result = valued({"a": 1, "b": 2, "c": 3}, train="a r b; b r c", test="a r c; a r zz").evaluate()
    assert result.ranks.tolist() == [[1, 2], [2, 4]]
    assert result.protocol["unseen"] == {"triples": 1, "names": ["zz"], "policy": "counted, and ranked last"}
    assert "'zz', in 1 of 2 test triples" in result.notes[0]
    assert "ranked last" in result.notes[0]


def test_strict_stops_before_training(triples, tmp_path):
    parts = {"train": triples("a r b; b r c"), "test": triples("a r c; a r zz")}
    with pytest.raises(RelatumError, match=r"1 of 2 .*'zz'"):
        relatum.train(parts, strict=True, out=tmp_path / "m")
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize("value", ["nan", "inf"])
@pytest.mark.parametrize("name", "acd")
def test_a_non_finite_vector_gives_an_error_and_no_metric(valued, name, value):
    model = valued({"a": 1, "b": 2, "c": 3, "d": 4} | {name: value}, train="a r b; c s d", test="a r c")
    for use in (
        model.evaluate,
        model.vectors,
        lambda: model.predict("a", "r"),
        lambda: model.score([("a", "r", name)]),
    ):
        with pytest.raises(DivergedError, match="non-finite scores"):
            use()


def test_flattering_and_weak_figures_say_so(valued, synthetic_model):
    model = valued({"a": 3, "b": 1, "c": 2}, train="a r b; c r b", test="a r b")
    notes = " ".join(model.evaluate().notes)
    assert "trained on 1 of the 1 triples, which flatters it" in notes
    assert "only 1 triple," in notes
    assert "learned little" in notes
    assert "what the model remembers" in " ".join(model.evaluate("train").notes)
    assert synthetic_model.evaluate().notes == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no test triples"),
        ({"data": "valid"}, "no valid triples"),
        ({"part": "dev"}, "no part 'dev'"),
        ({"ties": "random"}, "mean, best, worst"),
        ({"filter": False}, "Did you mean 'filtered'"),
    ],
)
def test_an_impossible_evaluation_is_explained(valued, options, message):
    with pytest.raises(RelatumError, match=message):
        valued({"a": 1, "b": 2}, train="a r b").evaluate(**options)


def test_a_trained_model_is_far_above_the_baseline(synthetic_model):
    result = synthetic_model.evaluate()
    assert result.mrr > 0.7 > 0.1 > result.baseline.mrr
    assert np.array_equal(synthetic_model.evaluate("valid").ranks, synthetic_model.evaluate(part="valid").ranks)
