"""The plain PyTorch backend: the oracle for the kernels, and what runs on a device that has none.

Gradients here come from autograd, never from the derivatives that the kernels are built from. Work is cut into
slices of queries, so that memory is bounded.
"""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from relatum.kernels.backend import FLOOR, Best, Standing
from relatum.kernels.lists import Lists
from relatum.kernels.plan import Inputs, Plan, Term
from relatum.kernels.segments import Segments
from relatum.kernels.symbols import Formula, evaluate

LONGEST_TOP = 1 << 62

ELEMENTS = 1 << 23
"""The size that a temporary tensor aims to stay within."""


def _slices(count: int, cost: int) -> Iterator[slice]:
    step = max(1, ELEMENTS // max(1, cost))
    return (slice(start, start + step) for start in range(0, max(1, count), step))


def _term_slices(term: Term, inputs: Inputs, candidates: Tensor | None) -> Iterator[slice]:
    keys, width = inputs[term.key[0].input].shape
    return _slices(len(inputs[term.query[0].input]), width * (keys if candidates is None else candidates.shape[1]))


def _sum_rows(term: Term, inputs: Inputs, candidates: Tensor | None, rows: slice) -> Tensor:
    keys = slice(None) if candidates is None else candidates[rows]
    paired = {name: inputs[name][rows, None] if name[0] == "q" else inputs[name][keys] for name in term.inputs}
    values: Tensor = evaluate(term.formula.results[0], paired)
    return values.sum(-1)


def sums(term: Term, inputs: Inputs, candidates: Tensor | None) -> Tensor:
    return torch.cat([_sum_rows(term, inputs, candidates, rows) for rows in _term_slices(term, inputs, candidates)])


def gradients(term: Term, inputs: Inputs, candidates: Tensor | None, upstream: Tensor, out: Inputs) -> None:
    leaves = {name: tensor.detach().requires_grad_() for name, tensor in inputs.items()}
    with torch.enable_grad():
        for rows in _term_slices(term, inputs, candidates):
            _sum_rows(term, leaves, candidates, rows).backward(upstream[rows])
    for name, leaf in leaves.items():
        assert leaf.grad is not None
        out[name].copy_(leaf.grad)


def prepare(plan: Plan, keys: Inputs) -> Inputs:
    return keys


def _score_rows(plan: Plan, query: Inputs, keys: Inputs, rows: slice) -> Tensor:
    inputs = {name: part[rows] for name, part in query.items()} | dict(keys)
    values = {name: inputs[name][:, None] for name in plan.query_scalars} | dict(keys)
    for name, term in plan.terms.items():
        product = term.is_dot and inputs["k0"].device.type != "cpu"  # On the CPU, equal keys must tie exactly.
        values[name] = term.query[0].of(inputs) @ term.key[0].of(inputs).T if product else sums(term, inputs, None)
    scores: Tensor = evaluate(plan.epilogue.results[0], values)
    return scores


def rank(plan: Plan, query: Inputs, prepared: Inputs, targets: Tensor, skipped: Lists) -> Standing:
    return count_rivals(lambda rows: _score_rows(plan, query, prepared, rows), len(prepared["k0"]), targets, skipped)


def count_rivals(score_rows: Callable[[slice], Tensor], keys: int, targets: Tensor, skipped: Lists) -> Standing:
    """Where each target stands among `keys` candidates, from the scores of a few queries at a time."""

    def standing(rows: slice) -> Standing:
        scores, target = score_rows(rows), targets[rows, None]
        rival = torch.ones_like(scores, dtype=torch.bool).scatter_(1, target, False)
        rival[skipped.rows(rows).pairs()] = False
        bar = scores.gather(1, target)
        return Standing(((scores > bar) & rival).sum(1), ((scores == bar) & rival).sum(1), scores.isfinite().all(1))

    return Standing(*map(torch.cat, zip(*map(standing, _slices(len(targets), keys)), strict=True)))


def top(plan: Plan, query: Inputs, prepared: Inputs, count: int, skipped: Lists) -> Best:
    return sort_best(lambda rows: _score_rows(plan, query, prepared, rows), len(prepared["k0"]), count, skipped)


def sort_best(score_rows: Callable[[slice], Tensor], keys: int, count: int, skipped: Lists) -> Best:
    """The best `count` of `keys` candidates, by sorting the scores of a few queries at a time."""

    def best(rows: slice) -> Best:
        scores = score_rows(rows)
        finite = scores.isfinite().all(1)
        scores[skipped.rows(rows).pairs()] = -torch.inf
        scores, ids = best_columns(scores, count)
        return Best(ids.masked_fill(scores == -torch.inf, -1), scores, finite)

    return Best(*map(torch.cat, zip(*map(best, _slices(len(skipped.starts), keys)), strict=True)))


def best_columns(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` highest scores of each row and their columns, best first and the lower column first among equals."""
    if 4 * count < scores.shape[1]:
        found, columns = scores.topk(count + 1)
        if (found[:, -2] > found[:, -1]).all():  # With no tie at the cut, only the order within the list is open.
            columns = columns[:, :-1].sort().values
            found, order = scores.gather(1, columns).sort(descending=True, stable=True)
            return found, columns.gather(1, order)
    found, columns = scores.sort(descending=True, stable=True)
    return found[:, :count].contiguous(), columns[:, :count].contiguous()


def apply(formula: Formula, inputs: Inputs, out: Sequence[Tensor]) -> None:
    wide = {name: each.float() if each.dtype == torch.bfloat16 else each for name, each in inputs.items()}
    values = [evaluate(result, wide) for result in formula.results]
    for matrix, value in zip(out, values, strict=True):
        matrix.copy_(value.sum_to_size(matrix.shape))


def products(rows: Tensor, stack: Tensor, sizes: Sequence[int]) -> Tensor:
    return torch.cat([some @ matrix for some, matrix in zip(rows.split(sizes), stack, strict=True)])


def products_gradient(rows: Tensor, upstream: Tensor, sizes: Sequence[int]) -> Tensor:
    return torch.stack([some.T @ theirs for some, theirs in zip(rows.split(sizes), upstream.split(sizes), strict=True)])


def update(rule: Formula, held: Sequence[Tensor], gradient: Tensor, rate: Tensor, lazy: bool) -> None:
    apply(rule, {f"x{index}": each for index, each in enumerate(held)} | {"g": gradient.to_dense(), "rate": rate}, held)


def hide(scores: Tensor, candidates: Tensor, targets: Tensor) -> None:
    scores.masked_fill_(candidates == targets[:, None], -torch.inf)


def log_sum_exp(scores: Tensor) -> Tensor:
    return scores.float().logsumexp(1).clamp(min=FLOOR)


def softmax(scores: Tensor, totals: Tensor, scales: Tensor) -> Tensor:
    return ((scores.float() - totals[:, None]).exp() * scales[:, None]).to(scores.dtype)


def _edge_values(formula: Formula, inputs: Inputs, rows: Inputs) -> Iterator[tuple[slice, Tensor]]:
    for some in _slices(len(next(iter(rows.values()))), max(each.shape[1] for each in inputs.values())):
        read = {name: inputs[name][index[some]] for name, index in rows.items()}
        yield some, torch.cat([evaluate(result, read) for result in formula.results], 1)


def pool(formula: Formula, inputs: Inputs, rows: Inputs, weights: Tensor, into: Segments) -> Tensor:
    out = weights.new_zeros(into.count, len(formula.results) * formula.blocks[0].of(inputs).shape[1])
    for some, values in _edge_values(formula, inputs, rows):
        out.index_add_(0, into.index[some], values * weights[some, None])
    return out


def edge_sums(formula: Formula, inputs: Inputs, rows: Inputs) -> Tensor:
    return torch.cat([values.sum(1) for _, values in _edge_values(formula, inputs, rows)])


def segment_sums(values: Tensor, segments: Segments) -> Tensor:
    return values.new_zeros(segments.count).scatter_add_(0, segments.index, values)


def segment_softmax(logits: Tensor, weights: Tensor, segments: Segments) -> Tensor:
    logits = logits.masked_fill(weights == 0, FLOOR)
    peaks = logits.new_full((segments.count,), FLOOR).scatter_reduce_(0, segments.index, logits, "amax")
    powers = weights * (logits - peaks[segments.index]).exp()
    return powers / segment_sums(powers, segments).clamp(min=1e-30)[segments.index]
