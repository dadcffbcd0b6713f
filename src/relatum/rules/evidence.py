"""Apply rules to a query: what each kind of rule says for each entity that it reaches."""

from typing import NamedTuple

import numpy as np

from relatum.rules.compiled import Array, allocating, helper, place_in, routine, wide
from relatum.rules.edges import Edges, degree, inverse, span
from relatum.rules.tables import DOUBT, SOMETHING, ConstantRules, PathRules
from relatum.rules.walking import Walk, begin, follow, tally

KINDS = ("path", "answer", "asker")
"""Path rules; rules whose constant is the answer; and rules whose constant is the query's own entity."""
COLUMNS = (
    *(f"{kind} {figure}" for kind in KINDS for figure in ("best", "second", "third", "sum")),
    *("best of 1 step", "best of 2 steps", "best of 3 steps", "best of more steps", "best share", "sum of shares"),
)
"""Confidences. A share is a rule's recall, dealt to its new ends by a random walk."""
_PATH, _ANSWER, _ASKER, _BY_LENGTH, _SHARE, _WIDTH = 0, 4, 8, 12, 16, len(COLUMNS)

EDGES, ANSWERS = 1024, 65_536
"""For rules with constants: the most edges of the query's entity that are looked up, and the most predictions."""


class Evidence(NamedTuple):
    """A thread's table, with a row for each entity that a rule has reached."""

    values: Array
    entity: Array
    row: Array
    """Of each entity, or -1."""
    size: Array


@allocating
def new_evidence(entities: int) -> Evidence:
    values = np.empty((entities, _WIDTH), np.float32)
    return Evidence(values, np.empty(entities, np.int32), np.full(entities, -1, np.int32), np.zeros(1, np.int64))


@routine
def collect(
    edges: Edges, paths: PathRules, constants: ConstantRules, walk: Walk, found: Evidence, entity: int, slot: int
) -> None:
    """Replace the table's contents. `walk.is_known` must mark the query's known answers."""
    for row in range(found.size[0]):
        found.row[found.entity[row]] = -1
    found.size[0] = 0
    _by_paths(edges, paths, walk, found, entity, slot)
    _by_answer(edges, constants, found, entity, slot)
    _by_asker(edges, constants, found, entity, slot)


@helper
def strength(values: Array, row: int) -> float:
    """One number for a row: a noisy-or in which each further rule of a kind counts for less, since rules overlap."""
    against = 1.0
    for kind in (_PATH, _ANSWER, _ASKER):
        against *= (1 - values[row, kind]) * (1 - values[row, kind + 1] / 2) * (1 - values[row, kind + 2] / 4)
    return float(1 - against * (1 - min(values[row, _SHARE], 0.99)))


@helper
def _add(found: Evidence, entity: int, kind: int, confidence: np.float32) -> int:
    values, row = found.values, found.row[entity]
    if row < 0:
        row = found.row[entity] = found.size[0]
        found.entity[row] = entity
        found.size[0] += 1
        for column in range(_WIDTH):
            values[row, column] = 0
    best, second = values[row, kind], values[row, kind + 1]
    values[row, kind] = max(best, confidence)
    values[row, kind + 1] = max(second, min(best, confidence))
    values[row, kind + 2] = max(values[row, kind + 2], min(second, confidence))
    values[row, kind + 3] += confidence
    return int(row)


@helper
def _confidence(rules: PathRules | ConstantRules, rule: int) -> np.float32:
    return np.float32(rules.support[rule] / (rules.predictions[rule] + DOUBT))


@routine
def _by_paths(edges: Edges, rules: PathRules, walk: Walk, found: Evidence, entity: int, slot: int) -> None:
    values, reached, total = found.values, 0, len(rules.head)
    begin(edges, walk, entity)
    for rule in range(place_in(rules.head, 0, total, slot), place_in(rules.head, 0, total, slot + 1)):
        reached, is_whole = follow(edges, walk, rules.body, rule, rules.shared[rule], reached)
        if not is_whole:
            continue
        ends, _, new_mass = tally(walk, reached)
        confidence, column = _confidence(rules, rule), _BY_LENGTH + min(reached, 4) - 1
        for end in walk.ends[:ends]:
            row, mass = _add(found, end, _PATH, confidence), walk.mass[end]
            share = rules.recall[rule] * mass / (new_mass + mass * walk.is_known[end])
            values[row, column] = max(values[row, column], confidence)
            values[row, _SHARE] = max(values[row, _SHARE], share)
            values[row, _SHARE + 1] += share
            walk.mass[end] = 0


@routine
def _by_answer(edges: Edges, rules: ConstantRules, found: Evidence, entity: int, slot: int) -> None:
    head, total = wide(inverse(edges, slot)), len(rules.head)
    low, high = place_in(rules.head, 0, total, head << 32), place_in(rules.head, 0, total, head + 1 << 32)
    longest, left = max(8, EDGES * EDGES // max(EDGES, degree(edges, entity))), ANSWERS
    for group in range(edges.first_group[entity], edges.first_group[entity + 1]):
        body = wide(inverse(edges, edges.slot[group])) << 32
        start, stop = edges.first_edge[group], edges.first_edge[group + 1]
        stride = (stop - start + longest - 1) // longest
        for edge in range(start - stride, stop, stride):
            query = body | (edges.target[edge] if edge >= start else SOMETHING)
            at = _first_with(rules, low, high, query)
            while at < high and left and rules.body[rules.by_body[at]] == query:
                rule = rules.by_body[at]
                _add(found, rules.head[rule] & SOMETHING, _ANSWER, _confidence(rules, rule))
                at, left = at + 1, left - 1


@helper
def _first_with(rules: ConstantRules, low: int, high: int, body: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if rules.body[rules.by_body[middle]] < body:
            low = middle + 1
        else:
            high = middle
    return low


@routine
def _by_asker(edges: Edges, rules: ConstantRules, found: Evidence, entity: int, slot: int) -> None:
    query, total, left = wide(slot) << 32 | entity, len(rules.head), ANSWERS
    for rule in range(place_in(rules.head, 0, total, query), place_in(rules.head, 0, total, query + 1)):
        start, stop = span(edges, min(rules.body[rule] & SOMETHING, edges.entities), rules.body[rule] >> 32)
        if stop - start <= left:
            left -= stop - start
            confidence = _confidence(rules, rule)
            for edge in range(start, stop):
                _add(found, edges.target[edge], _ASKER, confidence)
