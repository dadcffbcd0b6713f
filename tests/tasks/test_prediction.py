"""Every way to predict, against scoring all triples one by one."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from relatum import RelatumError
from relatum.graph.synthetic import withheld

RING = [(f"e{at}", relation, f"e{(at + step) % 12}") for at in range(12) for step, relation in enumerate("uvwu", 1)]
PARTS = {"train": RING[:40], "valid": RING[40:44], "test": [*RING[44:], ("e0", "u", "stranger")]}
SOME = ["e7", "e1", "e0", "e5", "e7"]


@pytest.fixture(scope="module", params=["complex", "transe"])
def model(request, untrained):
    return untrained(PARTS, request.param)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("relatum.tasks.prediction.SCORES", 40)


def brute(model, query, top=10, known=False, loops=True, candidates=None):
    """The best triples that fit a query, with their scores."""
    head, _, tail = query
    open_roles = (1,) if head and tail else (0, 2)
    names = (model.entities, model.relations, model.entities)
    allowed = [set(candidates) if candidates and at in open_roles else names[at] for at in range(3)]
    fitting = product(*([given] if given else allowed[at] for at, given in enumerate(query)))
    triples = [each for each in fitting if (known or each not in RING) and (loops or each[0] != each[2])]
    scores = model.score(triples, side="head" if tail and not head else "tail")
    return sorted(zip(triples, scores.tolist(), strict=True), key=lambda pair: -pair[1])[:top]


def check(frame, expected):
    """Triples whose scores tie may come in either order."""
    assert list(frame.columns) == ["head", "relation", "tail", "score", "probability"]
    assert frame["score"].tolist() == pytest.approx([score for _, score in expected], abs=1e-4)
    found = {tuple(row[:3]): row[3] for row in frame.itertuples(index=False)}
    assert found == pytest.approx(dict(expected), abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"top": 2}, {"top": None}, {"top": 999, "known": True}, {"loops": False}])
@pytest.mark.parametrize("query", [("e0", "u", None), (None, "u", "e0"), ("e0", None, "e1"), ("e3", None, "e3")])
@pytest.mark.parametrize("listed", [False, True])
def test_one_query(model, query, options, listed):
    candidates = (SOME if query[1] else ["w", "u"]) if listed else None
    check(
        model.predict(*query, candidates=candidates, **options), brute(model, query, candidates=candidates, **options)
    )


@pytest.mark.parametrize("options", [{}, {"top": None}, {"top": 7, "known": True}, {"top": None, "loops": True}])
@pytest.mark.parametrize("query", [("e0", None, None), (None, "v", None), (None, None, "e5"), (None, None, None)])
@pytest.mark.parametrize("candidates", [None, SOME])
def test_an_open_search(model, query, options, candidates):
    expected = brute(model, query, candidates=candidates, **{"loops": False} | options)
    check(model.predict(*query, candidates=candidates, **options), expected)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, iter])
def test_lists_are_paired_and_answered_in_order(model, container):
    heads, relations = ["e9", "e2", "e9", "e4"], ["u", "w", "v", "u"]
    pairs = zip(heads, relations, strict=True)
    expected = [row for head, relation in pairs for row in brute(model, (head, relation, None), top=3)]
    check(model.predict(container(heads), container(relations), top=3), expected)
    expected = [row for tail in heads[:2] for row in brute(model, (None, "u", tail), top=3)]
    check(model.predict(relation="u", tail=container(heads[:2]), top=3), expected)


def test_a_file_or_a_table_mixes_kinds_of_query(model, tmp_path):
    queries = [("e1", None, "e6"), (None, "v", "e3"), ("e2", "u", None), ("e4", None, "e0")]
    expected = [row for query in queries for row in brute(model, query, top=2)]
    (tmp_path / "q.csv").write_text("e1,?,e6\n,v,e3\ne2,u,?\ne4,,e0\n")
    for source in (tmp_path / "q.csv", queries, pd.DataFrame(queries, columns=["head", "relation", "tail"])):
        check(model.predict(queries=source, top=2), expected)
    check(model.predict(queries=pd.DataFrame({"relation": ["u"], "head": ["e2"]}), top=2), expected[4:6])


def test_nothing_asked_gives_an_empty_frame(model):
    for options in ({"head": [], "relation": "u"}, {"head": "e0", "candidates": []}, {"queries": []}):
        check(model.predict(**options), [])


def test_a_long_list_of_answers_is_in_order(synthetic_model):
    frame = synthetic_model.predict("physics", "subfield_of", top=None, known=True)
    assert sorted(frame["tail"]) == sorted(synthetic_model.entities)
    assert frame["score"].is_monotonic_decreasing
    assert frame["score"].to_numpy() == pytest.approx(synthetic_model.score(frame), abs=1e-4)


def test_inverse_relations_never_leave_the_model(untrained, triples):
    model = untrained({"train": triples("a r b; b s c; c t a")}, reciprocal=True)
    frame = model.predict(head="b", tail="c", known=True)
    assert sorted(frame["relation"]) == ["r", "s", "t"]
    assert frame["score"].tolist() == [model.score([("b", relation, "c")])[0] for relation in frame["relation"]]


@pytest.mark.parametrize("reciprocal", [True, False])
def test_a_relation_named_like_an_inverse_is_unrelated(untrained, triples, reciprocal):
    model = untrained({"train": triples("a part b; c part_inverse d")}, reciprocal=reciprocal)
    assert model.graph.triples() == triples("a part b; c part_inverse d")
    assert list(model.vectors(of="relations").index) == ["part", "part_inverse"]
    assert sorted(model.predict(head="b", tail="a")["relation"]) == ["part", "part_inverse"]
    assert model.score([("a", "part", "b")], side="head") != model.score([("b", "part_inverse", "a")])


def test_a_row_labelled_false_is_not_offered_as_new(untrained):
    model = untrained({"train": [("a", "r", "b", "true"), ("b", "r", "c", "true"), ("a", "r", "c", "false")]})
    assert model.predict("a", "r")["tail"].tolist() == ["a"]


def test_a_huge_search_states_its_size_before_it_starts(untrained):
    model = untrained({"train": [(f"e{at}", f"r{at % 10}", f"e{at + 50_000}") for at in range(50_000)]}, dim=2)
    with pytest.raises(RelatumError, match=r"100,000,000,000 \(1e\+11\).* restrict it, or pass --limit"):
        model.predict()
    with pytest.raises(RelatumError, match="would return 200,000,000 rows"):
        model.predict(model.entities[:2000], "r0", top=None)
    assert len(model.predict(candidates=["e1", "e2", "e3"], limit=90)) == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"head": "e0", "relation": "u", "tail": "e1"}, "use score"),
        ({"head": ["e0", "e1"], "relation": ["u", "v", "w"]}, r"lengths \[2, 3\]"),
        ({"head": "e0", "top": 0}, "at least 1"),
        ({"head": "e0", "top": 2.5}, "whole number"),
        ({"head": "e0", "top_k": 3}, "Did you mean 'top'"),
        ({"head": "e0", "limit": 35}, "score 36 "),
        ({"head": "e0", "queries": [("e0", "u", None)]}, "not both"),
        ({"queries": [("e0", "u", None), ("e0", "u", "e1")]}, "Query 2 must leave out exactly one"),
        ({"queries": [("e0", "u", None), ("x", "u", None)]}, "Row 2: The model knows no entity 'x'"),
        ({"head": "stranger", "relation": "u"}, "'stranger' occurs in no training fact"),
        ({"head": "e0", "relation": "u", "candidates": ["e1", "x", "y"]}, "'x'.* 2 of the 3 names"),
    ],
)
def test_a_bad_question_is_explained(model, options, message):
    with pytest.raises(RelatumError, match=message):
        model.predict(**options)


def test_predictions_recover_the_withheld_facts(synthetic_model):
    facts = withheld()
    for at in (0, 2):
        queries = [(*fact[:at], None, *fact[at + 1 :]) for fact in facts]
        found = {tuple(row[:3]) for row in synthetic_model.predict(queries=queries, top=3).itertuples(index=False)}
        assert len(found & set(facts)) > 0.8 * len(facts)


def test_examples_are_new_varied_and_mostly_true(synthetic_model):
    examples = [tuple(row[:3]) for row in synthetic_model.examples().itertuples(index=False)]
    assert len({relation for _, relation, _ in examples}) == 5
    assert not set(examples) & set(synthetic_model.graph.triples())
    assert len(set(examples) & set(withheld())) >= 3
