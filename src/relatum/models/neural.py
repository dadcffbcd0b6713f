"""Small networks whose work for each candidate comes down to a few dot products."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from relatum.algebra.constraints import unit
from relatum.features import features
from relatum.kernels.grouped import Matrices
from relatum.kernels.metric import Metric
from relatum.kernels.plan import Parts
from relatum.models import metrics
from relatum.models.base import Rows, ScoringModel
from relatum.models.known import Known


class SME(ScoringModel):
    """<g(h, r), g'(t, r)>, with entities of length 1.

    In the `bilinear` form g = U(r) h + b, where U(r) mixes the slices of a shared tensor by r. In the `linear` form
    g = U1 h + U2 r + b, and a relation cannot change how two entities compare.
    """

    name, citation, family, features = "sme", "Bordes et al. 2014", "neural", features("MSAI")
    metric = metrics.offset_dot
    matrices = True
    variants = ("bilinear", "linear")
    options: ClassVar = {"relation_dim": 32}
    prefers: ClassVar = {"dim": 128, "penalty": "none", "lr": 0.1, "scale": 4.0}
    variant: str
    relation_dim: int

    def setup(self, known: Known) -> None:
        width, dim = self.relation_dim, self.dim
        self.offsets = nn.Parameter(torch.zeros(2, dim))
        if self.variant == "linear":
            self.on_entity = nn.Parameter(torch.eye(dim).repeat(2, 1, 1))
            self.on_relation = nn.Parameter(torch.randn(2, width, dim) / dim)
        else:
            self.tensors = nn.Parameter(torch.randn(2, width, dim, dim) * (width * dim) ** -0.5)

    def entity(self, rows: Tensor) -> Tensor:
        return unit(rows)

    def relation_rows(self, count: int) -> Rows:
        return torch.randn(count, self.relation_dim)

    def relation(self, ids: Tensor, rows: Tensor) -> Parts:
        weights = self.on_relation if self.variant == "linear" else self.tensors
        return tuple(torch.tensordot(rows, side, 1) for side in weights)

    def relation_vectors(self, ids: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return {"x": rows}

    def query(self, head: Tensor, left: Any, right: Any) -> Parts:
        return self._facing(head, (left, right), 0)

    def head_query(self, tail: Tensor, left: Any, right: Any) -> Parts:
        return self._facing(tail, (left, right), 1)

    def _facing(self, entity: Tensor, relation: tuple[Any, Any], mine: int) -> Parts:
        matrices, offsets = relation, list(self.offsets)
        if self.variant == "linear":
            matrices, offsets = tuple(self.on_entity), [a + b for a, b in zip(relation, offsets, strict=True)]
        hidden = entity @ matrices[mine] + offsets[mine]
        return hidden @ matrices[1 - mine].T, (hidden * offsets[1 - mine]).sum(-1)


@Metric
def _layer(query: Parts, key: Parts) -> Tensor:
    """The query has a vector, an offset and a weight for each slice."""
    slices = zip(query[::3], query[1::3], query[2::3], strict=True)
    first, *rest = (weight * ((vector * key[0]).sum(-1) + offset).tanh() for vector, offset, weight in slices)
    return sum(rest, first)


class NTN(ScoringModel):
    """<u, tanh(h W t + V1 h + V2 t + b)>, where W has a few slices, and each relation has its own weights."""

    name, citation, family, features = "ntn", "Socher et al. 2013", "neural", features("MSAI")
    metric = _layer
    matrices = True
    options: ClassVar = {"slices": 2}
    prefers: ClassVar = {"dim": 64, "negatives": 512, "lr": 0.1, "scale": 4.0, "penalty": "l2"}
    slices: int

    def relation_rows(self, count: int) -> Rows:
        k, d = self.slices, self.dim
        linear = {
            "on_head": self.noise(count, d, k),
            "on_tail": self.noise(count, k * d),
            "bias": torch.zeros(count, k),
        }
        return {"tensor": self.noise(count, d, k * d), **linear, "weight": torch.ones(count, k)}

    def query(
        self, head: Tensor, tensor: Matrices, on_head: Matrices, on_tail: Tensor, bias: Tensor, weight: Tensor
    ) -> Parts:
        vectors, offsets = head @ tensor + on_tail, head @ on_head + bias
        slices = zip(vectors.split(self.dim, 1), offsets.unbind(1), weight.unbind(1), strict=True)
        return tuple(part for parts in slices for part in parts)
