from collections import Counter

import pytest

from relatum.graph.reading import read
from relatum.graph.synthetic import PLANTED, synthetic, withheld


@pytest.fixture(scope="module", params=[0, 1])
def world(request):
    """Every true fact, as the pairs of each relation."""
    pairs = {}
    for head, relation, tail in synthetic(request.param).triples() + withheld(request.param):
        pairs.setdefault(relation, set()).add((head, tail))
    return pairs


def reverse(pairs):
    return {(tail, head) for head, tail in pairs}


def chain(first, second):
    return {(a, c) for a, b in first for middle, c in second if b == middle}


def test_it_is_seeded_and_labelled():
    graph = read("synthetic")
    assert (graph.source, graph.split_by, len(graph.entities)) == ("synthetic", None, 836)
    assert "generated" in graph.notes[0]
    assert graph.triples() == synthetic(0).triples() != synthetic(1).triples()


def test_withheld_facts_are_new_and_about_known_names():
    graph, hidden = synthetic(), withheld()
    assert 200 < len(hidden) < 300
    assert set(hidden).isdisjoint(graph.triples())
    assert {name for head, _, tail in hidden for name in (head, tail)} <= set(graph.entities)


def test_cardinalities(world):
    def side(pairs, at):
        return "1" if max(Counter(pair[at] for pair in pairs).values()) == 1 else "N"

    assert {name: f"{side(pairs, 1)}-{side(pairs, 0)}" for name, pairs in world.items()} == PLANTED.cardinality


def test_patterns(world):
    assert all(world[name] == reverse(world[name]) for name in PLANTED.symmetric)
    assert all(world[name].isdisjoint(reverse(world[name])) for name in PLANTED.antisymmetric)
    assert all(world[one] == reverse(world[other]) for one, other in PLANTED.inverses)
    assert all(chain(world[r], world[s]) == world[t] for r, s, t in PLANTED.compositions)
    assert all(set() < chain(world[name], world[name]) < world[name] for name in PLANTED.hierarchies)


def test_no_held_out_fact_has_its_reverse_in_train():
    graph = synthetic().split()
    reverses = {name: name for name in PLANTED.symmetric} | dict(PLANTED.inverses) | dict(reverse(PLANTED.inverses))
    assert set(graph.triples("train")).isdisjoint((t, reverses.get(r), h) for h, r, t in graph.triples("test"))
