"""The edges that are built from the facts, and the samples that are drawn from them, against brute force."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
import torch
from encoders import naive
from encoders.networks import ENTITIES, FACTS, FORMS, RELATIONS, shaken, web_of

from relatum.encoders.builders import CYCLE, PATHS, STAR, TRIANGLE, Coarsened, with_motifs, with_paths
from relatum.encoders.neighbourhood import Neighbourhood, View
from relatum.encoders.table import Batch
from relatum.encoders.wiring import LOOP, both_ways, with_loops
from relatum.kernels.backend import using

DENSE = list(dict.fromkeys(map(tuple, np.random.default_rng(1).integers([25, RELATIONS, 25], size=(70, 3)).tolist())))
GRAPHS = {"odd": FACTS, "dense": DENSE, "one fact": [(0, 0, 1)], "one loop": [(0, 0, 0)]}
every_graph = pytest.mark.parametrize("facts", GRAPHS.values(), ids=GRAPHS)


@pytest.fixture(autouse=True)
def twin():
    with using("twin"), torch.no_grad(), torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def listed(wiring):
    """Each edge as source, target, slot, kind and facts. They must be in the order that the kernels rely on."""
    edges = [*map(tuple, wiring.columns().T.tolist())]
    assert edges == sorted(edges, key=lambda edge: (edge[1], edge[3], edge[2]))
    return edges


def of_facts(facts):
    return [(e.j, e.i, e.r, e.direction, at // 2) for at, e in enumerate(naive.Graph(facts, ENTITIES).edges)]


@every_graph
def test_each_fact_gives_an_edge_and_its_inverse(facts):
    loops = [(at, at, 2 * RELATIONS, LOOP, len(facts)) for at in range(ENTITIES)]
    assert sorted(listed(both_ways(web_of(facts)))) == sorted(of_facts(facts))
    assert sorted(listed(with_loops(web_of(facts)))) == sorted(of_facts(facts) + loops)


@every_graph
def test_paths_are_a_few_real_walks_of_two_steps(facts):
    wiring, edges = with_paths(web_of(facts)), of_facts(facts)
    walks = {(a[0], b[1], a[2], b[2], a[4], b[4]) for a in edges for b in edges if a[1] == b[0] and a[0] != b[1]}
    paths = [
        (j, i, *wiring.steps[slot - 2 * RELATIONS].tolist(), *grounds)
        for j, i, slot, kind, *grounds in listed(wiring)
        if kind == 2
    ]
    assert sorted(edge for edge in listed(wiring) if edge[3] != 2) == sorted((*edge, edge[4]) for edge in edges)
    assert len(set(paths)) == len(paths)
    assert set(paths) <= walks
    reached = Counter(path[1] for path in paths)
    assert max(reached.values(), default=0) <= PATHS
    assert len(reached) >= len({walk[1] for walk in walks}) / 2


@every_graph
def test_motifs_are_those_that_a_search_finds(facts):
    graph, kinds = naive.Graph(facts, ENTITIES), {"cycle": CYCLE, "triangle": TRIANGLE, "star": STAR}
    expected = [(e.j, e.i, e.r, kinds[graph.motif(e)], at // 2) for at, e in enumerate(graph.edges)]
    assert sorted(listed(with_motifs(web_of(facts)))) == sorted(expected)
    assert len(facts) == 1 or len({edge[3] for edge in expected}) == 3


@every_graph
def test_coarsening_merges_pairs_of_siblings_or_of_neighbours_and_keeps_every_edge(facts):
    web, edges, count = web_of(facts), of_facts(facts), ENTITIES
    for times in (1, 2, 3):
        level = web.made(Coarsened(times))
        parents = level.parents.tolist()
        assert len(parents) == count
        assert set(parents) == set(range(count := level.wiring.source.count))
        assert max(Counter(parents).values()) <= 2
        reach = [{(i, slot) for j, i, slot, *_ in edges if j == node} for node in range(len(parents))]
        may_merge = {
            (a, b)
            for a, b in combinations(range(len(parents)), 2)
            if reach[a] & reach[b] or any(i == b for i, _ in reach[a])
        }
        merged = {(a, b) for a, b in combinations(range(len(parents)), 2) if parents[a] == parents[b]}
        assert merged <= may_merge
        assert len(merged) >= len({node for pair in may_merge for node in pair}) / 4
        edges = [(parents[j], parents[i], *rest) for j, i, *rest in edges]
        assert sorted(listed(level.wiring)) == sorted(edges)


def test_siblings_are_merged_before_neighbours():
    parents = web_of([(1, 0, 0), (2, 0, 0), (3, 1, 4)], entities=6).made(Coarsened(1)).parents
    assert parents.tolist() == [0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("builder", [with_paths, with_motifs, lambda web: Coarsened(2)(web).wiring])
def test_builders_draw_no_random_numbers(builder):
    state = torch.get_rng_state()
    assert listed(builder(web_of())) == listed(builder(web_of()))
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize("fanout", [1, 3, 100])
def test_a_sample_has_no_repeats_and_each_edge_counts_once_on_average(fanout):
    whole, draws = both_ways(web_of()), 2000
    part = whole.around(torch.arange(ENTITIES).repeat(draws), fanout)
    degrees = whole.target.index.bincount(minlength=ENTITIES)
    assert part.target.index.bincount(minlength=ENTITIES * draws).equal(degrees.clamp(max=fanout).repeat(draws))
    edge = 2 * part.grounds[0] + part.kind
    assert len((part.target.index * 2 * len(FACTS) + edge).unique()) == len(edge)
    ends = torch.tensor(of_facts(FACTS))[edge, :3].T
    assert ends.equal(torch.stack([part.source.index, part.target.index % ENTITIES, part.slot.index]))
    np.testing.assert_allclose(edge.bincount(part.sample.stands_for) / draws, 1, atol=0.25)


def test_a_sample_keeps_every_loop():
    part = with_loops(web_of()).around(torch.arange(ENTITIES), 2)
    is_loop = part.kind == LOOP
    assert part.target.index[is_loop].tolist() == [*range(ENTITIES)]
    assert part.sample.stands_for[is_loop].eq(1).all()
    assert part.target.sums(~is_loop).equal(both_ways(web_of()).target.bounds.diff().clamp(max=2).float())


@pytest.mark.parametrize(("fanout", "most"), [((4, 2, 1), [1, 2, 4]), ((3, 2), [2, 2, 3]), ((2,), [2, 2, 2])])
@pytest.mark.parametrize("ids", [None, (torch.tensor([6]),)], ids=["all", "the hub"])
def test_each_hop_has_its_own_fanout(fanout, most, ids):
    network, heard = shaken("r-gcn", "block", layers=3, fanout=fanout).train(), []
    for layer in network.layers:
        layer.register_forward_pre_hook(lambda _, args: heard.append(int(args[2].target.index.bincount().max())))
    network.encode(Batch(entities=ids))
    assert heard == most


@pytest.mark.parametrize(
    "key", ["gcn", "wgcn", "r-gcn-block", "r-gcn-basis", "compgcn-mult", "vr-gcn", "m-gnn", "hran", "hu-cae"]
)
def test_what_an_entity_gathers_from_samples_is_on_average_what_it_gathers_from_all(key):
    network, draws, now = shaken(**FORMS[key]), 4000, View(web_of(), None, torch.device("cpu"))

    def gathered(ids, fanout):
        edges = Neighbourhood(network.wiring(1).around(ids, fanout), now)
        rows = network.entities if edges.wiring.nodes is None else network.entities[edges.wiring.nodes]
        return network.layers[0].gather(rows, network.relations, edges)

    ids = torch.tensor([0, 1, 6])
    sampled = gathered(ids.repeat(draws), 1).view(draws, len(ids), -1)
    assert ((sampled.mean(0) - gathered(ids, None)).abs() <= 5 * sampled.std(0) / draws**0.5 + 1e-5).all()
