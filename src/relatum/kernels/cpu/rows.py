"""Rank targets within rows of scores that are already worked out."""

from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from relatum.kernels.backend import Standing
from relatum.kernels.cpu.launch import Kernel
from relatum.kernels.lists import Lists

Array = NDArray[Any]


def count_rivals(scores: Tensor, rows: Tensor, targets: Tensor, skipped: Lists) -> Standing:
    """As `twin.count_rivals`, where query i has the scores `scores[rows[i]]`."""
    counts = torch.empty(3, len(rows), dtype=torch.int64)
    _kernel(len(rows), (scores.contiguous().numpy(),), rows, targets, *skipped, counts)  # A tuple keeps its layout.
    return Standing(counts[0], counts[1], counts[2] == scores.shape[1])


def _count(
    count: int,
    tasks: int,
    held: tuple[Array],
    rows: Array,
    targets: Array,
    ids: Array,
    starts: Array,
    stops: Array,
    out: Array,
) -> None:
    scores = held[0]
    for query in numba.prange(count):
        row, target = scores[rows[query]], targets[query]
        higher, tied, finite, bar = 0, -1, 0, row[target]
        for entity in range(len(row)):
            higher += row[entity] > bar
            tied += row[entity] == bar
            finite += abs(row[entity]) < np.float32(np.inf)
        for place in range(starts[query], stops[query]):
            higher -= row[ids[place]] > bar
            tied -= row[ids[place]] == bar and ids[place] != target
        out[0, query], out[1, query], out[2, query] = higher, tied, finite


_kernel = Kernel(_count, sources=Path(__file__).parent)
