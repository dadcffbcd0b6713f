"""Message passing on a GPU. Every program takes as many edges, so a hub is shared among many programs."""

import torch
from torch import Tensor

from relatum.kernels.backend import FLOOR, views
from relatum.kernels.gpu.launch import kernels, lanes, pieces, run, strided
from relatum.kernels.plan import Inputs
from relatum.kernels.segments import Segments
from relatum.kernels.symbols import Formula

RUN = 32
"""Edges for each program."""


def _columns(formula: Formula, width: int) -> int:
    """A formula of many blocks must hold fewer columns of each in its registers."""
    return lanes(width, 128 if len(formula.blocks) <= 8 else 32)


def pool(formula: Formula, inputs: Inputs, rows: Inputs, weights: Tensor, into: Segments) -> Tensor:
    blocks, results, edges = views(formula.blocks, inputs), len(formula.results), len(weights)
    width = blocks[0].shape[1]
    out, columns = weights.new_zeros(into.count, results * width), _columns(formula, width)
    args = *strided([*out.chunk(results, 1), *blocks]), *rows.values(), weights, into.index, into.order, edges
    programs = pieces(edges, RUN) * pieces(width, columns)
    run(kernels("messages", formula=formula).pool, programs, *args, width, RUN, columns, num_warps=1)
    return out


def edge_sums(formula: Formula, inputs: Inputs, rows: Inputs) -> Tensor:
    blocks, edges = views(formula.blocks, inputs), len(rows["x0"])
    out, width = blocks[0].new_empty(edges), blocks[0].shape[1]
    args = *strided(blocks), *rows.values(), out, edges, width, RUN // 2, _columns(formula, width)
    run(kernels("messages", formula=formula).edge_sums, pieces(edges, RUN // 2), *args)
    return out


def _folded(values: Tensor, segments: Segments, is_max: bool) -> Tensor:
    out = values.new_full((segments.count,), FLOOR if is_max else 0.0)
    args = out, values, segments.index, segments.order, len(values), RUN, is_max
    run(kernels("segments", floor=FLOOR).fold, pieces(len(values), RUN), *args, num_warps=1)
    return out


def segment_sums(values: Tensor, segments: Segments) -> Tensor:
    return _folded(values, segments, is_max=False)


def segment_softmax(logits: Tensor, weights: Tensor, segments: Segments) -> Tensor:
    logits = torch.where(weights == 0, FLOOR, logits)
    powers = (logits - _folded(logits, segments, is_max=True)[segments.index]).exp_().mul_(weights)
    return segments.shares(powers)
