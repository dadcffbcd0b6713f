"""Encoders that weigh or compose a neighbour by its relation, with weights that no entity's state decides."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.fft import irfft, rfft

from relatum.algebra import complex_numbers
from relatum.encoders.layer import Layer
from relatum.encoders.neighbourhood import Neighbourhood, add, copy, multiply

OWN_SHARE = 0.5
"""HRAN's beta."""


def _spectrum(rows: Tensor) -> Tensor:
    waves = rfft(rows.float())
    return torch.cat([waves.real, -waves.imag], 1)


class CompGCN(Layer):
    """tanh(BN(sum(W_dir phi(h_j, z_r) / sqrt(d_i d_j)) + W_0 phi(h_i, z_0))), and z' = W z.

    phi is h * z, h - z, or the circular correlation of h and z. The degrees are those of the edge's direction.
    """

    name, variants = "compgcn", ("mult", "sub", "corr")

    def setup(self) -> None:
        self.directions, self.own, self.normed = self.dense(2), self.dense(own=1), self.norm()
        neutral = {"mult": torch.ones(self.dim), "sub": torch.zeros(self.dim), "corr": torch.eye(self.dim)[0]}
        self.loop = nn.Parameter(neutral[self.design.variant].clone()[None])

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        if self.design.variant == "mult":
            return edges.pool_kinds(multiply, edges.balanced(), rows, links)
        if self.design.variant == "sub":
            return edges.pool_kinds(add, edges.balanced(), rows, -links)
        sums = edges.pool_kinds(complex_numbers.times_conjugate, edges.balanced(), _spectrum(rows), _spectrum(links))
        gathered: Tensor = irfft(torch.complex(*sums.unflatten(1, (2, 2, -1)).unbind(2)), self.dim).flatten(1)
        return gathered

    def update(self, own: Tensor, gathered: Tensor) -> Tensor:
        if self.design.variant == "corr":
            looped = irfft(rfft(own.float()).conj() * rfft(self.loop), self.dim)
        else:
            looped = own * self.loop if self.design.variant == "mult" else own - self.loop
        return torch.tanh(self.normed(self.drop(self.directions(gathered)) + self.own(looped)))


class WGCN(Layer):
    """tanh(BN(W (a_0 h_i + sum(a_r h_j)))), with one learned number for each relation, the same in both directions."""

    name, has_links = "wgcn", False

    def setup(self) -> None:
        self.strengths, self.loop = self.vectors(self.design.relations, spread=0.01), nn.Parameter(torch.ones(1))
        self.weight, self.normed = self.dense(own=1), self.norm()

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        return edges.pool(copy, edges.counts * edges.slot.spread(self.strengths.repeat(2)), rows)

    def update(self, own: Tensor, gathered: Tensor) -> Tensor:
        rows: Tensor = self.drop(self.normed(self.weight(self.loop * own + gathered)).tanh())
        return rows


class HRAN(Layer):
    """relu(W (h_i + sum over relations of sigmoid(MLP(z_r)) mean(h_j)) / 2), and z' = relu(W z)."""

    name, has_attention = "hran", True

    def setup(self) -> None:
        self.gate = nn.Sequential(self.dense(), nn.ReLU(), last := nn.Linear(self.dim, 1))
        last.bias.data.fill_(-2)
        self.weight = self.dense(own=1 / OWN_SHARE)

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        gates = edges.slot.spread(self.gate(links)[:, 0].float().sigmoid())
        return edges.pool(copy, edges.attended(gates * edges.relation_means()), rows)

    def update(self, own: Tensor, gathered: Tensor) -> Tensor:
        return self.relu(self.weight(self.drop(OWN_SHARE * own + (1 - OWN_SHARE) * gathered)))

    def relate(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        return self.relu(self.link_map(links))


class Bidirectional(Layer):
    """tanh(W [mean(h_j * z_r) of the incoming facts; the same of the outgoing ones] + W_0 h_i), and z' = W z.

    An interpretation of Hu et al., known only in outline. The matrix of each direction is part of W.
    """

    name: ClassVar = "hu-cae"

    def setup(self) -> None:
        self.directions, self.own = self.dense(2), self.dense(own=1)

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        return edges.pool_kinds(multiply, edges.kind_means(), rows, links)

    def update(self, own: Tensor, gathered: Tensor) -> Tensor:
        return torch.tanh(self.drop(self.directions(gathered)) + self.own(own))
