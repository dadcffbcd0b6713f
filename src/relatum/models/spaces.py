"""Translation in special spaces: among Gaussians, onto a manifold, and around a torus."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from relatum.algebra.constraints import clip
from relatum.features import features
from relatum.kernels.metric import Metric
from relatum.kernels.plan import Parts
from relatum.models import metrics
from relatum.models.base import DistanceModel, Rows, SquaredModel
from relatum.models.known import Known, Sizes

LEAST_VARIANCE, MOST_VARIANCE = 0.05, 5.0


@Metric
def _divergence(query: Parts, key: Parts) -> Tensor:
    (mean, variance, precision), (key_mean, key_variance) = query, key
    both = variance + key_variance
    joint = ((both + (mean - key_mean).square()) * precision - both.log()).sum(-1)
    return -0.5 * (joint - (precision.log() + 1).sum(-1))


@Metric
def _likelihood(query: Parts, key: Parts) -> Tensor:
    (mean, variance), (key_mean, key_variance) = query, key
    every = variance + key_variance
    return -0.5 * ((mean - key_mean).square() / every + (2 * math.pi * every).log()).sum(-1)


class KG2E(DistanceModel):
    """Compares the Gaussian of h - t with the relation's: by KL divergence (`kl`) or expected likelihood (`el`).

    Means are no longer than 1, and variances lie between 0.05 and 5.
    """

    name, citation, family, features = "kg2e", "He et al. 2015", "special space", features("MAI")
    variants = ("kl", "el")
    blocks = ("mean", "variance")
    prefers: ClassVar = DistanceModel.prefers | {"dim": 128, "loss": "softmax", "scale": 2.0}
    variant: str

    def setup(self, known: Known) -> None:
        self.metric = _divergence if self.variant == "kl" else _likelihood

    def entity(self, rows: Tensor) -> Tensor:
        return self._gaussians(rows, -5.0)

    def relation(self, ids: Tensor, rows: Tensor) -> Parts:
        return (self._gaussians(rows, -4.0),)

    def _gaussians(self, rows: Tensor, start: float) -> Tensor:
        mean, logit = rows.chunk(2, -1)
        return torch.cat(
            [clip(mean), LEAST_VARIANCE + (MOST_VARIANCE - LEAST_VARIANCE) * (logit + start).sigmoid()], -1
        )

    def query(self, head: Tensor, relation: Tensor, sign: int = -1) -> Parts:
        (mean, variance), (shift, width) = head.chunk(2, -1), relation.chunk(2, -1)
        moved = mean.add(shift, alpha=sign)
        return (moved, variance, 1 / width) if self.variant == "kl" else (moved, variance + width)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return self.query(tail, relation, sign=1)

    def key(self, entity: Tensor) -> Parts:
        return entity.chunk(2, -1)


@Metric
def _off_sphere(query: Parts, key: Parts) -> Tensor:
    (centre, squared_radius), (tail,) = query, key
    return -(metrics.squared_gap(centre, tail) - squared_radius).abs()


@Metric
def _off_plane(query: Parts, key: Parts) -> Tensor:
    (normal, level), (tail,) = query, key
    return -((normal * tail).sum(-1) - level).abs()


class ManifoldE(SquaredModel):
    """-|F - D^2|, where F is ||h + r - t||^2 (`sphere`) or <h + r, t + r2> (`hyperplane`).

    The paper squares this, which ranks alike; the authors' code does not.
    """

    name, citation, family, features = "manifolde", "Xiao et al. 2016", "special space", features("MSAI")
    variants = ("sphere", "hyperplane")
    variant: str

    def setup(self, known: Known) -> None:
        self.metric = _off_sphere if self.variant == "sphere" else _off_plane
        self._radius = 2.0 if known.sizes.is_small else 0.5  # A wide sphere tells more apart, but is slow to fit.

    def relation_rows(self, count: int) -> Rows:
        rows = {"shift": self.noise(count, self.dim), "radius": torch.full((count,), self._radius)}
        if self.variant == "sphere":
            return rows
        return rows | {"radius": torch.full((count,), 4.0), "tail_shift": self.noise(count, self.dim)}

    def query(self, head: Tensor, shift: Tensor, radius: Tensor, tail_shift: Tensor | None = None) -> Parts:
        moved = head + shift
        return moved, radius.square() - (0 if tail_shift is None else (moved * tail_shift).sum(-1))

    def head_query(self, tail: Tensor, shift: Tensor, radius: Tensor, tail_shift: Tensor | None = None) -> Parts:
        return self.query(tail, -shift, radius) if tail_shift is None else self.query(tail, tail_shift, radius, shift)


def short_way(q: Tensor, k: Tensor) -> Tensor:
    """The distance around a circle of length 1, between points in [0, 1]."""
    return 0.5 - (0.5 - (q - k).abs()).abs()


_AROUND = {
    "l1": Metric(lambda query, key: -2 * short_way(query[0], key[0]).sum(-1)),
    "l2": Metric(lambda query, key: -4 * short_way(query[0], key[0]).square().sum(-1)),
    "el2": Metric(lambda query, key: -0.25 * metrics.squared_gap(query[0], key[0])),
}


class TorusE(DistanceModel):
    """TransE modulo 1. With m the short way round: -2 sum(m) (`l1`), -4 sum(m^2) (`l2`), or by chords (`el2`)."""

    name, citation, family, features = "toruse", "Ebisu and Ichise 2018", "special space", features("SAIC")
    variants = ("l1", "l2", "el2")
    prefers: ClassVar = DistanceModel.prefers | {"lr": 0.25}
    variant: str

    @classmethod
    def defaults(cls, sizes: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        """Distances on a torus are bounded, so the scale must bring a random pair past the margin at any width."""
        return super().defaults(sizes, given) | {"scale": 25.6 / given.get("dim", 256)}

    def setup(self, known: Known) -> None:
        self.metric = _AROUND[self.variant]

    def entity_rows(self, count: int) -> Tensor:
        return torch.rand(count, self.dim)

    def relation_rows(self, count: int) -> Rows:
        return torch.rand(count, self.dim)

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return self.key(head + relation)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return self.key(tail - relation)

    def key(self, entity: Tensor) -> Parts:
        if self.variant != "el2":
            return (entity - entity.detach().floor(),)
        angle = 2 * math.pi * entity
        return (torch.cat([angle.cos(), angle.sin()], -1),)
