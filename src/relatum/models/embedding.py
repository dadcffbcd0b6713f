"""An encoder joined to a scoring model."""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from relatum.encoders.table import Table
from relatum.kernels.backend import Best, Standing
from relatum.kernels.lists import Lists
from relatum.kernels.metric import Search
from relatum.kernels.plan import Parts
from relatum.models import model_named
from relatum.models.base import ScoringModel, Sizes
from relatum.models.scorer import Queries
from relatum.settings import Settings

BATCH = 8192
"""Queries whose rows are held at one time while scoring."""


class Embedding(nn.Module):
    """With `reciprocal`, the encoder has two rows for each relation: all the tail queries' rows come first."""

    def __init__(self, encoder: nn.Module, model: ScoringModel, sizes: Sizes, reciprocal: bool) -> None:
        super().__init__()
        self.encoder, self.model, self.sizes, self.reciprocal = encoder, model, sizes, reciprocal

    @classmethod
    def build(cls, settings: Settings, sizes: Sizes, blank: bool = False) -> Self:
        """A new, untrained module for complete settings. With `blank`, its tables are left unset."""
        chosen = settings.given()
        kind = model_named(chosen["model"])
        model = kind(chosen["dim"], **{name: chosen[name] for name in kind.options})
        relations = sizes.relations * (2 if settings.reciprocal else 1)
        makers = (model.entity_rows, sizes.entities), (model.relation_rows, relations)
        table = Table(*(torch.empty(count, make(0).shape[1]) if blank else make(count) for make, count in makers))
        return cls(table, model, sizes, bool(settings.reciprocal))

    def relation_ids(self, queries: Queries) -> Tensor:
        """Which of the encoder's relation rows each query reads."""
        return queries.slots(self.sizes.relations) if self.reciprocal else queries.relation

    def query(self, entity: Tensor, relation: Tensor, for_head: Tensor) -> Parts:
        """The parts of queries of either side, from their rows."""
        parts = self.model.query(entity, relation)
        if self.reciprocal:
            return parts
        pairs = zip(self.model.head_query(entity, relation), parts, strict=True)
        return tuple(torch.where(for_head.view(-1, *[1] * (tail.dim() - 1)), head, tail) for head, tail in pairs)


class EmbeddingScorer:
    """The `Scorer` of an embedding as it is now. The encoder runs once, here."""

    @torch.no_grad()
    def __init__(self, embedding: Embedding) -> None:
        self.embedding = embedding.eval()
        self.entities, self.relations = (rows.detach() for rows in embedding.encoder())
        self.device, self.metric = self.entities.device, embedding.model.metric
        self.search = Search(self.metric, embedding.model.key(self.entities))

    def own(self, queries: Queries, candidates: Tensor) -> Tensor:
        ids = candidates.to(self.device)
        return self._batched(queries, lambda query, rows: [self.metric.own(query, self.search.key, ids[rows])])[0]

    def shared(self, queries: Queries, candidates: Tensor) -> Tensor:
        key = tuple(part[candidates.to(self.device)] for part in self.search.key)
        return self._batched(queries, lambda query, rows: [self.metric.shared(query, key)])[0]

    def rank(self, queries: Queries, targets: Tensor, skipped: Lists) -> Standing:
        ids, lists = targets.to(self.device), skipped.to(self.device)
        return Standing(
            *self._batched(queries, lambda query, rows: self.search.rank(query, ids[rows], lists.rows(rows)))
        )

    def top(self, queries: Queries, count: int, skipped: Lists) -> Best:
        lists = skipped.to(self.device)
        return Best(*self._batched(queries, lambda query, rows: self.search.top(query, count, lists.rows(rows))))

    @torch.no_grad()
    def _batched(self, queries: Queries, work: Callable[[Parts, slice], Sequence[Tensor]]) -> list[Tensor]:
        """Call `work` with the parts of each batch of queries and its place, and join what it returns."""
        results, queries = [], queries.to(self.device)
        for start in range(0, max(1, len(queries.entity)), BATCH):
            rows = slice(start, start + BATCH)
            batch = queries.rows(rows)
            entity, relation = self.entities[batch.entity], self.relations[self.embedding.relation_ids(batch)]
            results.append(work(self.embedding.query(entity, relation, batch.for_head), rows))
        return [torch.cat(pieces).cpu() for pieces in zip(*results, strict=True)]
