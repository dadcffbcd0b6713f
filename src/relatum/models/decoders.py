"""Scoring models that were made for a graph encoder. Each also works on a plain table."""

import math
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relatum.algebra.layers import Dense, Filters
from relatum.encoders.moving import MOTIONS
from relatum.errors import RelatumError
from relatum.features import features
from relatum.kernels.plan import Parts
from relatum.models import metrics
from relatum.models.base import DistanceModel, ScoringModel
from relatum.models.convolution import SIGNS, ImageModel
from relatum.models.known import Known

TAPS = 3
"""The length of a filter that runs along a vector."""


class InterleavedConvE(ImageModel):
    """ConvE on an image in which the coordinates of h and r alternate, as in CompGCN's code. The edge is padded."""

    family, features = "neural", features("M")
    options: ClassVar = {"filters": 4, "dropout": 0.0}
    meeting = (4, 5)

    def setup(self, known: Known) -> None:
        self.first, self.convolution = self.first_layers(1), Filters(self.filters, 3)
        self.rest = self.dense_layers(self.convolution.weight)

    def maps(self, pairs: Tensor) -> Tensor:
        images = self.first(torch.stack(pairs.chunk(2, 1), 2).view(len(pairs), 1, *self.image_shape()))
        maps: Tensor = self.convolution(F.pad(images.squeeze(1), [1] * 4))
        return maps


class ConvTransE(ImageModel):
    """Filters run along h and r as two channels, and a linear layer gives q. The score is <q, t> + b_t."""

    name, citation, family, features = "conv-transe", "Shang et al. 2019", "neural", features("M")
    options: ClassVar = {"filters": 4, "dropout": 0.0}
    meeting = (2, 3)

    def setup(self, known: Known) -> None:
        self.first = self.first_layers(2)
        self.taps = nn.Parameter(torch.randn(self.filters, 2 * TAPS) * (2 * TAPS) ** -0.5)
        self.rest = self.dense_layers(self.taps)

    def maps(self, pairs: Tensor, changes: Tensor | None = None) -> Tensor:
        """`changes` are added to the taps, for each pair apart."""
        padded = F.pad(self.first(pairs.view(len(pairs), 2, self.dim)), (TAPS // 2, TAPS // 2))
        windows = torch.cat([padded[..., at : at + self.dim] for at in range(TAPS)], 1)
        taps = self.taps.expand(len(pairs), -1, -1)
        return torch.bmm(taps if changes is None else taps + changes.view(taps.shape), windows)


class ConvD(ConvTransE):
    """Conv-TransE in which each relation has its own filters, which start alike."""

    def setup(self, known: Known) -> None:
        super().setup(known)
        self.changes = nn.Parameter(torch.zeros(known.relation_rows, self.taps.numel()))

    def relation(self, ids: Tensor, vector: Tensor) -> Parts:
        return vector, self.changes.index_select(0, ids)

    def query(self, head: Tensor, vector: Tensor, filters: Tensor) -> Parts:  # type: ignore[override]
        return (self.rest(self.maps(torch.cat([self.unbiased(head)[0], vector], 1), filters)).float(),)


class ConvAutoencoder(ConvTransE):
    """Conv-TransE whose feature maps are a code, from which a transposed convolution must rebuild h and r."""

    rebuilding = 0.1
    """The weight of the mean squared error."""

    def setup(self, known: Known) -> None:
        super().setup(known)
        self.rebuild = nn.Parameter(torch.zeros(2 * TAPS, self.filters))

    def side_loss(self, head: Tensor, relation: Tensor) -> Tensor:
        pairs = torch.cat([self.unbiased(head)[0], relation], 1)
        windows = torch.bmm(self.rebuild.expand(len(pairs), -1, -1), self.maps(pairs).relu()).float().chunk(TAPS, 1)
        first, *rest = (F.pad(each, (at - TAPS // 2, TAPS // 2 - at)) for at, each in enumerate(windows))
        return self.rebuilding * (sum(rest, first).flatten(1) - pairs.detach()).square().mean(1)


class ChannelAttention(ScoringModel):
    """The relation attends over the head's channels, whose weighted W [e; y] pass through a linear layer to give q.

    A channel's logit is W_1 e . W_2 y / sqrt(its width). The score is <q, t> + b_t.
    """

    metric = metrics.offset_dot
    biases = 1
    is_network = penalises_query = True
    prefers: ClassVar = ImageModel.prefers
    weight_rate = 0.02
    options: ClassVar = {"heads": 2}
    heads: int

    def setup(self, known: Known) -> None:
        if self.dim % self.heads:
            raise RelatumError(f"dim must be a multiple of {self.heads} for {self.name}, which has so many heads.")
        width = self.dim // self.heads
        self.of_head, self.of_relation, self.joint = (
            Dense(width, width),
            Dense(width, width),
            Dense(2 * width, 4 * width),
        )
        self.output = Dense(4 * self.dim, self.dim)
        # It starts as q = |e + y| - |e - y| in each channel, as an `ImageModel` does.
        signs, same = torch.tensor(SIGNS), torch.eye(width)
        self.joint.weight.data = torch.kron(signs.T.contiguous(), same)
        self.output.weight.data = torch.block_diag(*[torch.kron(signs.prod(1, keepdim=True), same)] * self.heads)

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
