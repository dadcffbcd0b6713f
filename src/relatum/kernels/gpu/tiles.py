"""A metric against every key, tile by tile: its scores, the rank of a target, or the best keys."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from relatum.kernels.backend import FLOOR, Best, Standing, views
from relatum.kernels.gpu.launch import kernels, lanes, pieces, run, splits, strided
from relatum.kernels.lists import Lists
from relatum.kernels.plan import Inputs, Plan, Term

KEYS = 128
"""The keys in a panel: four for each thread of a warp. No tile has more rows than this."""
MARKS = 1 << 28
"""The bits, one for each query and key, that stand for lists at one time. Queries are taken in slices that fit."""


class Side(NamedTuple):
    """Queries or keys as the tile kernels read them: each term's blocks, and the scalars."""

    blocks: list[list[Tensor]]
    scalars: list[Tensor]
    size: int


class Shape(NamedTuple):
    """How a tile is cut."""

    rows: int
    warps: int
    depth: int
    """The columns that a dot term takes at a time."""


def prepare(plan: Plan, keys: Inputs) -> Side:
    blocks = [_lay_out(term, views(term.key, keys)) for term in plan.terms.values()]
    return Side(blocks, [keys[name] for name in plan.key_scalars], len(keys[plan.key_blocks[0].input]))


def _queries(plan: Plan, query: Inputs, rows: slice) -> Side:
    query = {name: query[name][rows] for name in (*(block.input for block in plan.query_blocks), *plan.query_scalars)}
    blocks = [_lay_out(term, views(term.query, query)) for term in plan.terms.values()]
    return Side(blocks, [query[name] for name in plan.query_scalars], len(query[plan.query_blocks[0].input]))


def _lay_out(term: Term, matrices: list[Tensor]) -> list[Tensor]:
    """The padding of a transposed copy is left as it is found: it reaches only scores that are masked."""
    if term.is_dot:
        return matrices
    count, width = matrices[0].shape
    copies = [matrix.new_empty(width, pieces(count, KEYS) * KEYS) for matrix in matrices]
    for copy, matrix in zip(copies, matrices, strict=True):
        copy[:, :count] = matrix.detach().T
    return copies


def _shape(plan: Plan) -> Shape:
    """A thread holds 64 sums of a lone term, and half as many of each of several."""
    spread = 1 if len(plan.terms) == 1 else 2
    return Shape(16, spread, 16) if plan.shape == "elementwise" else Shape(64, 4 * spread, 32)


def _sweep(
    kernel: str, plan: Plan, shape: Shape, query: Side, key: Side, parts: int, args: Sequence[Tensor | int]
) -> None:
    """Launch `parts` programs for each group of queries.

    Multiplying and adding are never fused, which the compiler might do in one place and not in another. So a pair
    gets the same bits in every kernel and at every place in a tile.
    """
    inputs = []
    for term, mine, theirs in zip(plan.terms.values(), query.blocks, key.blocks, strict=True):
        inputs += [*strided(mine + theirs), mine[0].shape[1 if term.is_dot else 0]]
    run(
        getattr(kernels("tiles", plan=plan, depth=shape.depth), kernel),
        pieces(query.size, shape.rows) * parts,
        *args,
        *inputs,
        *query.scalars,
        *key.scalars,
        query.size,
        key.size,
        ROWS=shape.rows,
        KEYS=KEYS,
        num_warps=shape.warps,
        num_stages=2,
        fuse=False,
    )


def _marked(skipped: Lists, keys: int) -> Iterator[tuple[slice, Tensor]]:
    """Slices of the queries, each with its lists as rows of bits."""
    step = max(1, MARKS // max(1, keys) // KEYS) * KEYS
    for start in range(0, len(skipped.starts), step):
        rows = slice(start, start + step)
        lists = [each.contiguous() for each in skipped.rows(rows)]
        marks = lists[1].new_zeros(len(lists[1]), pieces(keys, KEYS) * KEYS // 32, dtype=torch.int32)
        run(kernels("plain", floor=FLOOR).mark, len(marks), *strided([marks]), *lists, COLUMNS=256)
        yield rows, marks


def all_scores(plan: Plan, inputs: Inputs) -> Tensor:
    """Of every query against every key."""
    query, key = _queries(plan, inputs, slice(None)), prepare(plan, inputs)
    out = key.blocks[0][0].new_empty(query.size, key.size)
    _sweep("score", plan, _shape(plan), query, key, pieces(key.size, KEYS), [out])
    return out


def rank(plan: Plan, query: Inputs, prepared: Side, targets: Tensor, skipped: Lists) -> Standing:
    out = Standing(torch.zeros_like(targets), torch.zeros_like(targets), torch.ones_like(targets, dtype=torch.bool))
    shape, bars = _shape(plan), torch.empty_like(targets, dtype=torch.float32)
    for rows, marks in _marked(skipped, prepared.size):
        some, aims = _queries(plan, query, rows), [bars[rows], targets[rows]]
        _sweep("score_targets", plan, shape, some, prepared, 1, aims)
        args = [*(each[rows] for each in out), *aims, *strided([marks])]
        _sweep("rank", plan, shape, some, prepared, pieces(prepared.size, KEYS), args)
    return out


def top(plan: Plan, query: Inputs, prepared: Side, count: int, skipped: Lists) -> Best:
    packed = skipped.starts.new_empty(len(skipped.starts), count)
    finite = packed.new_ones(len(packed), dtype=torch.bool)
    shape, slots = _shape(plan), max(16, lanes(count, KEYS))
    # What is kept needs registers too: a thread holds at most 32 sums and 16 entries.
    shape = shape._replace(rows=min(shape.rows, 8 * shape.warps, 512 * shape.warps // slots))
    for rows, marks in _marked(skipped, prepared.size):
        some = _queries(plan, query, rows)
        parts = splits(pieces(some.size, shape.rows), pieces(prepared.size, KEYS))
        kept = packed.new_empty(some.size, parts * count)
        _sweep("top", plan, shape, some, prepared, parts, [kept, finite[rows], *strided([marks]), count, parts, slots])
        packed[rows] = kept.topk(count).values
    return Best(*_unpack(packed), finite)


def _unpack(packed: Tensor) -> tuple[Tensor, Tensor]:
    """The ids and scores that the kernel packed."""
    bits = (packed >> 32).int()
    values = torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits).view(torch.float32)
    return (~packed & 0x7FFFFFFF).masked_fill(values == -torch.inf, -1), values
