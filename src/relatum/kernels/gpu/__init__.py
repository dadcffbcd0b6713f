"""The GPU backend, on Triton. `Backend` documents each function.

Gradients are added up by atomics, so their last bits vary from run to run. Scores, ranks and lists do not.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from relatum.kernels.backend import FLOOR, joint_shape, views
from relatum.kernels.gpu.launch import kernels, lanes, pieces, run, splits, strided
from relatum.kernels.gpu.messages import edge_sums, pool, segment_softmax, segment_sums
from relatum.kernels.gpu.tiles import all_scores, prepare, rank, top
from relatum.kernels.plan import Inputs, Term, readable
from relatum.kernels.symbols import Formula
from relatum.kernels.twin import products, products_gradient

__all__ = [
    "apply",
    "edge_sums",
    "gradients",
    "hide",
    "log_sum_exp",
    "pool",
    "prepare",
    "products",
    "products_gradient",
    "rank",
    "segment_softmax",
    "segment_sums",
    "softmax",
    "sums",
    "top",
    "update",
]

LONGEST_TOP = 128

BAND = 128
"""The most columns in a tile: one 16-byte load for each thread of a warp."""
STRETCH = 2048
"""The most scores of a row that a program takes at a time."""


def sums(term: Term, inputs: Inputs, candidates: Tensor | None) -> Tensor:
    if candidates is None:
        return all_scores(term.alone, inputs)
    blocks = views(term.query + term.key, inputs)
    (queries, count), width = candidates.shape, blocks[0].shape[1]
    out, rows = blocks[0].new_empty(queries, count), lanes(count, 8)
    args = *strided(blocks), candidates, out, count, width, rows, lanes(width, BAND)
    run(kernels("term", term=term).own, queries * pieces(count, rows), *args, num_warps=1)
    return out


def gradients(term: Term, inputs: Inputs, candidates: Tensor | None, upstream: Tensor, out: Inputs) -> None:
    blocks, module = views(term.query + term.key, inputs), kernels("term", term=term)
    of_query, of_key = views(term.query, out), [each.zero_() for each in views(term.key, out)]
    if candidates is None:
        queries, keys = upstream.shape
        _add_shared(module.query_gradient, blocks, [each.zero_() for each in of_query], upstream, keys)
        _add_shared(module.key_gradient, blocks, of_key, upstream, queries)
    else:
        (queries, count), width = candidates.shape, blocks[0].shape[1]
        args = *strided(blocks + of_query + of_key), candidates, upstream, count, width, lanes(count, 4)
        run(module.own_gradients, queries * pieces(width, BAND), *args, lanes(width, BAND), num_warps=1)


def _add_shared(kernel: Any, blocks: list[Tensor], out: list[Tensor], upstream: Tensor, others: int) -> None:
    """Add to `out` the gradient of one side, each of whose rows met all `others` rows of the other."""
    (count, width), rows = out[0].shape, 8 if len(out) == 1 else 4
    tiles = pieces(count, rows) * pieces(width, BAND)
    span = max(1, pieces(others, splits(tiles, others // 32)))
    args = *strided(blocks + out), upstream, count, others, span, width, rows, lanes(width, BAND)
    run(kernel, tiles * pieces(others, span), *args, num_warps=1)


def apply(formula: Formula, inputs: Inputs, out: Sequence[Tensor]) -> None:
    rows, width = joint_shape(views(formula.blocks, inputs))
    spread = {name: readable(each.expand(rows, max(width, each.shape[1]))) for name, each in inputs.items()}
    whole = [each if each.shape == (rows, width) else each.new_empty(rows, width) for each in out]
    _apply(formula, spread, {}, whole)
    for each, values in zip(out, whole, strict=True):
        if values is not each:
            each.copy_(values.sum_to_size(each.shape))


def update(rule: Formula, held: Sequence[Tensor], gradient: Tensor, rate: Tensor, lazy: bool) -> None:
    inputs = {f"x{index}": each for index, each in enumerate(held)} | {"g": gradient.to_dense()}
    _apply(rule, inputs, {"rate": rate}, held)


def _apply(formula: Formula, inputs: Inputs, scalars: Inputs, out: Sequence[Tensor]) -> None:
    blocks = views([block for block in formula.blocks if block.input not in scalars], inputs)
    count, width = out[0].shape
    columns = lanes(width, BAND)
    rows = 1024 // columns
    args = *strided([*out, *blocks]), *scalars.values(), count, width, rows, columns
    kernel = kernels("apply", formula=formula, scalars=tuple(scalars)).apply
    run(kernel, pieces(count, rows) * pieces(width, columns), *args)


def hide(scores: Tensor, candidates: Tensor, targets: Tensor) -> None:
    _by_rows("hide", pieces(scores.shape[1], STRETCH), [scores, candidates.expand_as(scores)], targets)


def log_sum_exp(scores: Tensor) -> Tensor:
    out = scores.new_empty(len(scores), dtype=torch.float32)
    _by_rows("log_sum_exp", 1, [scores], out)
    return out


def softmax(scores: Tensor, totals: Tensor, scales: Tensor) -> Tensor:
    out = scores.new_empty(scores.shape)
    _by_rows("softmax", pieces(scores.shape[1], STRETCH), [scores, out], totals, scales)
    return out


def _by_rows(kernel: str, parts: int, matrices: Sequence[Tensor], *vectors: Tensor) -> None:
    """Launch `parts` programs for each row of the matrices. A vector has an element for each row."""
    rows, count = matrices[0].shape
    args = *strided(matrices), *(each.contiguous() for each in vectors), count, max(256, lanes(count, STRETCH))
    run(getattr(kernels("plain", floor=FLOOR), kernel), rows * parts, *args)
