"""All that evaluation and prediction see of a model."""

from typing import NamedTuple, Protocol, Self

import torch
from torch import Tensor

from relatum.kernels.backend import Best, Standing
from relatum.kernels.lists import Lists
from relatum.models.known import Sizes


class Queries(NamedTuple):
    """Triples that lack one entity: the head where `for_head` is true, and the tail elsewhere."""

    entity: Tensor
    relation: Tensor
    for_head: Tensor

    @classmethod
    def both_ways(cls, triples: Tensor) -> tuple[Self, Tensor]:
        """The tail query of each (head, relation, tail), then the head query of each; and their answers."""
        heads, relations, tails = triples.long().T
        for_head = torch.arange(2 * len(triples), device=triples.device) >= len(triples)
        return cls(torch.cat([heads, tails]), relations.repeat(2), for_head), torch.cat([tails, heads])

    def rows(self, which: slice | Tensor) -> "Queries":
        return Queries(*(column[which] for column in self))

    def to(self, device: torch.device) -> "Queries":
        return Queries(*(column.to(device) for column in self))

    def slots(self, relations: int) -> Tensor:
        """A number for each relation and side: the relation's id for a tail query, `relations` more for a head one."""
        return self.relation + relations * self.for_head

    def distinct(self, sizes: Sizes) -> tuple["Queries", Tensor]:
        """Each query once, in the order of the slots; and which of them each one is."""
        codes, which = (self.slots(sizes.relations) * sizes.entities + self.entity).unique(return_inverse=True)
        slots = codes // sizes.entities
        return Queries(codes % sizes.entities, slots % sizes.relations, slots >= sizes.relations), which

    def triples(self, answers: Tensor) -> Tensor:
        """Head, relation and tail along a new last dimension."""
        heads = torch.where(self.for_head, answers, self.entity)
        tails = torch.where(self.for_head, self.entity, answers)
        return torch.stack([heads, self.relation.expand_as(heads), tails], -1)


class Scorer(Protocol):
    """Scores entities as the answers to queries; higher is better. Tensors come and go on the CPU."""

    def own(self, queries: Queries, candidates: Tensor) -> Tensor:
        """Scores (queries, n) of each query's own row of `candidates`."""

    def shared(self, queries: Queries, candidates: Tensor) -> Tensor:
        """Scores (queries, n) of the same `candidates` for every query."""

    def rows(self, queries: Queries) -> Tensor:
        """Scores (queries, entities) of all entities, for a few queries. The caller may change them."""

    def rank(self, queries: Queries, targets: Tensor, skipped: Lists) -> Standing:
        """Where each target stands among all other entities, less those in its query's list."""

    def top(self, queries: Queries, count: int, skipped: Lists) -> Best:
        """Each query's best entities, less those in its list."""
