"""Follow the body of a path rule from an entity. Mining, prediction and explanation all see these same paths."""

from typing import NamedTuple

import numpy as np

from relatum.rules.compiled import Array, allocating, helper, routine, wide
from relatum.rules.edges import Edges, span

PATHS = 2048
"""The most paths of one body that are followed from one entity. Where there are more, these are evenly spaced."""

LONGEST = 8


class Walk(NamedTuple):
    """A thread's paths. Row n of the first three holds those of n steps. No path meets an entity twice."""

    end: Array
    parent: Array
    """The path's place in the row before."""
    chance: Array
    """That a random walk along the body takes this path."""
    paths: Array
    """How many each row has."""
    marks: Array
    """For each row, the union of its ends' `Edges.marks`."""
    spans: Array
    passed: Array
    ends: Array
    """The distinct ends that `tally` found."""
    mass: Array
    """For each entity, the chance that it is the end. Whoever reads it sets it back to zero."""
    is_known: Array
    """For each entity, whether it is a known answer of the query."""


@allocating
def new_walk(entities: int) -> Walk:
    rows = LONGEST + 1
    return Walk(
        np.empty((rows, PATHS), np.uint32),
        np.empty((rows, PATHS), np.uint32),
        np.empty((rows, PATHS), np.float32),
        np.empty(rows, np.int64),
        np.empty(rows, np.int64),
        np.empty((PATHS, 3), np.int64),
        np.empty(rows, np.uint32),
        np.empty(PATHS, np.uint32),
        np.zeros(entities, np.float32),
        np.zeros(entities, np.bool_),
    )


@helper
def begin(edges: Edges, walk: Walk, entity: int) -> None:
    walk.end[0, 0], walk.chance[0, 0], walk.paths[0], walk.marks[0] = entity, 1, 1, edges.marks[entity]
    walk.passed[0] = entity


@helper
def follow(edges: Edges, walk: Walk, bodies: Array, rule: int, shared: int, reached: int) -> tuple[int, bool]:
    """How many steps of the body have a path, and whether that is all of them.

    The body before it, which `reached` so many steps, began with the same `shared` steps. Their paths are reused.
    """
    if shared > reached:
        return reached, False
    for depth in range(shared, bodies.shape[1]):
        slot = bodies[rule, depth]
        if slot < 0:
            return depth, True
        if not walk.marks[depth] >> (slot & 63) & 1 or not _extend(edges, walk, wide(depth), wide(slot)):
            return depth, False
    return bodies.shape[1], True


@routine
def _extend(edges: Edges, walk: Walk, depth: int, slot: int) -> int:
    ends, spans, live, total = walk.end[depth], walk.spans, 0, 0
    for path in range(walk.paths[depth]):
        spans[np.uint32(live), 0] = path
        live += edges.marks[ends[np.uint32(path)]] >> (slot & 63) & 1
    for place in range(live):
        start, stop = span(edges, ends[spans[place, 0]], slot)
        spans[place, 1], spans[place, 2] = start, stop
        total += stop - start
    if not total:
        return 0
    stride, count, marks, ahead = (total + PATHS - 1) // PATHS, np.uint32(0), 0, 0
    end, parent, chances, passed = walk.end[depth + 1], walk.parent[depth + 1], walk.chance[depth + 1], walk.passed
    for place in range(live):
        path, edge, stop = spans[place, 0], spans[place, 1] + ahead, spans[place, 2]
        chance, at = walk.chance[depth, path] / np.float32(stop - spans[place, 1]), np.uint32(path)
        for before in range(depth, 0, -1):
            passed[np.uint32(before)], at = walk.end[np.uint32(before), at], walk.parent[np.uint32(before), at]
        while edge < stop:
            target, is_new = np.uint32(edges.target[np.uint64(edge)]), True
            for before in range(depth + 1):
                is_new &= passed[np.uint32(before)] != target
            end[count], parent[count], chances[count] = target, path, chance
            marks |= edges.marks[target]
            count, edge = np.uint32(count + is_new), edge + stride
        ahead = edge - stop
    walk.paths[depth + 1], walk.marks[depth + 1] = count, marks
    return int(count)


@routine
def tally(walk: Walk, depth: int) -> tuple[int, int, np.float32]:
    """Fill `ends` and `mass`. Returns how many ends there are, how many are known, and the mass of the others."""
    count, known, new_mass = 0, 0, np.float32(0)
    for path in range(walk.paths[depth]):
        end, chance = walk.end[depth, path], walk.chance[depth, path] + np.float32(1e-30)
        is_first, is_known = walk.mass[end] == 0, walk.is_known[end]
        walk.ends[np.uint32(count)] = end
        count, known = count + is_first, known + (is_first & is_known)
        walk.mass[end] += chance
        new_mass += chance * np.float32(not is_known)
    return count, known, new_mass
