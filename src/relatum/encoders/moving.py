"""Encoders in which a relation moves a neighbour to where the entity itself should be."""

from collections.abc import Callable
from functools import cache
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from relatum.algebra import complex_numbers, quaternions
from relatum.encoders.layer import Layer
from relatum.encoders.neighbourhood import Neighbourhood, add
from relatum.kernels.messages import Read, pooled
from relatum.kernels.rowwise import Fused

STEP = 0.3
"""KE-GCN's alpha."""


class Motion(NamedTuple):
    """A way to move rows that keeps their distances."""

    blocks: tuple[str, ...]
    move: Fused
    valid: Callable[[Tensor], Tensor]
    """Makes a motion of any row."""
    between: Fused | None = None
    """`between(x, y)` is the conjugate of x times y."""

    def inverse(self, links: Tensor) -> Tensor:
        real = links.shape[1] // len(self.blocks) if self.between else 0
        return torch.cat([links[:, :real], -links[:, real:]], 1)


MOTIONS = {
    "transe": Motion(("x",), add, lambda rows: rows),
    "rotate": Motion(
        complex_numbers.BLOCKS, complex_numbers.times, complex_numbers.units, complex_numbers.conjugate_times
    ),
    "quate": Motion(quaternions.BLOCKS, quaternions.times, quaternions.units, quaternions.conjugate_times),
}


class MovingLayer(Layer):
    """An inverse edge undoes its relation's motion, so only the links of forward edges take part in messages."""

    def setup(self) -> None:
        self.motion = MOTIONS[self.design.variant or "transe"]
        self.require_multiple(len(self.motion.blocks), f"as {self.design.variant}")

    def forward_links(self, links: Tensor) -> Tensor:
        return self.motion.valid(links[: self.design.relations].float())

    def link_relu(self, links: Tensor) -> Tensor:
        """A rotation gets none: it could then turn by a right angle at most, or vanish."""
        return links if self.motion.between else self.relu(links)

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        """The mean of the neighbours' estimates."""
        forward = self.forward_links(links)
        return edges.pool(self.motion.move, edges.means(), rows, torch.cat([forward, self.motion.inverse(forward)]))


class VRGCN(MovingLayer):
    """relu(W (h_i + mean(h_j +- z_r))), plus for a head j and minus for a tail; and z' = W z, by the same matrix."""

    name = "vr-gcn"

    def setup(self) -> None:
        super().setup()
        self.link_map = self.dense(own=1)

    def update(self, own: Tensor, gathered: Tensor) -> Tensor:
        return self.relu(self.link_map(own + self.drop(gathered)))


class TransGCN(MovingLayer):
    """relu(W_0 (h_i + the mean of the neighbours, each rotated or translated by its relation)); z' = relu(W_1 z)."""

    name, variants = "transgcn", ("rotate", "transe")

    def setup(self) -> None:
        super().setup()
        self.weight = self.dense(own=1)

    def update(self, own: Tensor, gathered: Tensor) -> Tensor:
        return self.relu(self.weight(own + self.drop(gathered)))

    def relate(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        return self.link_relu(self.link_map(links))


@cache
def _pull(motion: Motion) -> Fused:
    """Half the gradient of -|move(h, z) - t|^2 with respect to z."""
    between, components = motion.between, len(motion.blocks)
    if between is None:
        return Fused(lambda h, z, t: (t - h - z,))

    def pull(h: Tensor, z: Tensor, t: Tensor) -> tuple[Tensor, ...]:
        first, *rest = (each.square() for each in h.chunk(components, -1))
        pairs = zip(between.function(h, t), z.chunk(components, -1), strict=True)
        return tuple(aim - sum(rest, first) * now for aim, now in pairs)

    return Fused(pull)


class KEGCN(MovingLayer):
    """Entities and relations take a step up the mean gradient of -|g(h, z) - t|^2 over their facts, and then a relu.

    g translates, or rotates by complex numbers or quaternions. A layer has no weights. In training, a relation's mean
    is over those of its facts that the step visits.
    """

    name, variants = "ke-gcn", ("rotate", "transe", "quate")
    options: ClassVar = {"layers": 1}

    def setup(self) -> None:
        super().setup()
        del self.link_map

    def gather(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        is_joined = edges.target.sums(edges.counts).ne(0)[:, None]
        return super().gather(rows, links, edges) - edges.own(rows) * is_joined

    def update(self, own: Tensor, gathered: Tensor) -> Tensor:
        return self.relu(own + 2 * STEP * gathered)

    def relate(self, rows: Tensor, links: Tensor, edges: Neighbourhood) -> Tensor:
        """The links of inverse edges are for a model's head queries, and step along the facts reversed."""
        valid = self.motion.valid(links.float())
        reads = Read(rows, edges.source), Read(valid, edges.slot), Read(edges.own(rows), edges.target)
        return self.link_relu(
            valid + 2 * STEP * pooled(_pull(self.motion), edges.means(edges.slot), edges.slot, *reads)
        )
