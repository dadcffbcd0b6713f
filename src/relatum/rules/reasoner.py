"""The engine's two entries: `Rules.mine`, and a `Reasoner` that applies rules to facts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from relatum.rules import applying
from relatum.rules.compiled import Array
from relatum.rules.constants import mine_constants
from relatum.rules.edges import Edges
from relatum.rules.paths import affordable_length, mine_paths
from relatum.rules.tables import SOMETHING, ConstantRules, PathRules
from relatum.rules.walking import LONGEST

SLOTS = 1024
"""In a graph with more slots, several share a row and a column of `Reasoner.usual`."""


class Rules(NamedTuple):
    paths: PathRules
    constants: ConstantRules

    @classmethod
    def mine(cls, edges: Edges, length: int | None = None, effort: float = 1, seed: int = 0) -> Self:
        """`length` is that of the longest body. `effort` scales the samples, and the work that a query may take."""
        paths = mine_paths(edges, length or affordable_length(edges), effort, np.random.default_rng(seed))
        return cls(paths, mine_constants(edges, effort))

    def arrays(self) -> dict[str, Array]:
        return {
            f"{kind}.{name}": each for kind, table in self._asdict().items() for name, each in table._asdict().items()
        }

    @classmethod
    def of(cls, arrays: Mapping[str, Array], entities: int, relations: int) -> Self:
        """From stored `arrays`, which are checked, since kernels trust their indices."""
        paths = PathRules.of(*(arrays[f"paths.{name}"] for name in PathRules._fields if name != "shared"))
        constants = ConstantRules(*(arrays[f"constants.{name}"] for name in ConstantRules._fields))
        (head, body), slots = (each.astype(np.int64, copy=False) for each in constants[:2]), 2 * relations
        limits = [(paths.head, slots), (paths.body + 1, slots + 1), (paths.body[:, 0], slots), (head >> 32, slots)]
        limits += [(body >> 32, slots), (head & SOMETHING, entities), (body + 1 & SOMETHING, entities + 1)]
        limits += [(constants.by_body, len(head)), (paths.shared, LONGEST), (paths.recall, 2)]
        if (
            any(each.size and not 0 <= each.min() <= each.max() < limit for each, limit in limits)
            or paths.body.shape[1] > LONGEST
            or [(each.dtype.str[1:], each.shape) for each in constants] != [(f"i{n}", head.shape) for n in "88444"]
            or any(each.ndim != 1 for each in (head, *paths[2:]))
            or any(((each.support < 0) | (each.support > each.predictions)).any() for each in (paths, constants))
        ):
            raise ValueError("the rules do not fit the graph")
        return cls(paths, constants)


@dataclass(frozen=True)
class Reasoner:
    """A query is an entity and a slot, as int64. The facts need not be those that the rules were mined from."""

    rules: Rules
    edges: Edges

    def add_strengths(self, entities: Array, slots: Array, out: Array) -> None:
        """Add to (queries, all entities) how strongly the rules propose each entity, from 0 to 1."""
        applying.strengths(len(slots), self.edges, *self.rules, entities, slots, out)

    def shortlists(self, entities: Array, slots: Array, scores: Array, size: int) -> tuple[Array, Array]:
        """Each query's new answers that rules or its row of `scores` put first, and what `described` says of them."""
        ids = np.empty((len(slots), size), np.int64)
        return ids, self._describe(entities, slots, scores, ids)

    def described(self, entities: Array, slots: Array, ids: Array) -> Array:
        """The figures of `applying.DESCRIBED` for each query's row of `ids`."""
        return self._describe(entities, slots, np.empty((len(slots), 0), np.float32), ids)

    def _describe(self, entities: Array, slots: Array, scores: Array, ids: Array) -> Array:
        out = np.zeros((*ids.shape, len(applying.DESCRIBED)), np.float32)
        applying.shortlists(
            len(slots), self.edges, *self.rules, self.usual, entities, slots, scores, ids.shape[1] // 2, ids, out
        )
        return out

    @cached_property
    def usual(self) -> Array:
        """At [a, b]: of the entities with an edge of slot b, the share that has one of slot a too."""
        return applying.usual_slots(self.edges, min(SLOTS, 2 * self.edges.relations))
