"""Wirings that hold more than the facts: paths, motifs and coarser graphs.

Nothing here is random, since a saved model must find the same wiring again.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from relatum.encoders.wiring import Web, Wiring, both_ways

PATHS = 2
"""Paths of two steps into each entity, at most."""

ROUNDS = 3
"""Of each way to pair entities for a coarser graph."""

CYCLE, TRIANGLE, STAR = range(3)


def _scrambled(numbers: Tensor) -> Tensor:
    return (numbers * 2_654_435_761 + 12_345) % 2**31 >> 4


def with_paths(web: Web) -> Wiring:
    """Also a few paths of two steps into each entity, as edges of a third kind. Each pair of slots is a new slot."""
    base: Wiring = web.made(both_ways)
    (source, target, slot, _, fact), bounds = base.columns(), base.target.bounds

    def edge_into(ids: Tensor, salt: Tensor) -> Tensor:
        return bounds[ids] + _scrambled(salt) % (bounds[ids + 1] - bounds[ids])

    ids = bounds.diff().nonzero()[:, 0].repeat_interleave(PATHS)
    second = edge_into(ids, torch.arange(len(ids))).unique()
    first = edge_into(source[second], second)
    first, second = (each[source[first] != target[second]] for each in (first, second))
    slots = base.slot.count
    codes, which = (slot[first] * slots + slot[second]).unique(return_inverse=True)
    paths = [source[first], target[second], slots + which, torch.full_like(which, 2), fact[first], fact[second]]
    columns = torch.cat([torch.cat([base.columns(), fact[None]]), torch.stack(paths)], 1)
    return Wiring.of(columns, web.entities, slots + len(codes), 3, torch.stack([codes // slots, codes % slots], 1))


def with_motifs(web: Web) -> Wiring:
    """An edge's kind is CYCLE if a fact leads back, else TRIANGLE if its ends share a neighbour, else STAR."""
    base: Wiring = web.made(both_ways)
    heads, _, tails = web.facts.T
    leads_back = _among((heads * web.entities + tails).unique(), tails * web.entities + heads)
    motifs = torch.where(leads_back, CYCLE, torch.where(_share_a_neighbour(web), TRIANGLE, STAR))
    columns = base.columns()
    columns[3] = motifs[columns[4]]
    return Wiring.of(columns, web.entities, base.slot.count, kinds=3)


def _among(ascending: Tensor, values: Tensor) -> Tensor:
    return ascending[torch.searchsorted(ascending, values).clamp(max=len(ascending) - 1)] == values


def _share_a_neighbour(web: Web) -> Tensor:
    """For each fact. Each round tries one more neighbour of the end that has fewer, until one is found."""
    count, ends = web.entities, web.facts[:, ::2]
    codes = torch.cat([ends[:, 0] * count + ends[:, 1], ends[:, 1] * count + ends[:, 0]]).unique()
    bounds = torch.searchsorted(codes, torch.arange(count + 1) * count)
    lesser, greater = ends.gather(1, bounds.diff()[ends].argsort(dim=1, stable=True)).T
    found, pending, places = torch.zeros(len(ends), dtype=torch.bool), torch.arange(len(ends)), bounds[lesser]
    while len(pending):
        one, other, third = lesser[pending], greater[pending], codes[places] % count
        found[pending] = _among(codes, other * count + third) & (third != one) & (third != other)
        goes_on = ~found[pending] & (places + 1 < bounds[one + 1])
        pending, places = pending[goes_on], places[goes_on] + 1
    return found


@dataclass(frozen=True)
class Level:
    wiring: Wiring
    parents: Tensor | None
    """For each node of the next finer level, the node of this one that it is part of."""

    def to(self, device: torch.device) -> Self:
        return replace(
            self, wiring=self.wiring.to(device), parents=None if self.parents is None else self.parents.to(device)
        )


@dataclass(frozen=True)
class Coarsened:
    """Builds the graph after so many rounds of merging pairs. It keeps an edge for every fact."""

    times: int

    def __call__(self, web: Web) -> Level:
        if not self.times:
            return Level(web.made(both_ways), None)
        finer: Wiring = web.made(Coarsened(self.times - 1)).wiring
        kept, parents = _partners(finer).unique(return_inverse=True)
        columns = finer.columns()
        columns[:2] = parents[columns[:2]]
        return Level(Wiring.of(columns, len(kept), finer.slot.count, finer.kinds), parents)


def _partners(wiring: Wiring) -> Tensor:
    """For each node, the lower of itself and its partner.

    First, two that reach the same node under the same relation are paired; then the two ends of an edge.
    """
    count, source, target, group = wiring.source.count, wiring.source.index, wiring.target.index, wiring.pairs.of_edges
    lower, is_free = torch.arange(count), torch.ones(count, dtype=torch.bool)

    def choices(nodes: Tensor, keys: Tensor) -> Tensor:
        """Each node's least key, or -1."""
        return torch.full((count,), -1).scatter_reduce(0, nodes, keys, "amin", include_self=False)

    def pair_off(keys: Tensor) -> None:
        """Nodes that chose alike, two by two."""
        keys, nodes = keys.sort(stable=True)
        is_second = ((torch.arange(count) - torch.searchsorted(keys, keys)) % 2 == 1) & (keys >= 0)
        first, second = nodes[is_second.roll(-1)], nodes[is_second]
        lower[second], is_free[first], is_free[second] = first, False, False

    for _ in range(ROUNDS):
        sizes = group.spread(group.sums(is_free[source].float())).long()
        usable = is_free[source] & (sizes > 1)
        pair_off(choices(source[usable], (sizes * group.count + group.index)[usable]))
    for _ in range(ROUNDS):
        usable, fact = is_free[source] & is_free[target] & (source != target), wiring.grounds[0]
        pair_off(choices(source[usable], (_scrambled(fact) * len(fact) + fact)[usable]))
    return lower
