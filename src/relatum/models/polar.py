"""Polar coordinates: a modulus says how deep an entity lies in a hierarchy, and a phase where it lies on its level."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from relatum.algebra import complex_numbers
from relatum.features import features
from relatum.kernels.metric import Metric
from relatum.kernels.plan import Parts
from relatum.models import ball, metrics
from relatum.models.base import DistanceModel, Rows
from relatum.models.known import Known
from relatum.models.spaces import short_way


class PolarModel(DistanceModel):
    """The score is minus a distance between moduli and one between phases, each with a learned weight."""

    blocks = ("modulus", "phase")
    weights_at_start: ClassVar[tuple[float, float]]
    """The second is for the mean over the phases."""
    modulus_at_start = 0.0
    prefers: ClassVar = DistanceModel.prefers | {"margin": 6.0, "negatives": 128, "lr": (0.15, 0.2)}

    def setup(self, known: Known) -> None:
        self.log_weights = nn.Parameter(torch.tensor(self.weights_at_start).log())
        self._together = 0 if known.sizes.is_sparse else self.dim // 4

    def entity_rows(self, count: int) -> Tensor:
        """Phases that start together learn as fast as translations. Symmetry needs some that start all round."""
        half = self.dim // 2
        phases = complex_numbers.phases(count, half) * (torch.arange(half) >= self._together)
        return self.noise(count, self.dim) + torch.cat([torch.full((count, half), self.modulus_at_start), phases], 1)

    def weights(self, count: int) -> Parts:
        on_modulus, on_phases = self.log_weights.exp()
        return on_modulus.expand(count), (on_phases / (self.dim / 2)).expand(count)

    def entity_vectors(self, rows: Tensor) -> dict[str, Tensor]:
        modulus, phase = rows.chunk(2, -1)
        return {"modulus": modulus, "phase": (phase * complex_numbers.RADIANS).remainder(2 * math.pi)}


def _half_turn(phase: Tensor) -> Tensor:
    return complex_numbers.turn(phase / 2)


def _half_sines(query: Tensor, key: Tensor) -> Tensor:
    """sum(|sin((a - b) / 2)|) from the half turns of a and b, so that no pair needs trigonometry."""
    (cosine, sine), (key_cosine, key_sine) = query.chunk(2, -1), key.chunk(2, -1)
    return (sine * key_cosine - cosine * key_sine).abs().sum(-1)


@Metric
def _hake(query: Parts, key: Parts) -> Tensor:
    """The query holds the coefficients of a quadratic in the tail's modulus."""
    (constant, coefficients, turn, on_modulus, on_phase), (powers, key_turn) = query, key
    moduli = metrics.root(constant + (coefficients * powers).sum(-1))
    return -on_modulus * moduli - on_phase * _half_sines(turn, key_turn)


class HAKE(PolarModel):
    """-w1 ||h_m * (|r_m| + b) - t_m * (1 - b)||_2 - w2 mean(|sin((h_p + r_p - t_p) / 2)|), with b in [-|r_m|, 1]."""

    name, citation, family, features = "hake", "Zhang et al. 2020", "polar", features("SAICH")
    metric = _hake
    weights_at_start = (2.0, 15.0)
    modulus_at_start = 0.5

    def relation_rows(self, count: int) -> Rows:
        ones = torch.ones(count, self.dim // 2)
        return {"modulus": ones, "mixing": 0 * ones, "phase": complex_numbers.phases(count, self.dim // 2)}

    def relation(self, ids: Tensor, modulus: Tensor, mixing: Tensor, phase: Tensor) -> Parts:
        mixing = mixing.clamp(max=1).maximum(-modulus.abs())
        return modulus.abs() + mixing, 1 - mixing, phase

    def query(self, head: Tensor, on_head: Tensor, on_tail: Tensor, phase: Tensor) -> Parts:
        modulus, angle = head.chunk(2, -1)
        moved = modulus * on_head
        coefficients = torch.cat([-2 * moved * on_tail, on_tail.square()], -1)
        return moved.square().sum(-1), coefficients, _half_turn(angle + phase), *self.weights(len(head))

    def head_query(self, tail: Tensor, on_head: Tensor, on_tail: Tensor, phase: Tensor) -> Parts:
        return self.query(tail, on_tail, on_head, -phase)

    def key(self, entity: Tensor) -> Parts:
        modulus, angle = entity.chunk(2, -1)
        return torch.cat([modulus, modulus.square()], -1), _half_turn(angle)


@Metric
def _h2e(query: Parts, key: Parts) -> Tensor:
    (point, turn, on_modulus, on_phase), (key_point, key_turn) = query, key
    return -on_modulus * ball.between(point, key_point) - on_phase * _half_sines(turn, key_turn)


class H2E(PolarModel):
    """-w1 dist(exp(r_m * h_m), exp(t_m)) - w2 mean(|sin((h_p + r_p - t_p) / 2)|): HAKE with its moduli in the ball.

    A reconstruction from a thin source, whose printed formula has no relation in it. It has no neighbour attention.
    """

    name, citation, family, features = "h2e", "Wang et al. 2021", "polar", features("SAICH")
    metric = _h2e
    weights_at_start = (0.5, 15.0)

    def relation_rows(self, count: int) -> Rows:
        return {"stretch": torch.ones(count, self.dim // 2), "phase": complex_numbers.phases(count, self.dim // 2)}

    def query(self, head: Tensor, stretch: Tensor, phase: Tensor) -> Parts:
        modulus, angle = head.chunk(2, -1)
        return ball.to_ball(modulus * stretch), _half_turn(angle + phase), *self.weights(len(head))

    def key(self, entity: Tensor) -> Parts:
        modulus, angle = entity.chunk(2, -1)
        return ball.to_ball(modulus), _half_turn(angle)


@Metric
def _hbe(query: Parts, key: Parts) -> Tensor:
    (point, shift, turns, on_modulus, on_phase), (key_point, key_turns) = query, key
    radii, arcs = ball.to_shifted(point, key_point, shift), short_way(turns, key_turns).sum(-1)
    return -on_modulus * radii - on_phase * 2 * math.pi * arcs


def _turns(phase: Tensor) -> Tensor:
    """The share of a whole turn, in [0, 1]."""
    turns = phase * (complex_numbers.RADIANS / (2 * math.pi))
    return turns - turns.detach().floor()


class HBE(PolarModel):
    """-w1 dist(exp(D * log(h_m)), t_m (+) r) - w2 mean(|h_p + r_p - t_p|), with angles taken the short way round.

    A reading of a thin source: the survey's formula, repaired so that the tail enters the first term.
    """

    name, citation, family, features = "hbe", "Pan and Wang 2021", "polar", features("SAICH")
    metric = _hbe
    weights_at_start = (0.5, 8.0)

    def relation_rows(self, count: int) -> Rows:
        half = self.dim // 2
        return {
            "stretch": torch.ones(count, half),
            "shift": self.noise(count, half),
            "phase": complex_numbers.phases(count, half),
        }

    def relation(self, ids: Tensor, stretch: Tensor, shift: Tensor, phase: Tensor) -> Parts:
        return stretch, ball.to_ball(shift), phase

    def query(self, head: Tensor, stretch: Tensor, shift: Tensor, phase: Tensor) -> Parts:
        modulus, angle = head.chunk(2, -1)
        return ball.to_ball(modulus * stretch), shift, _turns(angle + phase), *self.weights(len(head))

    def key(self, entity: Tensor) -> Parts:
        modulus, angle = entity.chunk(2, -1)
        return ball.to_ball(modulus), _turns(angle)
