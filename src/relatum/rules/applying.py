"""Rules applied to batches of queries: a strength for every entity, or a shortlist with all its evidence."""

import numba
import numpy as np

from relatum.rules.compiled import Array, drain, offer, routine, threaded, wide
from relatum.rules.edges import Edges, degree, inverse, mark, span
from relatum.rules.evidence import COLUMNS, Evidence, collect, new_evidence, strength
from relatum.rules.tables import ConstantRules, PathRules, confidence
from relatum.rules.walking import Walk, new_walk

DESCRIBED = (
    *(*COLUMNS, "strength", "joined", "times answer", "times asker"),
    *("usual answer", "fits slot", "shared neighbours", "rare neighbours"),
)
"""After the rules' evidence: edges between the two entities; how often the candidate has each role in the relation;
the highest and the mean of `usual` over its slots; its edges to the asker's neighbours, also over their degrees."""
NEIGHBOURS = 128
"""The most edges of a candidate that are looked at for those. They are evenly spaced, and the counts scaled up."""
_RULES = len(COLUMNS)


@threaded
def strengths(
    count: int,
    tasks: int,
    edges: Edges,
    paths: PathRules,
    constants: ConstantRules,
    entities: Array,
    slots: Array,
    out: Array,
) -> None:
    """Add each entity's `strength` to its column of `out`."""
    for task in numba.prange(tasks):
        walk, found = new_walk(edges.entities), new_evidence(edges.entities)
        for query in range(task, count, tasks):
            mark(edges, entities[query], slots[query], walk.is_known, True)
            collect(edges, paths, constants, walk, found, entities[query], slots[query])
            for row in range(found.size[0]):
                out[query, found.entity[row]] += strength(found.values, row)
            mark(edges, entities[query], slots[query], walk.is_known, False)


@threaded
def shortlists(
    count: int,
    tasks: int,
    edges: Edges,
    paths: PathRules,
    constants: ConstantRules,
    usual: Array,
    entities: Array,
    slots: Array,
    scores: Array,
    by_rules: int,
    ids: Array,
    out: Array,
) -> None:
    """Choose each query's `ids` by its row of `scores` and by rules, and describe them in `out`, which is zero.

    If the rows of `scores` are empty, the ids are given.
    """
    for task in numba.prange(tasks):
        walk, found = new_walk(edges.entities), new_evidence(edges.entities)
        keys, items = np.empty(ids.shape[1], np.float32), np.empty(2 * ids.shape[1], np.int32)
        for query in range(task, count, tasks):
            entity, slot = entities[query], slots[query]
            mark(edges, entity, slot, walk.is_known, True)
            collect(edges, paths, constants, walk, found, entity, slot)
            if scores.shape[1]:
                _choose(walk, found, scores[query], by_rules, keys, items, ids[query])
            _describe(edges, walk, found, usual, entity, slot, ids[query], out[query])
            mark(edges, entity, slot, walk.is_known, False)


@routine
def _choose(walk: Walk, found: Evidence, scores: Array, by_rules: int, keys: Array, items: Array, ids: Array) -> None:
    """The best new answers by score, then the best others by rules, then more by score. A short row ends in -1."""
    size, bar = 0, np.float32(-np.inf)
    for entity in range(len(scores)):
        if scores[entity] > bar and not walk.is_known[entity]:
            size = offer(keys, items, size, np.float32(scores[entity]), wide(entity))
            bar = keys[0] if size == len(keys) else bar
    drain(keys, items, size)
    ids[:] = -1
    taken = min(size, len(ids) - by_rules)
    for place in range(taken):
        ids[place], walk.mass[items[place]] = items[place], 1
    more, best_keys, best = 0, keys[:by_rules], items[len(ids) :][:by_rules]
    for row in range(found.size[0]):
        entity = found.entity[row]
        if not walk.is_known[entity] and not walk.mass[entity]:
            more = offer(best_keys, best, more, np.float32(strength(found.values, row)), wide(entity))
    filled = taken
    for place in range(more + size - taken):
        entity = best[place] if place < more else items[taken + place - more]
        if filled < len(ids) and not walk.mass[entity]:
            ids[filled], walk.mass[entity] = entity, 1
            filled += 1
    for place in range(filled):
        walk.mass[ids[place]] = 0


@routine
def _describe(
    edges: Edges, walk: Walk, found: Evidence, usual: Array, entity: int, slot: int, ids: Array, out: Array
) -> None:
    start, stop = edges.first_edge[edges.first_group[entity]], edges.first_edge[edges.first_group[entity + 1]]
    for edge in range(start, stop):
        walk.mass[edges.target[edge]] += 1
    back = inverse(edges, slot)
    for place in range(len(ids)):
        other = ids[place]
        if other < 0:
            continue
        row = found.row[other]
        if row >= 0:
            for column in range(_RULES):
                out[place, column] = found.values[row, column]
            out[place, _RULES] = strength(found.values, row)
        out[place, _RULES + 1] = walk.mass[other]
        for column in range(2):
            low, high = span(edges, other, slot if column else back)
            out[place, _RULES + 2 + column] = high - low
        out[place, _RULES + 4], out[place, _RULES + 5] = _fit(edges, usual, other, back)
        out[place, _RULES + 6], out[place, _RULES + 7] = _shared(edges, walk.mass, other)
    for edge in range(start, stop):
        walk.mass[edges.target[edge]] = 0


@routine
def _fit(edges: Edges, usual: Array, entity: int, slot: int) -> tuple[float, float]:
    best, total, first, last = 0.0, 0.0, edges.first_group[entity], edges.first_group[entity + 1]
    for group in range(first, last):
        share = usual[slot % len(usual), edges.slot[group] % len(usual)]
        best, total = max(best, share), total + share
    return best, total / max(1, last - first)


@routine
def _shared(edges: Edges, joined: Array, entity: int) -> tuple[int, float]:
    start, stride = edges.first_edge[edges.first_group[entity]], degree(edges, entity) // NEIGHBOURS + 1
    count, rare = 0, 0.0
    for edge in range(start, start + degree(edges, entity), stride):
        if joined[edges.target[edge]]:
            count, rare = count + stride, rare + stride / degree(edges, edges.target[edge])
    return count, rare


def usual_slots(edges: Edges, size: int) -> Array:
    """`Reasoner.usual`, with so many rows and columns."""
    counts = np.zeros((_count_slots.tasks(), size, size), np.int32)
    _count_slots(edges.entities, edges, counts)
    both = counts.sum(0)
    return np.asarray(confidence(both - np.diag(both.diagonal()), both.diagonal()))


@threaded
def _count_slots(count: int, tasks: int, edges: Edges, out: Array) -> None:
    for task in numba.prange(len(out)):
        for entity in range(task, count, len(out)):
            slots = edges.slot[edges.first_group[entity] : edges.first_group[entity + 1]][: out.shape[1]]
            for one in slots:
                for other in slots:
                    out[task, one % out.shape[1], other % out.shape[1]] += 1
