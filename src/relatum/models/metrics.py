"""The metrics that models share. Higher is better in each."""

from torch import Tensor

from relatum.kernels.metric import Metric
from relatum.kernels.plan import Parts

TINY = 1e-12
"""Kept under a root, whose gradient at zero would be infinite."""


@Metric
def dot(query: Parts, key: Parts) -> Tensor:
    (q,), (k,) = query, key
    return (q * k).sum(-1)


@Metric
def manhattan(query: Parts, key: Parts) -> Tensor:
    (q,), (k,) = query, key
    return -(q - k).abs().sum(-1)


@Metric
def euclidean(query: Parts, key: Parts) -> Tensor:
    """The square is expanded, so that a matrix product does the work."""
    (q,), (k,) = query, key
    squared = q.square().sum(-1) - 2 * (q * k).sum(-1) + k.square().sum(-1)
    return -squared.clamp(min=TINY).sqrt()


@Metric
def moduli(query: Parts, key: Parts) -> Tensor:
    """Minus the sum of the moduli of the complex differences. Real parts come first, then imaginary parts."""
    (q,), (k,) = query, key
    real, imaginary = (q - k).chunk(2, -1)
    return -(real.square() + (imaginary.square() + TINY)).sqrt().sum(-1)
