"""Rows of complex numbers: all the real parts, then all the imaginary parts."""

import math
from functools import reduce
from operator import add

import torch
from torch import Tensor

from relatum.algebra.constraints import TINY
from relatum.kernels.rowwise import Fused

BLOCKS = ("re", "im")

RADIANS = 8.0
"""For each unit of a stored angle. Angles must travel much further than entities, at the same learning rate."""


@Fused
def times(x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    (a, b), (c, d) = x.chunk(2, -1), y.chunk(2, -1)
    return a * c - b * d, a * d + b * c


@Fused
def times_conjugate(x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    """x times the conjugate of y."""
    (a, b), (c, d) = x.chunk(2, -1), y.chunk(2, -1)
    return a * c + b * d, b * c - a * d


@Fused
def conjugate_times(x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    return times_conjugate.function(y, x)


@Fused
def units(x: Tensor) -> tuple[Tensor, ...]:
    """Each number divided by its modulus."""
    a, b = x.chunk(2, -1)
    shrink = (a * a + b * b + TINY).rsqrt()
    return a * shrink, b * shrink


def cubed_moduli_of(components: int) -> Fused:
    """For rows of numbers that have so many components: 2 if they are complex, 4 for quaternions, and so on."""

    def cubed(x: Tensor) -> tuple[Tensor, ...]:
        squared = reduce(add, (each.square() for each in x.chunk(components, -1)))
        return (squared * squared * (squared + TINY**2).rsqrt(),)

    return Fused(cubed)


cubed_moduli = cubed_moduli_of(2)


def phases(*shape: int) -> Tensor:
    """Angles at random, as they are stored."""
    return torch.empty(shape).uniform_(-math.pi, math.pi) / RADIANS


def turn(phase: Tensor) -> Tensor:
    """The complex numbers of modulus one with these stored angles."""
    angle = phase * RADIANS
    return torch.cat([angle.cos(), angle.sin()], -1)
