"""Propose path rules: find the paths that join the two ends of sampled facts, by meeting in the middle."""

from typing import NamedTuple

import numba
import numpy as np

from relatum.rules.compiled import Array, allocating, helper, routine, threaded, wide
from relatum.rules.edges import Edges, degree, inverse, span

LEVEL = 1024
"""The most paths of one length that are spread from one end of a fact."""
JOINS = 8192
"""The most meetings that are tried for one fact and one length."""
BODIES = 256
"""The most bodies that one fact proposes. Short ones come first."""
FACTS = 8192
"""Facts whose proposals are held at one time."""


class _Tree(NamedTuple):
    """Paths from one entity, shortest first."""

    end: Array
    parent: Array
    slot: Array
    chance: Array
    first: Array
    """Of each length."""


def proposed(edges: Edges, facts: Array, length: int, most: int) -> tuple[Array, Array]:
    """Heads and bodies that at least two of these (entity, slot, answer) support, up to `most` for each head.

    Those are kept that lead to the most answers past the fewest other entities. The facts are sorted by slot.
    """
    base, heads, bodies = 2 * edges.relations + 1, [], []
    cuts = np.unique(np.searchsorted(facts[:, 1], facts[::FACTS, 1]))
    for some in np.split(facts, cuts[1:]):
        codes, chances = np.zeros((len(some), BODIES), np.int64), np.zeros((len(some), BODIES), np.float32)
        _propose(len(some), edges, some, length, codes, chances)
        slots, starts = np.unique(some[:, 1], return_index=True)
        for slot, found, chance in zip(slots, np.split(codes, starts[1:]), np.split(chances, starts[1:]), strict=False):
            distinct, which, counts = np.unique(found[found > 0], return_inverse=True, return_counts=True)
            worth = np.bincount(which, np.sqrt(chance[found > 0]))[counts > 1]
            bodies.append(distinct[counts > 1][np.argsort(-worth, kind="stable")[:most]])
            heads.append(np.full(len(bodies[-1]), slot))
    code = np.concatenate([np.zeros(0, np.int64), *bodies])
    return np.concatenate([np.zeros(0, np.int64), *heads]), code[:, None] // base ** np.arange(length) % base - 1


@threaded
def _propose(count: int, tasks: int, edges: Edges, facts: Array, length: int, codes: Array, chances: Array) -> None:
    for task in numba.prange(tasks):
        _propose_some(wide(task), tasks, edges, facts, length, codes, chances)


@allocating
def _propose_some(task: int, tasks: int, edges: Edges, facts: Array, length: int, codes: Array, chances: Array) -> None:
    size = 1 + LEVEL * ((length + 1) // 2)
    whole, real, first = np.empty((7, size), np.int32), np.empty((2, size), np.float32), np.empty((2, 8), np.int64)
    near = _Tree(whole[0], whole[1], whole[2], real[0], first[0])
    far = _Tree(whole[3], whole[4], whole[5], real[1], first[1])
    latest, table = np.full(edges.entities, -1, np.int32), np.empty(4 * BODIES, np.int32)
    for row in range(task, len(facts), tasks):
        _spread(edges, near, facts[row, 0], facts[row, 2], (length + 1) // 2, row)
        _spread(edges, far, facts[row, 2], facts[row, 0], length // 2, row)
        _meet(edges, near, far, facts[row, 1], length, latest, whole[6], table, codes[row], chances[row])


@routine
def _spread(edges: Edges, tree: _Tree, root: int, goal: int, depth: int, salt: int) -> None:
    """A level that would be too large is shared evenly among the paths before it, so that hubs crowd out nothing."""
    tree.end[0], tree.parent[0], tree.chance[0], tree.first[0], size = root, -1, 1, 0, 1
    for level in range(depth):
        tree.first[level + 1] = size
        for path in range(tree.first[level], tree.first[level + 1]):
            entity, room = tree.end[path], tree.first[level + 1] + LEVEL - size
            if entity == goal:
                continue
            share = min(room, max(1, 4 * room // (tree.first[level + 1] - path + 3)))
            if not share:
                break
            stride, group = (degree(edges, entity) + share - 1) // share, edges.first_group[entity]
            start = edges.first_edge[group]
            for edge in range(start + (salt + path) % stride, start + degree(edges, entity), stride):
                while edges.first_edge[group + 1] <= edge:
                    group += 1
                if not _holds(tree, path, edges.target[edge]):
                    tree.end[size], tree.parent[size], tree.slot[size] = edges.target[edge], path, edges.slot[group]
                    tree.chance[size] = tree.chance[path] / (edges.first_edge[group + 1] - edges.first_edge[group])
                    size += 1
    tree.first[depth + 1] = size


@helper
def _holds(tree: _Tree, path: int, entity: int) -> bool:
    while path >= 0 and tree.end[path] != entity:
        path = tree.parent[path]
    return path >= 0


@routine
def _meet(
    edges: Edges,
    near: _Tree,
    far: _Tree,
    head: int,
    length: int,
    latest: Array,
    earlier: Array,
    table: Array,
    codes: Array,
    chances: Array,
) -> None:
    """`latest` and `earlier` chain the far paths by their end, and `table` hashes the bodies that were found."""
    table[:], found = -1, 0
    for steps in range(1, length + 1):
        out, back, tries = (steps + 1) // 2, steps // 2, 0
        for path in range(far.first[back], far.first[back + 1]):
            earlier[path], latest[far.end[path]] = latest[far.end[path]], path
        for path in range(near.first[out], near.first[out + 1]):
            other = latest[near.end[path]]
            while other >= 0 and tries < JOINS and found < BODIES:
                code, chance = _joined(edges, near, far, path, other, out)
                if code and code != head + 1:
                    place = code % 1_000_003 * 40_503 % len(table)
                    while table[place] >= 0 and codes[table[place]] != code:
                        place = (place + 1) % len(table)
                    if table[place] < 0:
                        table[place], codes[found] = found, code
                        found += 1
                    chances[table[place]] = max(chances[table[place]], chance)
                other, tries = earlier[other], tries + 1
        for path in range(far.first[back], far.first[back + 1]):
            latest[far.end[path]] = -1


@helper
def _joined(edges: Edges, near: _Tree, far: _Tree, path: int, other: int, out: int) -> tuple[int, float]:
    """The body, with its first step as the lowest digit, and a walk's chance; 0 if the two paths cross."""
    base, code, chance, at = 2 * edges.relations + 1, 0, near.chance[path], path
    while at:
        code, at = code * base + near.slot[at] + 1, near.parent[at]
    digit = base**out
    while other:
        if _holds(near, path, far.end[far.parent[other]]):
            return 0, 0.0
        slot = inverse(edges, far.slot[other])
        start, stop = span(edges, far.end[other], slot)
        code, digit, chance, other = code + (slot + 1) * digit, digit * base, chance / (stop - start), far.parent[other]
    return code, chance
