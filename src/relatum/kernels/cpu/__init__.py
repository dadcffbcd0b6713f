"""The CPU backend, on Numba. `Backend` documents each function."""

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatum.kernels.backend import FLOOR, Best, Standing, views
from relatum.kernels.cpu.lanes import WIDTH
from relatum.kernels.cpu.launch import kernels
from relatum.kernels.lists import Lists
from relatum.kernels.plan import Inputs, Plan, Term
from relatum.kernels.symbols import Formula

LONGEST_TOP = 512


class Panels(NamedTuple):
    """Keys as the tile kernels read them: each block and each scalar, packed by `WIDTH` keys."""

    packed: list[Tensor]
    keys: int


def _plain() -> ModuleType:
    return kernels("plain", floor=FLOOR)


def _tiles(plan: Plan) -> ModuleType:
    widest = max(len(term.key) for term in plan.terms.values())
    return kernels("tiles", plan=plan, rows=6 if widest == 1 else 3)  # More blocks leave fewer registers for sums.


def sums(term: Term, inputs: Inputs, candidates: Tensor | None) -> Tensor:
    query = views(term.query, inputs)
    if candidates is None:
        panels = prepare(term.alone, inputs)
        out = torch.empty(len(query[0]), panels.keys)
        _tiles(term.alone).scores(len(out), *query, *panels.packed, panels.keys, out)
    else:
        out = torch.empty(candidates.shape)
        kernels("term", term=term).own(len(out), *query, *views(term.key, inputs), candidates, out)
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


def _sweep(plan: Plan, query: Inputs, prepared: Panels, skipped: Lists) -> tuple[object, ...]:
    """The arguments that `rank` and `top` share. A kernel moves its copy of the starts along each list."""
    parts = *views(plan.query_blocks, query), *(query[name] for name in plan.query_scalars)
    return *parts, *prepared.packed, prepared.keys, skipped.values, skipped.starts.clone(), skipped.stops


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
    kernels("apply", formula=formula).apply(len(out[0]), *views(formula.blocks, inputs), *out)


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
