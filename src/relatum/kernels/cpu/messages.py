"""Message passing on the CPU. `Backend` documents each function."""

import torch
from torch import Tensor

from relatum.kernels.backend import views
from relatum.kernels.cpu.launch import kernels
from relatum.kernels.plan import Inputs
from relatum.kernels.segments import Segments
from relatum.kernels.symbols import Formula


def pool(formula: Formula, inputs: Inputs, rows: Inputs, weights: Tensor, into: Segments) -> Tensor:
    blocks, results = views(formula.blocks, inputs), len(formula.results)
    out = torch.empty(into.count, results * blocks[0].shape[1])
    arguments = *blocks, *rows.values(), *out.chunk(results, 1), weights, into.index, into.bounds
    kernels("messages", formula=formula).pool(len(weights) + into.count, *arguments, torch.empty_like(into.index))
    return out


def edge_sums(formula: Formula, inputs: Inputs, rows: Inputs) -> Tensor:
    out = torch.empty(len(rows["x0"]))
    kernels("messages", formula=formula).edge_sums(len(out), *views(formula.blocks, inputs), *rows.values(), out)
    return out


def segment_softmax(logits: Tensor, weights: Tensor, segments: Segments) -> Tensor:
    out = torch.empty_like(logits)
    kernels("segments").softmax(segments.count, logits, weights, segments.order, segments.bounds, out)
    return out
