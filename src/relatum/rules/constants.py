"""Mine rules with constants, such as `speaks(X, French) if born_in(X, Lyon)`, by counting what answers share."""

import numba
import numpy as np

from relatum.rules.compiled import Array, drain, offer, routine, threaded, wide
from relatum.rules.edges import Edges
from relatum.rules.tables import DOUBT, SOMETHING, ConstantRules

TRAITS = 1024
"""The most edges of one entity that are counted. A hub's are evenly spaced, so a support can be too low, never high."""
RULES, STEPS = 2_000_000, 2e9
"""At an effort of 1, the most rules and the most counting. Queries with the most answers are served first."""
EACH = 4
"""At an effort of 1, a query keeps this many rules for each of its answers."""
LEAST = 0.01
"""The lowest confidence of a rule."""


def mine_constants(edges: Edges, effort: float) -> ConstantRules:
    owners, sizes, real = edges.owners(), edges.sizes(), edges.groups
    first_trait, traits = _traits(edges, owners, sizes)
    cost = np.minimum(np.diff(first_trait), TRAITS)[edges.target[: edges.first_edge[real]]]
    heads = np.argsort(-sizes[:real], kind="stable")[: (sizes[:real] > 1).sum()]
    heads = heads[np.add.reduceat(cost, edges.first_edge[:real])[heads].cumsum() <= STEPS * effort]
    room = np.ceil(sizes[heads] * effort * min(EACH, 2 * RULES / max(1, sizes[heads].sum()))).astype(np.int64)
    heads, room = (each[room.cumsum() <= 2 * RULES * effort] for each in (heads, room))

    queries = edges.slot.astype(np.int64) << 32 | np.where(owners < edges.entities, owners, SOMETHING)
    order = np.argsort(queries[heads])
    heads, room = heads[order], room[order]
    first = np.r_[0, room.cumsum()]
    body, support = np.zeros((2, first[-1]), np.int32)
    _mine(len(heads), edges, first_trait, traits, heads, first, body, support)
    found = support > 0
    body = body[found]
    return ConstantRules.of(queries[heads].repeat(room)[found], queries[body], support[found], sizes[body])


def _traits(edges: Edges, owners: Array, sizes: Array) -> tuple[Array, Array]:
    """For each entity, the groups that hold it."""
    order = np.argsort(edges.target, kind="stable")
    first = np.r_[0, np.bincount(edges.target, minlength=edges.entities).cumsum()]
    return first, np.repeat(np.arange(len(owners), dtype=np.int32), sizes)[order]


@threaded
def _mine(
    count: int,
    tasks: int,
    edges: Edges,
    first_trait: Array,
    traits: Array,
    heads: Array,
    first: Array,
    body: Array,
    support: Array,
) -> None:
    for task in numba.prange(tasks):
        counts, met = np.zeros(len(edges.slot), np.int32), np.empty(len(edges.slot), np.int32)
        keys = np.empty(len(body), np.float32)
        for row in range(task, count, tasks):
            size = _count_traits(edges, first_trait, traits, heads[row], counts, met)
            start, stop = first[row], first[row + 1]
            _keep_best(
                edges, heads[row], counts, met[:size], keys[: stop - start], body[start:stop], support[start:stop]
            )


@routine
def _count_traits(edges: Edges, first_trait: Array, traits: Array, head: int, counts: Array, met: Array) -> int:
    size = 0
    for edge in range(edges.first_edge[head], edges.first_edge[head + 1]):
        start, stop = first_trait[edges.target[edge]], first_trait[edges.target[edge] + 1]
        for place in range(start, stop, (stop - start + TRAITS - 1) // TRAITS):
            trait = traits[place]
            if not counts[trait]:
                met[size] = trait
                size += 1
            counts[trait] += 1
    return size


@routine
def _keep_best(edges: Edges, head: int, counts: Array, met: Array, keys: Array, body: Array, support: Array) -> None:
    size = 0
    for trait in met:
        # Being the answer of something in the head's own slot follows from the fact that is to be predicted.
        is_circular = trait == head or (trait >= edges.first_group[-2] and edges.slot[trait] == edges.slot[head])
        if counts[trait] > 1 and not is_circular:
            predictions = edges.first_edge[trait + 1] - edges.first_edge[trait]
            confidence = counts[trait] / (predictions + DOUBT)
            if confidence >= LEAST and counts[trait] < predictions:  # A rule that is never wrong says nothing new.
                size = offer(keys, body, size, np.float32(confidence), wide(trait))
    drain(keys, body, size)
    for place in range(size):
        support[place] = counts[body[place]]
    for trait in met:
        counts[trait] = 0
