import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relatum.errors import RelatumError
from relatum.graph import splitting
from relatum.graph.layout import Layout
from relatum.graph.reading import read

PARTS = ("train", "valid", "test")


def pairs(count, entities=200, seed=0):
    """Distinct pairs, none the reverse of another."""
    drawn = np.random.default_rng(seed).integers(entities, size=(4 * count, 2)).tolist()
    return list(dict.fromkeys((f"e{a}", f"e{b}") for a, b in drawn if a < b))[:count]


def facts(relation, count, seed=0):
    return [(a, relation, b) for a, b in pairs(count, seed=seed)]


def part_of(graph):
    return {triple: part for part in PARTS for triple in graph.triples(part)}


def sizes(graph):
    return [len(graph.ids(part)) for part in PARTS]


def test_default_shares_after_removing_repeats():
    graph = read(facts("r", 1000) * 2).split()
    assert sizes(graph) == [800, 100, 100]
    assert graph.split_by == "seed 0, 80/10/10"
    assert graph.report["split"]["test"] == 100
    assert set(graph.triples()) == set(facts("r", 1000))


def test_default_parts_are_capped_and_explicit_ones_are_not(monkeypatch):
    monkeypatch.setattr(splitting, "MOST_HELD", 30)
    graph = read(facts("r", 1000))
    assert sizes(graph.split()) == [940, 30, 30]
    assert sizes(graph.split(test=0.2)) == [770, 30, 200]
    assert list(graph.split(valid=0, test=0.2).parts) == ["train", "test"]
    assert list(graph.split(valid=0, test=0).parts) == ["train"]


def test_every_fact_is_needed():
    graph = read([(a, "r", b) for a, b in ("ab", "cd", "ef", "gh", "ij")])
    words = "All 5 triples are needed for training.* at most 0 can be held out.* (Add|add) facts"
    with pytest.raises(RelatumError, match=words):
        graph.split(valid=0.1, test=0.1)
    whole = graph.split()
    assert (sizes(whole), whole.split_by) == ([5, 0, 0], None)
    assert "All 5 triples are needed for training" in whole.notes[0]


def test_too_few_facts_for_a_metric():
    graph = read([(a, "r", b) for a, b in pairs(100, entities=20)]).split()
    assert sizes(graph) == [100, 0, 0]
    assert "only 100 triples" in graph.notes[0]


def test_a_sparse_graph_holds_out_less():
    graph = read(facts("r", 400) + [(f"leaf{n}", "r", "hub") for n in range(3000)]).split()
    assert 20 <= len(graph.ids("test")) <= 100
    assert "sparse" in graph.notes[0]


@pytest.mark.parametrize("shares", [{"test": 10}, {"valid": -0.1}, {"valid": 0.5, "test": 0.5}, {"seed": -1}])
def test_bad_shares(shares):
    with pytest.raises(RelatumError, match="must"):
        read(facts("r", 10)).split(**shares)


@pytest.mark.parametrize("reverse", ["r", "inverse"])
@pytest.mark.parametrize("stated", [1000, 900])
def test_reverses_stay_together(reverse, stated):
    mirrored = [(b, reverse, a) for a, _, b in facts("r", 1000)[:stated]]
    graph = read(facts("r", 1000) + mirrored + facts("other", 500, seed=1)).split()
    part = part_of(graph)
    assert all(part[b, reverse, a] == part[a, "r", b] for b, _, a in mirrored)
    assert {relation for _, relation, _ in graph.triples("test")} == {"r", reverse, "other"}
    assert graph.report["split"]["paired_relations"] == len({"r", reverse})


def test_an_occasional_reverse_is_a_fact_of_its_own():
    mirrored = [(b, "r", a) for a, _, b in facts("r", 1000)[:200]]
    part = part_of(read(facts("r", 1000) + mirrored).split())
    assert any(part[b, "r", a] != part[a, "r", b] for b, _, a in mirrored)


def test_many_relations_on_the_same_pairs():
    rows = [(x, f"r{n}", y) for a, b in pairs(40, entities=12) for x, y in ((a, b), (b, a)) for n in range(100)]
    part = part_of(read(rows).split())
    assert set(part.values()) == set(PARTS)
    assert all(part[a, r, b] == part[b, r, a] for a, r, b in rows)


def test_weights_follow_their_facts():
    weights = {triple: at for at, triple in enumerate(facts("r", 500))}
    graph = read([(*triple, at) for triple, at in weights.items()], Layout(weight=4)).split()
    for part in PARTS:
        assert graph.parts[part].weights.tolist() == [weights[triple] for triple in graph.triples(part)]


def test_the_seed_alone_decides(write):
    path = write("\n".join(map("\t".join, facts("r", 500))))
    code = f"from relatum.graph.reading import read; print(read({str(path)!r}).split(7).triples())"
    for hash_seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        assert output.strip() == str(read(path).split(7).triples())
    assert read(path).split(7).triples("test") != read(path).split(8).triples("test")


entities = st.sampled_from("abcdefgh")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(entities, st.sampled_from("qrs"), entities), min_size=1, max_size=80), st.integers(0, 9))
def test_train_keeps_every_name_and_no_fact_is_lost(rows, seed):
    rows += [(b, r, a) for a, r, b in rows if r == "s"]
    try:
        graph = read(rows).split(seed, valid=0.1, test=0.2)
    except RelatumError:
        assert len(set(rows)) < 25
        return
    assert sorted(graph.triples()) == sorted(set(rows))
    assert {name for triple in graph.triples("train") for name in triple} == {name for row in rows for name in row}
    assert min(sizes(graph)) > 0
    part = part_of(graph)
    assert all(part[a, r, b] == part[b, r, a] for a, r, b in rows if r == "s")
