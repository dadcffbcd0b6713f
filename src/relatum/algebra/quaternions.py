"""Rows of quaternions: all of one component, then the next."""

from collections.abc import Sequence

from torch import Tensor

from relatum.algebra.constraints import TINY
from relatum.kernels.plan import Parts
from relatum.kernels.rowwise import Fused

BLOCKS = ("re", "i", "j", "k")

Quaternion = Sequence[Tensor]
"""The four components apart, as within a fused formula."""


def hamilton(p: Quaternion, q: Quaternion) -> Parts:
    (a, b, c, d), (e, f, g, h) = p, q
    return (
        a * e - b * f - c * g - d * h,
        a * f + b * e + c * h - d * g,
        a * g - b * h + c * e + d * f,
        a * h + b * g - c * f + d * e,
    )


def conjugate(q: Quaternion) -> Parts:
    return q[0], -q[1], -q[2], -q[3]


def plus(p: Quaternion, q: Quaternion, times: Tensor | int = 1) -> Parts:
    return tuple(a + times * b for a, b in zip(p, q, strict=True))


def overlap(p: Quaternion, q: Quaternion) -> Tensor:
    first, *rest = (a * b for a, b in zip(p, q, strict=True))
    return sum(rest, first)


def unit(q: Quaternion) -> Parts:
    shrink = (overlap(q, q) + TINY).rsqrt()
    return tuple(each * shrink for each in q)


units = Fused(lambda rows: unit(rows.chunk(4, -1)))
times = Fused(lambda x, y: hamilton(x.chunk(4, -1), y.chunk(4, -1)))
times_conjugate = Fused(lambda x, y: hamilton(x.chunk(4, -1), conjugate(y.chunk(4, -1))))
conjugate_times = Fused(lambda x, y: hamilton(conjugate(x.chunk(4, -1)), y.chunk(4, -1)))
