"""Models in which a relation moves the head towards the tail."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from relatum.algebra.constraints import TINY, clip
from relatum.features import features
from relatum.kernels.metric import Metric, pick
from relatum.kernels.pairwise import Pairwise
from relatum.kernels.plan import Parts
from relatum.models import metrics
from relatum.models.base import DistanceModel, ScoringModel
from relatum.models.known import Known, Sizes


class NormedModel(DistanceModel):
    """A distance in the L1 or the L2 norm."""

    options: ClassVar = {"norm": 1}
    norm: int

    @classmethod
    def defaults(cls, sizes: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        """The same distance takes larger coordinates in the L2 norm, and so a higher rate."""
        return super().defaults(sizes, given) | ({"lr": 0.4, "margin": 6.0} if given.get("norm") == 2 else {})

    def setup(self, known: Known) -> None:
        self.metric = metrics.NORMS[self.norm]


class TransE(NormedModel):
    """-||h + r - t||, in the L1 or the L2 norm."""

    name, citation, family, features = "transe", "Bordes et al. 2013", "translation", features("AIC")

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (head + relation,)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return (tail - relation,)

    def relation_query(self, head: Tensor, tail: Tensor) -> Parts:
        return (tail - head,)


class TransM(NormedModel):
    """-w ||h + r - t||, with a fixed w = 1 / log(tails for a head + heads for a tail).

    The weight relaxes the loss of a relation with many answers. It cannot change the order within one query.
    """

    name, citation, family, features = "transm", "Fan et al. 2014", "translation", features("AIC")
    weights: Tensor

    def setup(self, known: Known) -> None:
        distance = metrics.NORMS[self.norm].function
        self.metric = Metric(lambda query, key: query[1] * distance(query[:1], key))
        self.register_buffer("weights", 1 / (known.fact_counts[:, None] / known.slot_sizes).sum(1).log())

    def relation(self, ids: Tensor, shift: Tensor) -> Parts:
        return shift, self.weights[ids]

    def query(self, head: Tensor, shift: Tensor, weight: Tensor) -> Parts:
        return head + shift, weight

    def head_query(self, tail: Tensor, shift: Tensor, weight: Tensor) -> Parts:
        return tail - shift, weight


class TransF(ScoringModel):
    """<h + r, t> + <h, t - r>, with entities no longer than 1.

    A relation adds only a term that is the same for every head, so the model is weak where relations share entities.
    """

    name, citation, family, features = "transf", "Feng et al. 2016", "translation", features("MSAI")
    metric = metrics.offset_dot
    prefers: ClassVar = {"dim": 256, "scale": 8.0, "penalty": "none", "lr": 0.1}

    def entity(self, rows: Tensor) -> Tensor:
        return clip(rows)

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return 2 * head + relation, -(head * relation).sum(-1)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return self.query(tail, -relation)


class TransA(DistanceModel):
    """-e W e, where e = |h + r - t| element by element and W is a relation's symmetric, non-negative matrix.

    Steps on the vectors alternate with W's closed form: the mean of e e over corrupted facts less that over true ones,
    with negative entries set to zero, from up to 256 facts of the relation with their tails corrupted. It is scaled to
    a mean of 1, added to the identity and divided by the width.
    """

    name, citation, family, features = "transa", "Xiao et al. 2015", "translation", features("MAIC")
    prefers: ClassVar = DistanceModel.prefers | {"dim": 64, "negatives": 32, "lr": 0.3}
    checked = 100
    weights: Tensor

    def setup(self, known: Known) -> None:
        self.metric = Pairwise(self._distance)
        self.register_buffer("weights", self._scaled(torch.ones(known.relation_rows, self.dim, self.dim)))

    def _scaled(self, closed: Tensor) -> Tensor:
        mean = closed.mean((-1, -2), keepdim=True).clamp(min=TINY)
        return (closed / mean + torch.eye(self.dim, device=closed.device)) / self.dim

    def _distance(self, query: Parts, key: Parts) -> Tensor:
        (moved, ids), (tail,) = query, key
        error = (moved - tail).abs()
        return -(error @ pick(self.weights, ids[:, 0]) * error).sum(-1)

    def revise(self, number: int, known: Known, entities: Tensor, relations: Tensor) -> bool:
        if number % max(1, known.sizes.facts // 200_000):  # Drawing the sample reads all the facts.
            return False
        for row, facts in enumerate(known.sample(256)):
            moved = entities[facts[:, 0]] + relations[row]
            rivals = torch.randint(len(entities), (len(facts),))
            true, false = ((moved - entities[tails]).abs() for tails in (facts[:, 2], rivals))
            self.weights[row] = self._scaled((false.T @ false - true.T @ true).relu())
        return False

    def relation(self, ids: Tensor, shift: Tensor) -> Parts:
        return shift, ids

    def relation_vectors(self, ids: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return {"shift": rows, "weights": self.weights[ids].flatten(1)}

    def query(self, head: Tensor, shift: Tensor, ids: Tensor) -> Parts:
        return head + shift, ids

    def head_query(self, tail: Tensor, shift: Tensor, ids: Tensor) -> Parts:
        return tail - shift, ids
