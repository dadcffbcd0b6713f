"""Rotations by quaternions, dual quaternions and biquaternions. A row holds all of one component, then the next."""

from typing import ClassVar

import torch
from torch import Tensor

from relatum.algebra import quaternions
from relatum.algebra.complex_numbers import cubed_moduli_of
from relatum.algebra.quaternions import conjugate, hamilton, overlap, plus, unit
from relatum.features import features
from relatum.kernels.plan import Parts
from relatum.kernels.rowwise import Fused
from relatum.models import metrics
from relatum.models.base import Rows, ScoringModel

_CUBED = {components: cubed_moduli_of(components) for components in (4, 8)}


def _two(rows: Tensor) -> tuple[Parts, Parts]:
    components = rows.chunk(8, -1)
    return components[:4], components[4:]


class HypercomplexModel(ScoringModel):
    metric = metrics.dot

    def cubes(self, rows: Tensor) -> Tensor:
        return _CUBED[len(self.blocks)].summed(rows).squeeze(1)


class QuatE(HypercomplexModel):
    """<h x r, t>, where x is Hamilton's product and each of r's quaternions has modulus 1."""

    name, citation, family, features = "quate", "Zhang et al. 2019", "rotation", features("MSAICO")
    prefers: ClassVar = {"penalty_weight": (0.1, 0.25)}
    blocks = quaternions.BLOCKS

    def relation_rows(self, count: int) -> Rows:
        return torch.randn(count, self.dim) * 0.2

    def relation(self, ids: Tensor, rows: Tensor) -> Parts:
        return (quaternions.units(rows),)

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (quaternions.times(head, relation),)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return (quaternions.times_conjugate(tail, relation),)

    def relation_query(self, head: Tensor, tail: Tensor) -> Parts:
        return (quaternions.conjugate_times(head, tail),)

    def penalised(self, head: Tensor, tail: Tensor, relation: Tensor) -> Parts:
        return head, tail


@Fused
def _rigid(rows: Tensor) -> Parts:
    """A unit dual quaternion: its real part has modulus 1, and its dual part is at right angles to that."""
    real, dual = _two(rows)
    real = unit(real)
    return *real, *plus(dual, real, -overlap(dual, real))


@Fused
def _dual_times(x: Tensor, y: Tensor) -> Parts:
    (a, b), (c, e) = _two(x), _two(y)
    return *hamilton(a, c), *plus(hamilton(a, e), hamilton(b, c))


@Fused
def _dual_back(x: Tensor, y: Tensor) -> Parts:
    """The transpose of multiplying by y."""
    (a, b), (c, e) = _two(x), map(conjugate, _two(y))
    return *plus(hamilton(a, c), hamilton(b, e)), *hamilton(b, c)


class DualE(HypercomplexModel):
    """<h x r, t> over dual quaternions, where each of r's is a rigid motion: a rotation and a translation."""

    name, citation, family, features = "duale", "Cao et al. 2021", "rotation", features("MSAICO")
    blocks = ("re", "i", "j", "k", "dual_re", "dual_i", "dual_j", "dual_k")

    def relation_rows(self, count: int) -> Rows:
        return torch.randn(count, self.dim) * 0.2

    def relation(self, ids: Tensor, rows: Tensor) -> Parts:
        return (_rigid(rows),)

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (_dual_times(head, relation),)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return (_dual_back(tail, relation),)


@Fused
def _complex_times(x: Tensor, y: Tensor) -> Parts:
    """Hamilton's product with complex coefficients: the four real parts, then the four imaginary ones."""
    (a, b), (c, d) = _two(x), _two(y)
    return *plus(hamilton(a, c), hamilton(b, d), -1), *plus(hamilton(a, d), hamilton(b, c))


class BiQUE(HypercomplexModel):
    """<(h + r_add) x r, t> over biquaternions, which scale and rotate, both in circles and along hyperbolas."""

    name, citation, family, features = "bique", "Guo and Kok 2021", "rotation", features("MSAICOH")
    blocks = ("re", "i", "j", "k", "im_re", "im_i", "im_j", "im_k")
    spread = 0.02

    def relation_rows(self, count: int) -> Rows:
        return {"shift": self.noise(count, self.dim), "factor": self.noise(count, self.dim)}

    def query(self, head: Tensor, shift: Tensor, factor: Tensor) -> Parts:
        return (_complex_times(head + shift, factor),)

    def penalised(self, head: Tensor, tail: Tensor, shift: Tensor, factor: Tensor) -> Parts:
        """Under N3 the factor weighs a quarter as much as an entity, as in the paper."""
        return head + shift, tail, factor * 0.25 ** (1 / 3)
