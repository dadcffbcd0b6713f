"""Find the rules that fire for one triple, each with facts that make its body true."""

from typing import NamedTuple

import numba
import numpy as np

from relatum.rules.compiled import Array, routine, threaded
from relatum.rules.edges import Edges
from relatum.rules.tables import SOMETHING, ConstantRules, PathRules
from relatum.rules.walking import Walk, begin, follow, new_walk


class Fired(NamedTuple):
    rules: Array
    """Their places in their table."""
    entities: Array
    """For each, a row of the entities that its body passes, filled out with -1."""


def fired_paths(edges: Edges, rules: PathRules, entity: int, slot: int, answer: int) -> Fired:
    """The query's path rules that lead to the answer, each with the path that a random walk is likeliest to take."""
    first, stop = np.searchsorted(rules.head, np.array([slot, slot + 1], rules.head.dtype)).tolist()
    paths = np.full((stop - first, rules.body.shape[1] + 1), -1, np.int64)
    _trace(1, edges, rules, first, entity, answer, paths)
    found = np.flatnonzero(paths[:, 0] >= 0)
    return Fired(first + found, paths[found])


def fired_constants(edges: Edges, rules: ConstantRules, entity: int, slot: int, answer: int) -> Fired:
    """The rules whose head is the query and whose body holds for the answer, each with an edge from the answer.

    That edge is never the triple itself.
    """
    first, stop = np.searchsorted(rules.head, np.array([0, 1]) + (slot << 32 | entity))
    low, high = edges.first_group[answer : answer + 2]
    slots = edges.inverse(edges.slot[low:high].astype(np.int64)).repeat(np.diff(edges.first_edge[low : high + 1]))
    others = edges.target[edges.first_edge[low] : edges.first_edge[high]]
    is_itself = (others == entity) & ((slots == slot) | (entity == answer) & (edges.inverse(slots) == slot))
    slots, others = slots[~is_itself], others[~is_itself]
    held = np.r_[slots << 32 | others, slots << 32 | SOMETHING]
    _, found, edge = np.intersect1d(rules.body[first:stop], held, return_indices=True)
    return Fired(first + found, np.stack([np.full(len(found), answer), np.tile(others, 2)[edge]], 1))


@threaded
def _trace(
    count: int, tasks: int, edges: Edges, rules: PathRules, first: int, entity: int, answer: int, out: Array
) -> None:
    for _ in numba.prange(count):
        _trace_rules(edges, rules, new_walk(0), first, entity, answer, out)


@routine
def _trace_rules(edges: Edges, rules: PathRules, walk: Walk, first: int, entity: int, answer: int, out: Array) -> None:
    reached = 0
    begin(edges, walk, entity)
    for rule in range(first, first + len(out)):
        reached, is_whole = follow(edges, walk, rules.body, rule, rules.shared[rule], reached)
        best = -1
        for path in range(walk.paths[reached] if is_whole else 0):
            if walk.end[reached, path] == answer and (
                best < 0 or walk.chance[reached, path] > walk.chance[reached, best]
            ):
                best = path
        if best >= 0:
            for depth in range(reached, -1, -1):
                out[rule - first, depth], best = walk.end[depth, best], walk.parent[depth, best]
