"""Constraints on rows. They are part of the score, so they hold at every step and under any optimiser."""

from torch import Tensor

from relatum.kernels.rowwise import inner, scaled

TINY = 1e-12
"""Kept under a root, whose gradient at zero would be infinite."""

SHORTEST = 1e-6
"""A shorter row counts as this long, which keeps a direction and its gradient finite at zero."""


def length(rows: Tensor, least: float = SHORTEST) -> Tensor:
    """Of each row, as a column."""
    return inner(rows, rows).clamp(min=least**2).sqrt()


def unit(rows: Tensor) -> Tensor:
    return scaled(rows, length(rows).reciprocal())


def clip(rows: Tensor, radius: float = 1.0) -> Tensor:
    """Rows that are longer than the radius, shortened to it."""
    return scaled(rows, radius / length(rows, radius))
