"""Scoring models that were made for a graph encoder. Each also works on a plain table."""

import math
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relatum.algebra.layers import Dense
from relatum.encoders.moving import MOTIONS
from relatum.errors import RelatumError
from relatum.features import features
from relatum.kernels.plan import Parts
from relatum.models import metrics
from relatum.models.base import DistanceModel, ScoringModel
from relatum.models.convolution import ImageModel
from relatum.models.known import Known

TAPS = 3
"""The length of a filter that runs along a vector."""


class ConvTransE(ImageModel):
    """Filters run along h and r as two channels, and a linear layer gives q. The score is <q, t> + b_t."""

    name, citation, family, features = "conv-transe", "Shang et al. 2019", "neural", features("M")
    options: ClassVar = {"filters": 8, "dropout": 0.1}

    def setup(self, known: Known) -> None:
        self.first = self.first_layers(2)
        self.taps = nn.Parameter(torch.randn(self.banks(known), self.filters * 2 * TAPS) * (2 * TAPS) ** -0.5)
        self.rest = self.dense_layers(self.filters, self.dim)

    def banks(self, known: Known) -> int:
        return 1

    def maps(self, head: Tensor, relation: Tensor, taps: Tensor) -> Tensor:
        """With one row of taps for all queries, or one for each."""
        padded = F.pad(self.first(torch.stack([self.unbiased(head)[0], relation], 1)), (TAPS // 2, TAPS // 2))
        windows = torch.cat([padded[..., at : at + self.dim] for at in range(TAPS)], 1)
        return torch.bmm(taps.view(-1, self.filters, 2 * TAPS).expand(len(head), -1, -1), windows)

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (self.rest(self.maps(head, relation, self.taps)).float(),)


class ConvD(ConvTransE):
    """Conv-TransE in which each relation has its own filters."""

    def banks(self, known: Known) -> int:
        return known.relation_rows

    def relation(self, ids: Tensor, vector: Tensor) -> Parts:
        return vector, self.taps.index_select(0, ids)

    def query(self, head: Tensor, vector: Tensor, taps: Tensor) -> Parts:  # type: ignore[override]
        return (self.rest(self.maps(head, vector, taps)).float(),)


class ConvAutoencoder(ConvTransE):
    """Conv-TransE whose feature maps are a code, from which a transposed convolution must rebuild h and r."""

    rebuilding = 0.1
    """The weight of the mean squared error."""

    def setup(self, known: Known) -> None:
        super().setup(known)
        self.rebuild = nn.ConvTranspose1d(self.filters, 2, TAPS, padding=TAPS // 2)

    def side_loss(self, head: Tensor, relation: Tensor) -> Tensor:
        given = torch.stack([self.unbiased(head)[0], relation], 1).detach()
        errors: Tensor = self.rebuild(self.maps(head, relation, self.taps).relu()).float() - given
        return self.rebuilding * errors.square().mean((1, 2))


class ChannelAttention(ScoringModel):
    """The relation attends over the head's channels, whose weighted W [e; y] pass through a linear layer to give q.

    A channel's logit is W_1 e . W_2 y / sqrt(its width). The score is <q, t> + b_t.
    """

    metric = metrics.offset_dot
    biases = 1
    is_network = True
    options: ClassVar = {"heads": 2}
    heads: int

    def setup(self, known: Known) -> None:
        if self.dim % self.heads:
            raise RelatumError(f"dim must be a multiple of heads. Try {self.dim + -self.dim % self.heads}.")
        width = self.dim // self.heads
        self.of_head, self.of_relation, self.joint = (
            Dense(width, width),
            Dense(width, width),
            Dense(2 * width, 4 * width),
        )
        self.output = Dense(4 * self.dim, self.dim)

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        e, y = (each.unflatten(1, (self.heads, -1)) for each in (self.unbiased(head)[0], relation))
        weights = ((self.of_head(e) * self.of_relation(y)).sum(2, keepdim=True) / math.sqrt(e.shape[2])).softmax(1)
        return (self.output((weights * self.joint(torch.cat([e, y], 2)).relu()).flatten(1)).float(),)

    def key(self, entity: Tensor) -> Parts:
        return self.unbiased(entity)


class MotionModel(DistanceModel):
    """Minus the distance from t to h moved by r, which is a plain vector that an encoder can give.

    `transe` is TransE in the L1 norm, `rotate` is RotatE, and `quate` rotates by quaternions, with the L2 norm.
    """

    variant: str

    def setup(self, known: Known) -> None:
        self.motion = MOTIONS[self.variant]
        self.metric = {"transe": metrics.manhattan, "rotate": metrics.moduli, "quate": metrics.euclidean}[self.variant]
        vars(self)["blocks"] = self.motion.blocks
        self.require_whole_blocks()

    def relation(self, ids: Tensor, vector: Tensor) -> Parts:
        return (self.motion.valid(vector),)

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (self.motion.move(head, relation),)

    def head_query(self, tail: Tensor, relation: Tensor) -> Parts:
        return (self.motion.move(tail, self.motion.inverse(relation)),)
