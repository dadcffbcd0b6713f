"""The CPU backend, on Numba. `Backend` documents each function."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatum.kernels.backend import FLOOR, Best, Standing, joint_shape, views
from relatum.kernels.cpu.lanes import WIDTH
from relatum.kernels.cpu.launch import kernels
from relatum.kernels.cpu.messages import edge_sums, pool, segment_softmax
from relatum.kernels.lists import Lists
from relatum.kernels.plan import Inputs, Plan, Term, readable
from relatum.kernels.symbols import Formula
from relatum.kernels.twin import segment_sums

__all__ = ["edge_sums", "pool", "segment_softmax", "segment_sums"]

LONGEST_TOP = 512

TILE_ROWS = 6
"""So many vectors of sums fit in the registers."""

BAND = 32
"""Rows that `apply` sums apart from the others, so that the order of addition does not depend on the threads."""


class Panels(NamedTuple):
    """Keys as the tile kernels read them: each block and each scalar, packed by `WIDTH` keys."""

    packed: list[Tensor]
    keys: int


def _plain() -> ModuleType:
    return kernels("plain", floor=FLOOR)


def _tiles(plan: Plan) -> ModuleType:
    widest = max(len(term.key) for term in plan.terms.values())
    return kernels("tiles", plan=plan, rows=TILE_ROWS // min(widest, 2))  # More blocks leave fewer registers.


def sums(term: Term, inputs: Inputs, candidates: Tensor | None) -> Tensor:
    if candidates is None:
        return scores(term.alone, inputs, prepare(term.alone, inputs))
    out = torch.empty(candidates.shape)
    kernels("term", term=term).own(len(out), *views(term.query, inputs), *views(term.key, inputs), candidates, out)
    return out


def gradients(term: Term, inputs: Inputs, candidates: Tensor | None, upstream: Tensor, out: Inputs) -> None:
    query, key = views(term.query, inputs), views(term.key, inputs)
    if candidates is None:
        by_query, by_key = _meets_all(upstream), _meets_all(upstream.T)
    else:
        bounds = np.arange(len(candidates) + 1) * candidates.shape[1]
        by_query = upstream.flatten(), bounds, candidates.flatten(), bounds
        sorted_upstream, bounds, queries = _plain().by_key(candidates.numpy(), upstream.numpy(), len(key[0]))
        by_key = sorted_upstream, bounds, queries, bounds
    module = kernels("term", term=term)
    module.query_gradient(len(query[0]), *query, *key, *views(term.query, out), *by_query)
    module.key_gradient(len(key[0]), *key, *query, *views(term.key, out), *by_key)


def _meets_all(upstream: Tensor) -> tuple[object, ...]:
    rows, others = upstream.shape
    return upstream.flatten(), np.arange(rows + 1) * others, np.arange(others), np.zeros(rows, np.int64)


def prepare(plan: Plan, keys: Inputs) -> Panels:
    matrices = [*views(plan.key_blocks, keys), *(keys[name][:, None] for name in plan.key_scalars)]
    count = len(matrices[0])
    panels = -(-count // WIDTH)
    packed = [torch.empty(panels * matrix.shape[1], WIDTH) for matrix in matrices]
    for matrix, out in zip(matrices, packed, strict=True):
        _plain().pack(panels, matrix, out)
    return Panels(packed, count)


def _sides(plan: Plan, query: Inputs, prepared: Panels) -> tuple[Any, ...]:
    parts = *views(plan.query_blocks, query), *(query[name] for name in plan.query_scalars)
    return *parts, *prepared.packed, prepared.keys


def scores(plan: Plan, query: Inputs, prepared: Panels) -> Tensor:
    """Of every key. This is quicker than BLAS, once the keys are packed."""
    sides = _sides(plan, query, prepared)
    out = torch.empty(len(sides[0]), prepared.keys)
    _tiles(plan).scores(len(out), *sides, out)
    return out


def _sweep(plan: Plan, query: Inputs, prepared: Panels, skipped: Lists) -> tuple[object, ...]:
    """The arguments that `rank` and `top` share. A kernel moves its copy of the starts along each list."""
    return *_sides(plan, query, prepared), skipped.values, skipped.starts.clone(), skipped.stops


def rank(plan: Plan, query: Inputs, prepared: Panels, targets: Tensor, skipped: Lists) -> Standing:
    count = len(targets)
    out = Standing(torch.zeros_like(targets), torch.zeros_like(targets), torch.ones(count, dtype=torch.bool))
    _tiles(plan).rank(count, *_sweep(plan, query, prepared, skipped), targets, torch.empty(count), *out)
    return out


def top(plan: Plan, query: Inputs, prepared: Panels, count: int, skipped: Lists) -> Best:
    shape = len(skipped.starts), count
    out = Best(torch.full(shape, -1), torch.full(shape, -torch.inf), torch.ones(shape[0], dtype=torch.bool))
    _tiles(plan).top(shape[0], *_sweep(plan, query, prepared, skipped), *out)
    return out


def apply(formula: Formula, inputs: Inputs, out: Sequence[Tensor]) -> None:
    blocks = views(formula.blocks, inputs)
    rows, width = joint_shape(blocks)

    def kinds(matrices: Sequence[Tensor]) -> tuple[str, ...]:
        return tuple("column" if each.shape[1] < width else "row" if len(each) < rows else "" for each in matrices)

    bands, shapes = -(-rows // BAND), kinds(out)
    sums = [torch.zeros(bands, width) if shape == "row" else each for each, shape in zip(out, shapes, strict=True)]
    module = kernels("apply", formula=formula, inputs=kinds(blocks), outputs=shapes, band=BAND)
    module.apply(bands, rows, width, *blocks, *sums)
    for each, partial in zip(out, sums, strict=True):
        if partial is not each:
            torch.sum(partial, 0, keepdim=True, out=each)


def products(rows: Tensor, stack: Tensor, sizes: Sequence[int]) -> Tensor:
    (count, depth, width), bounds = stack.shape, np.cumsum([0, *sizes])
    out = rows.new_empty(len(rows), width)
    _multiply(
        rows,
        stack.contiguous().view(-1, width),
        out,
        bounds[:-1],
        sizes,
        0,
        depth,
        np.arange(count) * depth,
        bounds[:-1],
    )
    return out


def products_gradient(rows: Tensor, upstream: Tensor, sizes: Sequence[int]) -> Tensor:
    count, depth, starts = len(sizes), rows.shape[1], np.cumsum([0, *sizes[:-1]])
    out = rows.new_empty(count, depth, upstream.shape[1])
    _multiply(rows.T, readable(upstream), out.flatten(0, 1), 0, depth, starts, sizes, starts, np.arange(count) * depth)
    return out


def _multiply(left: Tensor, right: Tensor, out: Tensor, *places: Any) -> None:
    """Many products. For each: its first row in `left`, how many rows, its first column there, how many columns, its
    first row in `right`, and its first row in `out`."""
    table = np.stack(np.broadcast_arrays(*places), 1)
    bounds = np.cumsum([0, *(-(-table[:, 1] // TILE_ROWS))])
    kernels("products", rows=TILE_ROWS).multiply(int(bounds[-1]), left, right, out, table, bounds)


def update(rule: Formula, held: Sequence[Tensor], gradient: Tensor, rate: Tensor, lazy: bool) -> None:
    if gradient.is_sparse:
        ids, pieces = gradient._indices()[0].numpy(), gradient._values().contiguous()
        order = ids.argsort(kind="stable")
        ids = ids[order]
        rows = ids[np.flatnonzero(np.diff(ids, prepend=-1))] if lazy else np.arange(len(held[0]))
        bounds = np.append(ids.searchsorted(rows), len(ids))
    else:
        bounds = np.arange(len(gradient) + 1)
        rows, order, pieces = bounds[:-1], bounds, gradient
    kernels("update", rule=rule).update(len(rows), rows, bounds, order, pieces, rate, *held)


def hide(scores: Tensor, candidates: Tensor, targets: Tensor) -> None:
    hidden = scores.new_full((1,), -torch.inf)
    _plain().hide(len(scores), scores, candidates.expand_as(scores), targets, hidden)


def log_sum_exp(scores: Tensor) -> Tensor:
    out = torch.empty(len(scores))
    _plain().log_sum_exp(len(scores), scores, out)
    return out


def softmax(scores: Tensor, totals: Tensor, scales: Tensor) -> Tensor:
    out = scores.new_empty(scores.shape)
    _plain().softmax(len(scores), scores, totals, scales, out)
    return out
