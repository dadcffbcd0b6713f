"""Translation after a relation has projected both entities. Matrices start as the identity, so as TransE."""

from typing import ClassVar

import torch
from torch import Tensor

from relatum.algebra.constraints import clip, unit
from relatum.features import features
from relatum.kernels.grouped import Matrices
from relatum.kernels.metric import Metric
from relatum.kernels.plan import Parts
from relatum.kernels.rowwise import inner, scaled
from relatum.models import metrics
from relatum.models.base import Rows, SquaredModel
from relatum.models.known import Known
from relatum.models.translation import NormedModel

GAIN = 0.2
"""A matrix is the identity plus this much of what is stored. Its many entries must each move less than a vector's."""


def near_identity(change: Tensor) -> Tensor:
    return torch.eye(*change.shape[-2:], device=change.device).add(change, alpha=GAIN)


def _from_clipped(qq: Tensor, qk: Tensor, kk: Tensor) -> Tensor:
    """-||q - k||^2 with k shortened to 1 if it is longer, from the three inner products."""
    return 2 * qk * kk.clamp(min=1.0).rsqrt() - qq - kk.clamp(max=1.0)


class TransH(SquaredModel):
    """-||P h + r - P t||^2, where P projects onto a relation's hyperplane.

    The normal has length 1, and r lies in the hyperplane exactly, where the paper has a soft penalty.
    """

    name, citation, family, features = "transh", "Wang et al. 2014", "projection", features("MSAI")

    @staticmethod
    def _distance(query: Parts, key: Parts) -> Tensor:
        (moved, normal), (tail,) = query, key
        return (normal * tail).sum(-1).square() - metrics.squared_gap(moved, tail)

    metric = Metric(_distance)

    def relation_rows(self, count: int) -> Rows:
        return {"shift": self.noise(count, self.dim), "normal": self.noise(count, self.dim)}

    def relation(self, ids: Tensor, shift: Tensor, normal: Tensor) -> Parts:
        normal = unit(normal)
        return shift - inner(shift, normal) * normal, normal

    def query(self, head: Tensor, shift: Tensor, normal: Tensor) -> Parts:
        return head - scaled(normal, inner(head, normal)) + shift, normal

    def head_query(self, tail: Tensor, shift: Tensor, normal: Tensor) -> Parts:
        return self.query(tail, -shift, normal)


class TransD(SquaredModel):
    """-||h' + r - t'||^2, where e' = e + <e_p, e> r_p, shortened to 1 if it is longer."""

    name, citation, family, features = "transd", "Ji et al. 2015", "projection", features("MSAI")
    blocks = ("x", "projector")
    prefers: ClassVar = SquaredModel.prefers | {"scale": 8.0, "margin": 6.0}

    @staticmethod
    def _distance(query: Parts, key: Parts) -> Tensor:
        (moved, direction), (tail, amount) = query, key
        overlap = (moved * tail).sum(-1) + amount * (moved * direction).sum(-1)
        growth = amount * (2 * (direction * tail).sum(-1) + amount * direction.square().sum(-1))
        return _from_clipped(moved.square().sum(-1), overlap, tail.square().sum(-1) + growth)

    metric = Metric(_distance)

    def relation_rows(self, count: int) -> Rows:
        return {"shift": self.noise(count, self.dim // 2), "direction": self.noise(count, self.dim // 2)}

    def query(self, head: Tensor, shift: Tensor, direction: Tensor) -> Parts:
        vector, amount = self.key(head)
        return clip(vector + scaled(direction, amount[:, None])) + shift, direction

    def head_query(self, tail: Tensor, shift: Tensor, direction: Tensor) -> Parts:
        return self.query(tail, -shift, direction)

    def key(self, entity: Tensor) -> Parts:
        vector, projector = entity.chunk(2, -1)
        return vector, inner(vector, projector).squeeze(1)


class TransR(SquaredModel):
    """-||M h + r - M t||^2, with M h and M t shortened to 1 if they are longer."""

    name, citation, family, features = "transr", "Lin et al. 2015", "projection", features("MSAI")
    options: ClassVar = {"relation_dim": 64}
    prefers: ClassVar = SquaredModel.prefers | {"dim": 64, "negatives": 128, "scale": 8.0, "margin": 6.0}
    matrices = per_relation = True
    checked = 2000
    relation_dim: int

    @staticmethod
    def _distance(query: Parts, key: Parts) -> Tensor:
        (moved,), (tail,) = query, key
        return _from_clipped(moved.square().sum(-1), (moved * tail).sum(-1), tail.square().sum(-1))

    metric = Metric(_distance)

    def relation_rows(self, count: int) -> Rows:
        width = self.relation_dim
        return {"shift": self.noise(count, width), "matrix": torch.zeros(count, self.dim, width)}

    def relation(self, ids: Tensor, shift: Tensor, matrix: Tensor) -> Parts:
        return shift, near_identity(matrix)

    def query(self, head: Tensor, shift: Tensor, matrix: Matrices) -> Parts:
        return (clip(head @ matrix) + shift,)

    def key(self, entity: Tensor, shift: Tensor, matrix: Matrices) -> Parts:
        return (entity @ matrix,)


class TwoMatrixModel(NormedModel):
    """-||M1 h + r - M2 t||, with entities no longer than 1. A subclass says where the matrices come from."""

    prefers: ClassVar = NormedModel.prefers | {"dim": 64, "negatives": 128, "margin": 5.0}
    matrices = per_relation = True
    checked = 2000

    def entity(self, rows: Tensor) -> Tensor:
        return clip(rows)

    def query(self, head: Tensor, shift: Tensor, on_head: Matrices, on_tail: Matrices) -> Parts:
        return (head @ on_head + shift,)

    def key(self, entity: Tensor, shift: Tensor, on_head: Matrices, on_tail: Matrices) -> Parts:
        return (entity @ on_tail,)


class STransE(TwoMatrixModel):
    """-||M1 h + r - M2 t||, with entities no longer than 1."""

    name, citation, family, features = "stranse", "Nguyen et al. 2016", "projection", features("MSAICO")

    def relation_rows(self, count: int) -> Rows:
        return {"shift": self.noise(count, self.dim), "matrices": torch.zeros(count, 2, self.dim, self.dim)}

    def relation(self, ids: Tensor, shift: Tensor, matrices: Tensor) -> Parts:
        return shift, *near_identity(matrices).unbind(1)


class TranSparse(TwoMatrixModel):
    """STransE with sparse matrices, whose free entries lie in a band around the diagonal.

    `separate` frees a share of each matrix that is the number of distinct entities on its side, over the largest such
    number. `share` has one matrix for both sides, and counts facts. The densest matrix is full.
    """

    name, citation, family, features = "transparse", "Ji et al. 2016", "projection", features("MSAI")
    variants = ("separate", "share")
    variant: str
    free: Tensor
    places: Tensor

    def setup(self, known: Known) -> None:
        super().setup(known)
        counts = known.slot_sizes if self.variant == "separate" else known.fact_counts[:, None]
        self.register_buffer("free", (self.dim**2 * counts // counts.max()).clamp(min=self.dim))
        from_diagonal = (torch.arange(self.dim)[:, None] - torch.arange(self.dim)).abs()
        self.register_buffer("places", from_diagonal.flatten().argsort(stable=True).argsort().view_as(from_diagonal))

    def relation_rows(self, count: int) -> Rows:
        sides = self.free.shape[1]
        return {"shift": self.noise(count, self.dim), "matrices": torch.zeros(count, sides, self.dim, self.dim)}

    def relation(self, ids: Tensor, shift: Tensor, matrices: Tensor) -> Parts:
        sides = near_identity(matrices * (self.places < self.free[ids, :, None, None])).unbind(1)
        return shift, sides[0], sides[-1]
