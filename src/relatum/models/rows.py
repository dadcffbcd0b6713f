"""A `Scorer` for a model that works out a query's scores of all entities at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from relatum.kernels import twin
from relatum.kernels.backend import Best, Standing
from relatum.kernels.cpu.rows import count_rivals
from relatum.kernels.lists import Lists
from relatum.models.known import Sizes
from relatum.models.scorer import Queries

SCORES, QUERIES = 1 << 22, 512
"""The most that are held at one time."""

Read = Callable[[Tensor, Tensor, Tensor], Sequence[Tensor]]
"""Takes rows of scores, the row of each of some queries, and the places of those queries."""


def batch_size(sizes: Sizes) -> int:
    return max(1, min(QUERIES, SCORES // sizes.entities))


def read_rows(rows: Callable[[Queries], Tensor], sizes: Sizes, queries: Queries, read: Read) -> list[Tensor]:
    """Work out `rows` once for each distinct query, and join what `read` gives for each query in their order."""
    if len(queries.entity) == 1:  # The usual call of a person, who would notice the bookkeeping.
        return list(read(rows(queries), *torch.zeros(2, 1, dtype=torch.int64)))
    distinct, which = queries.distinct(sizes)
    (which, order), size = which.sort(stable=True), batch_size(sizes)
    starts = torch.arange(0, max(1, len(distinct.entity)), size)
    cuts, results = torch.searchsorted(which, starts[1:]), []
    for start, local, places in zip(starts.tolist(), which.tensor_split(cuts), order.tensor_split(cuts), strict=True):
        results.append(read(rows(distinct.rows(slice(start, start + size))), local - start, places))
    places = order.argsort()
    return [torch.cat(pieces)[places] for pieces in zip(*results, strict=True)]


class RowScorer(ABC):
    """All four calls read the same rows, and so they agree."""

    sizes: Sizes

    @abstractmethod
    def rows(self, queries: Queries) -> Tensor:
        """Scores (queries, entities)."""

    def own(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self._read(queries, lambda scores, row, at: [scores[row[:, None], candidates[at]]])[0]

    def shared(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self._read(queries, lambda scores, row, at: [scores[:, candidates][row]])[0]

    def rank(self, queries: Queries, targets: Tensor, skipped: Lists) -> Standing:
        return Standing(
            *self._read(queries, lambda scores, row, at: count_rivals(scores, row, targets[at], skipped.rows(at)))
        )

    def top(self, queries: Queries, count: int, skipped: Lists) -> Best:
        def best(scores: Tensor, row: Tensor, at: Tensor) -> Best:
            return twin.sort_best(lambda some: scores[row[some]], scores.shape[1], count, skipped.rows(at))

        return Best(*self._read(queries, best))

    def _read(self, queries: Queries, read: Read) -> list[Tensor]:
        return read_rows(self.rows, self.sizes, queries, read)
