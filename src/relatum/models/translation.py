"""Models in which a relation moves the head towards the tail."""

from typing import Any, ClassVar

from torch import Tensor

from relatum.kernels.plan import Parts
from relatum.models import metrics
from relatum.models.base import ScoringModel, Sizes


class TransE(ScoringModel):
    """-||h + r - t||, in the L1 or the L2 norm."""

    name = "transe"
    citation = "Bordes et al. 2013"
    options: ClassVar = {"norm": 1}
    spread = 0.02

    def __init__(self, dim: int, norm: int) -> None:
        super().__init__(dim)
        self.metric = metrics.manhattan if norm == 1 else metrics.euclidean

    @classmethod
    def defaults(cls, sizes: Sizes) -> dict[str, Any]:
        return {"dim": 256, "penalty": "none", "relation_weight": 0, "negatives": 256, "margin": 9}

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (head + relation,)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return (tail - relation,)

    def relation_query(self, head: Tensor, tail: Tensor) -> Parts:
        return (tail - head,)
