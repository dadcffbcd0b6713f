"""The pairwise shape: a metric that no kernel can express, run in plain PyTorch on a few pairs at a time."""

import torch
from torch import Tensor

from relatum.kernels import twin
from relatum.kernels.backend import Best, Standing
from relatum.kernels.lists import Lists
from relatum.kernels.metric import Metric, Search, pick
from relatum.kernels.plan import Parts

ELEMENTS = {"cpu": 1 << 18, "other": 1 << 25}
"""Pairs times width in one chunk. A CPU's chunk stays in its cache; a GPU's must be worth the launches."""


class Pairwise(Metric):
    """Decorates any PyTorch function of a query's parts, (queries, 1, ...), and a key's, (queries or 1, keys, ...)."""

    def search(self, key: Parts) -> Search:
        return _Search(self, key)

    def _scores(self, query: Parts, key: Parts, candidates: Tensor | None, half: bool) -> Tensor:
        count = len(key[0]) if candidates is None else candidates.shape[1]
        if not len(query[0]) * count:
            return query[0].new_empty(len(query[0]), count)
        pairs = max(1, ELEMENTS["cpu" if key[0].is_cpu else "other"] // max(part[0].numel() for part in key))
        rows = max(1, pairs // count)
        asked = _split(tuple(part[:, None] for part in query), rows, 0)
        if candidates is None:
            offered = [_split(tuple(part[None] for part in key), pairs, 1)] * len(asked)
        else:  # Gathered at once, since the gradient of each gather is as large as the keys.
            offered = [_split(own, pairs, 1) for own in _split(tuple(pick(part, candidates) for part in key), rows, 0)]
        lines = zip(asked, offered, strict=True)
        return torch.cat([torch.cat([self.function(some, chunk) for chunk in chunks], 1) for some, chunks in lines])


def _split(parts: Parts, size: int, dim: int) -> list[Parts]:
    return list(zip(*(part.split(size, dim) for part in parts), strict=True))


class _Search(Search):
    def rank(self, query: Parts, targets: Tensor, skipped: Lists) -> Standing:
        return twin.count_rivals(lambda rows: self.scores(query, rows), len(self.key[0]), targets, skipped)

    def rows(self, query: Parts, lasting: bool) -> Tensor:
        return self.metric.shared(query, self.key)

    def top(self, query: Parts, count: int, skipped: Lists) -> Best:
        keys = len(self.key[0])
        return twin.sort_best(lambda rows: self.scores(query, rows), keys, min(count, keys), skipped)
