"""Encoders of graph autoencoders. The variational ones give each entity a distribution, and training samples it."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from relatum.algebra.layers import Dense
from relatum.encoders.basic import GCN
from relatum.encoders.matrices import RGCN
from relatum.encoders.neighbourhood import Neighbourhood, copy
from relatum.encoders.network import Network, Pass
from relatum.encoders.table import Encoded
from relatum.encoders.wiring import FORWARD, LOOP, Web, Wiring, with_loops

FAINT = 0.01
"""The share of their usual size at which the weights of a correction start."""

LOG_SPREADS = -8.0, 2.0
"""The bounds of the logarithm of a standard deviation."""


class Gaussian(Network):
    """The last layer gives the mean, and a linear map of that the log of the standard deviation. The prior is N(0, I).

    An entity starts near the prior. Outside training it is its mean.
    """

    def setup(self) -> None:
        self.log_spread = nn.Linear(self.design.dim, self.design.dim)
        self.log_spread.weight.data *= FAINT
        self.log_spread.bias.data.zero_()

    def finish(self, now: Pass, encoded: Encoded) -> Encoded:
        mean = encoded.entities.float()
        if not self.training:
            return encoded._replace(entities=self.centre(mean))
        log_spread = self.log_spread(mean).float().clamp(*LOG_SPREADS)
        rows, divergence = self.sample(mean, log_spread, torch.randn_like(mean))
        return encoded._replace(entities=rows, loss=self.kl_weight * divergence.mean())

    @property
    def kl_weight(self) -> float:
        """The paper's 1 / entities, of a loss in which an edge and its negatives count a half each."""
        return 2 / self.web.entities

    def centre(self, mean: Tensor) -> Tensor:
        """The sample that no noise gives."""
        return mean

    def sample(self, mean: Tensor, log_spread: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """For each entity, a row and its distribution's KL divergence from the prior."""
        spread = log_spread.exp()
        return mean + spread * noise, ((mean.square() + spread.square() - 1) / 2 - log_spread).sum(1)


class FlowStep(nn.Module):
    """x * exp(s(x)) + m(x), where coordinate i of s and m reads only those before i, or only those after it."""

    before: Tensor

    def __init__(self, dim: int, backwards: bool) -> None:
        super().__init__()
        self.hidden, self.output = Dense(dim, dim), Dense(dim, 2 * dim)
        self.output.weight.data *= FAINT
        before = torch.ones(dim, dim).triu(1)
        self.register_buffer("before", before.T if backwards else before, persistent=False)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Also gives each row's log-determinant. The Jacobian is triangular, so that is the sum of s."""
        hidden = (rows @ (self.hidden.weight * (1 - self.before.T))).relu()
        shift, stretch = (hidden @ (self.output.weight * self.before.repeat(1, 2))).float().chunk(2, 1)
        stretch = stretch.tanh()
        return rows * stretch.exp() + shift, stretch.sum(1)


class Mixture(nn.Module):
    """Equally likely Gaussians with learned means and diagonal covariances."""

    def __init__(self, count: int, dim: int, spread: float) -> None:
        super().__init__()
        self.means = nn.Parameter(spread * torch.randn(count, dim))
        self.log_spreads = nn.Parameter(torch.full((count, dim), math.log(4 * spread)))

    def forward(self, rows: Tensor) -> Tensor:
        """The log-density of each row, without the term in log(2 pi). Products do the work, in float32."""
        log_spreads = self.log_spreads.clamp(*LOG_SPREADS)
        precisions = (-2 * log_spreads).exp()
        with torch.autocast(rows.device.type, enabled=False):
            crossed = rows @ (self.means * precisions).T - rows.square() @ precisions.T / 2
        constants = (self.means.square() * precisions / 2 + log_spreads).sum(1)
        return (crossed - constants).logsumexp(1) - math.log(len(self.means))


class Flowing(Gaussian):
    """The sample passes through an inverse autoregressive flow, and the prior is a mixture.

    The divergence has no closed form, so it is estimated at the one sample.
    """

    components = 10

    def setup(self) -> None:
        super().setup()
        self.log_spread.bias.data.fill_(math.log(self.design.spread))
        self.flow = nn.ModuleList(FlowStep(self.design.dim, step % 2 == 1) for step in range(self.design.flows))
        self.prior = Mixture(self.components, self.design.dim, self.design.spread)

    @property
    def kl_weight(self) -> float:
        return 1e-3

    def flowed(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The rows after all steps, and the log-determinants."""
        total = rows.new_zeros(len(rows))
        for step in self.flow:
            rows, log_determinant = step(rows)
            total = total + log_determinant
        return rows, total

    def centre(self, mean: Tensor) -> Tensor:
        return self.flowed(mean)[0]

    def sample(self, mean: Tensor, log_spread: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        rows, log_determinant = self.flowed(mean + log_spread.exp() * noise)
        return rows, -(noise.square() / 2 + log_spread).sum(1) - log_determinant - self.prior(rows)


def from_tails(web: Web) -> Wiring:
    """An edge back from the tail of each fact to its head, and one loop for each entity, even if a fact gives one."""
    every: Wiring = web.made(with_loops)
    kept = (every.kind == LOOP) | ((every.kind != FORWARD) & (every.source.index != every.target.index))
    return Wiring.of(every.columns()[:, kept], web.entities, every.slot.count, every.kinds)


class DirectedGCN(GCN):
    """relu(W mean(h_j)), over an entity and those that it points to: a GCN on D_out^-1 (A + I)."""

    name, wiring = "gravity-gae", staticmethod(from_tails)
    options: ClassVar = {"layers": 2, "dropout": 0.0}

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        return edges.pool(copy, edges.means(), rows)


class VariationalGCN(DirectedGCN):
    """The directed GCN gives a Gaussian for each entity."""

    name, network = "gravity-vae", Gaussian


class VariationalRGCN(RGCN):
    """R-GCN gives a Gaussian for each entity, which a flow reshapes."""

    name, network = "gcn-vae", Flowing
    options: ClassVar = {**RGCN.options, "flows": 3}
