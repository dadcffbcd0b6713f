"""The metrics that models share. Higher is better in each."""

from torch import Tensor

from relatum.algebra.constraints import TINY
from relatum.kernels.metric import Metric
from relatum.kernels.plan import Parts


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
    (q,), (k,) = query, key
    return -root(squared_gap(q, k))


@Metric
def moduli(query: Parts, key: Parts) -> Tensor:
    """Minus the sum of the moduli of the complex differences. Real parts come first, then imaginary parts."""
    (q,), (k,) = query, key
    real, imaginary = (q - k).chunk(2, -1)
    return -(real.square() + (imaginary.square() + TINY)).sqrt().sum(-1)


@Metric
def squared_euclidean(query: Parts, key: Parts) -> Tensor:
    (q,), (k,) = query, key
    return -squared_gap(q, k)


@Metric
def offset_dot(query: Parts, key: Parts) -> Tensor:
    """A dot product, plus any scalar parts of either side."""
    (q, *offsets), (k, *biases) = query, key
    return sum([*offsets, *biases], (q * k).sum(-1))


NORMS = {1: manhattan, 2: euclidean}


def squared_gap(q: Tensor, k: Tensor) -> Tensor:
    """||q - k||^2, expanded so that a matrix product does the work."""
    return q.square().sum(-1) - 2 * (q * k).sum(-1) + k.square().sum(-1)


def root(squared: Tensor) -> Tensor:
    return squared.clamp(min=TINY).sqrt()


def with_biases(metric: Metric) -> Metric:
    """The metric, plus the last part of the query and the last part of the key, which are scalars."""
    return Metric(lambda query, key: metric.function(query[:-1], key[:-1]) + query[-1] + key[-1])
