"""Models whose score is linear in the head, in the relation and in the tail."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.fft import irfft, rfft

from relatum.algebra import complex_numbers
from relatum.algebra.constraints import clip
from relatum.algebra.layers import BatchNorm
from relatum.features import features
from relatum.kernels.grouped import Matrices
from relatum.kernels.plan import Parts
from relatum.kernels.rowwise import Fused
from relatum.models import metrics
from relatum.models.base import Rows, ScoringModel
from relatum.models.known import Known


class DistMult(ScoringModel):
    """sum(h * r * t). One relation vector scores a triple and its reverse alike."""

    name, citation, family, features = "distmult", "Yang et al. 2015", "tensor", features("MS")
    metric = metrics.dot

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (head * relation,)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return (tail * relation,)

    def relation_query(self, head: Tensor, tail: Tensor) -> Parts:
        return (head * tail,)


class ComplEx(ScoringModel):
    """Re(sum(h * r * conj(t))), over complex numbers."""

    name, citation, family, features = "complex", "Trouillon et al. 2016", "tensor", features("MSAI")
    metric = metrics.dot
    blocks = complex_numbers.BLOCKS

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (complex_numbers.times(head, relation),)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return (complex_numbers.times_conjugate(tail, relation),)

    def relation_query(self, head: Tensor, tail: Tensor) -> Parts:
        return (complex_numbers.times_conjugate(tail, head),)

    def cubes(self, rows: Tensor) -> Tensor:
        return complex_numbers.cubed_moduli.summed(rows).squeeze(1)


class HolE(ScoringModel):
    """<r, the circular correlation of h and t>, with entities no longer than 1."""

    name, citation, family, features = "hole", "Nickel et al. 2016", "tensor", features("MSAI")
    metric = metrics.dot
    prefers: ClassVar = {"dim": 256, "scale": 2.0, "penalty_weight": 0.003, "lr": 0.1}

    def entity(self, rows: Tensor) -> Tensor:
        return clip(rows)

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (irfft(rfft(head) * rfft(relation), self.dim) if len(head) else head,)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return self.query(tail, relation.flip(-1).roll(1, -1))

    def relation_query(self, head: Tensor, tail: Tensor) -> Parts:
        return self.head_query(tail, head)


class SimplE(ScoringModel):
    """(sum(h_head * r * t_tail) + sum(t_head * r_inverse * h_tail)) / 2. An entity has a vector for each role."""

    name, citation, family, features = "simple", "Kazemi and Poole 2018", "tensor", features("MSAI")
    prefers: ClassVar = {"penalty_weight": (0.02, 0.03)}
    metric = metrics.dot
    blocks = ("head", "tail")

    def relation_vectors(self, ids: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return dict(zip(("forward", "inverse"), rows.chunk(2, -1), strict=True))

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (_crossed(head, relation),)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return (_crossed(tail, relation.roll(self.dim // 2, -1)),)

    def relation_query(self, head: Tensor, tail: Tensor) -> Parts:
        return (head * tail.roll(self.dim // 2, -1) / 2,)


@Fused
def _crossed(entity: Tensor, relation: Tensor) -> Parts:
    (as_head, as_tail), (forward, inverse) = entity.chunk(2, -1), relation.chunk(2, -1)
    return 0.5 * as_tail * inverse, 0.5 * as_head * forward


class RESCAL(ScoringModel):
    """h M t, with a full matrix for each relation."""

    name, citation, family, features = "rescal", "Nickel et al. 2011", "tensor", features("MSAICO")
    metric = metrics.dot
    matrices = True
    prefers: ClassVar = {
        "dim": 128,
        "negatives": (512, 1024),
        "penalty": "dura",
        "penalty_weight": (0.02, 0.08),
        "lr": 0.1,
    }

    def relation_rows(self, count: int) -> Rows:
        return {"matrix": self.noise(count, self.dim, self.dim)}

    def query(self, head: Tensor, matrix: Matrices) -> Parts:
        return (head @ matrix,)

    def head_query(self, tail: Tensor, matrix: Matrices) -> Parts:
        return (tail @ matrix.T,)


class TuckER(ScoringModel):
    """h M t, where M mixes the slices of one shared core by r, with batch norm and dropout before and after.

    M itself has no dropout, since all the queries of a relation share it.
    """

    name, citation, family, features = "tucker", "Balazevic et al. 2019", "tensor", features("MSAICO")
    metric = metrics.dot
    matrices = True
    options: ClassVar = {"relation_dim": 64, "dropout": 0.2}
    prefers: ClassVar = {"dim": 128, "negatives": (512, 1024), "scale": 0.2, "penalty_weight": 0.025, "lr": (0.1, 0.2)}
    relation_dim: int
    dropout: float

    def setup(self, known: Known) -> None:
        self.core = nn.Parameter(torch.empty(self.relation_dim, self.dim, self.dim).uniform_(-0.1, 0.1))
        self.before, self.after = (nn.Sequential(BatchNorm(self.dim), nn.Dropout(self.dropout)) for _ in range(2))

    def relation_rows(self, count: int) -> Rows:
        return self.noise(count, self.relation_dim)

    def relation(self, ids: Tensor, rows: Tensor) -> Parts:
        return (torch.tensordot(rows, self.core, 1),)

    def relation_vectors(self, ids: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return {"x": rows}

    def query(self, head: Tensor, matrix: Matrices) -> Parts:
        return (self.after(self.before(head) @ matrix),)
