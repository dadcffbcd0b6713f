"""Models in which a relation turns the head towards the tail."""

import math
from typing import ClassVar

import torch
from torch import Tensor

from relatum.algebra import complex_numbers
from relatum.features import features
from relatum.kernels.plan import Parts
from relatum.kernels.rowwise import Fused
from relatum.models import metrics
from relatum.models.base import DistanceModel, Rows, ScoringModel


class ComplexDistanceModel(DistanceModel):
    metric = metrics.moduli
    blocks = complex_numbers.BLOCKS

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (complex_numbers.times(head, relation),)

    def cubes(self, rows: Tensor) -> Tensor:
        return complex_numbers.cubed_moduli.summed(rows).squeeze(1)

    def penalised(self, head: Tensor, tail: Tensor, relation: Tensor) -> Parts:
        return head, tail  # A rotation has no size.


class RotatE(ComplexDistanceModel):
    """-sum(|h * exp(i * phase) - t|), a sum of complex moduli."""

    name, citation, family, features = "rotate", "Sun et al. 2019", "rotation", features("SAIC")

    def relation_rows(self, count: int) -> Rows:
        return complex_numbers.phases(count, self.dim // 2)

    def relation(self, ids: Tensor, phase: Tensor) -> Parts:
        return (complex_numbers.turn(phase),)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return (complex_numbers.times_conjugate(tail, relation),)


class HARotatE(ComplexDistanceModel):
    """-sum(|w * h * exp(i * phase) - t|): RotatE with positive weights, which start at 1 and move between levels.

    A reading of a thin source: the survey does not give the shape of w, and here it is a vector.
    """

    name, citation, family, features = "ha-rotate", "Wang et al. 2021", "rotation", features("SAICH")

    def relation_rows(self, count: int) -> Rows:
        return {"phase": complex_numbers.phases(count, self.dim // 2), "log_weight": torch.zeros(count, self.dim // 2)}

    def relation(self, ids: Tensor, phase: Tensor, log_weight: Tensor) -> Parts:
        return (complex_numbers.turn(phase) * log_weight.exp().repeat(1, 2),)


class DihEdral(ScoringModel):
    """sum(h G t) over pairs of coordinates, where each G is a rotation or a reflection of a square or a hexagon.

    Signs choose G, and learn by a straight-through gradient.
    """

    name, citation, family, features = "dihedral", "Xu and Li 2019", "rotation", features("MSAICO")
    metric = metrics.dot
    variants = ("d4", "d6")
    blocks = ("x", "y")
    prefers: ClassVar = {"penalty": "l2", "penalty_weight": (0.02, 0.1)}
    variant: str

    def relation_rows(self, count: int) -> Rows:
        names = ("flip", "a", "b") if self.variant == "d4" else ("flip", "a", "b", "c")
        return {name: self.noise(count, self.dim // 2) for name in names}

    def relation(self, ids: Tensor, *logits: Tensor) -> Parts:
        flip, a, b, *c = map(_sign, logits)
        cosine, sine = ((a + b) / 2, (a - b) / 2) if not c else (b * (3 - a) / 4, c[0] * (a + 1) * math.sqrt(3) / 4)
        return cosine, sine, flip

    def query(self, head: Tensor, cosine: Tensor, sine: Tensor, flip: Tensor) -> Parts:
        return (_through(head, cosine, sine, flip),)

    def head_query(self, tail: Tensor, cosine: Tensor, sine: Tensor, flip: Tensor) -> Parts:
        """A rotation's transpose turns back, and a reflection is its own."""
        return self.query(tail, cosine, -flip * sine, flip)


def _sign(logits: Tensor) -> Tensor:
    """Exactly 1 or -1, with the gradient of tanh."""
    soft = logits.tanh()
    return torch.where(logits < 0, -1.0, 1.0) + (soft - soft.detach())


@Fused
def _through(rows: Tensor, cosine: Tensor, sine: Tensor, flip: Tensor) -> Parts:
    """Each pair times [[cosine, -flip sine], [sine, flip cosine]]."""
    x, y = rows.chunk(2, -1)
    return x * cosine + y * sine, flip * (y * cosine - x * sine)
