"""Convolutions: over a head and a relation to give a query, or over a whole triple to give its score."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from relatum.algebra.layers import BatchNorm, Centred, Dropout, Filters
from relatum.features import features
from relatum.kernels.metric import Metric
from relatum.kernels.pairwise import Pairwise
from relatum.kernels.plan import Parts
from relatum.models import metrics
from relatum.models.base import DistanceModel, ScoringModel
from relatum.models.known import Known

SIGNS = [[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]]

STEADY = 30.0
"""The length of a row of a linear layer that starts as a product. Batch norm undoes it, so it only slows learning."""


class ImageModel(ScoringModel):
    """A network turns images of the head and the relation into a vector q. The score is <q, t> plus t's bias.

    q is centred, which is the same as keeping t's mean at zero. After a ReLU all its coordinates are positive, and
    Adagrad's first steps, which follow signs alone, would give every entity the same row.
    """

    metric = metrics.offset_dot
    biases = 1
    is_network = penalises_query = True
    prefers: ClassVar = {"dim": 128, "negatives": 1024, "lr": 0.2, "neighbours": (0, 2)}
    meeting: tuple[int, ...] = ()
    """Two taps of a filter, of which one always lies on the head and the other on the relation."""
    filters: int
    dropout: float
    rest: nn.Sequential

    def image_shape(self) -> tuple[int, int]:
        """As nearly square as two stacked vectors can be."""
        half = max(rows for rows in range(1, math.isqrt(max(1, self.dim // 2)) + 1) if self.dim % rows == 0)
        return 2 * half, self.dim // half

    def first_layers(self, channels: int) -> nn.Sequential:
        return nn.Sequential(BatchNorm(channels), Dropout(self.dropout))

    def maps(self, pairs: Tensor) -> Tensor:
        """From heads and relations side by side to (pairs, maps, ...). At the start this is linear."""
        raise NotImplementedError

    @torch.no_grad()
    def dense_layers(self, taps: Tensor) -> nn.Sequential:
        """From feature maps to the query. `taps` has a filter in each row."""
        _, maps, *pixels = self.eval().maps(torch.zeros(1, 2 * self.dim)).shape
        linear, normed = nn.Linear(maps * math.prod(pixels), self.dim), BatchNorm(self.dim)
        normed.weight.fill_(0.4)
        if self.meeting and self.filters >= len(SIGNS):
            linear.weight.copy_(self._product(taps.view(self.filters, -1)))
            normed.bias.fill_(0.6)  # So that the ReLU lets most of it through.
        self.train()
        on_maps = BatchNorm(maps), nn.ReLU(inplace=True), nn.Flatten()
        return nn.Sequential(*on_maps, linear, Dropout(self.dropout), normed, nn.ReLU(), Centred())

    def _product(self, taps: Tensor) -> Tensor:
        """Set four filters, and give the linear layer that makes q = |h + r| - |h - r| of them.

        That is much like h * r, which the network would otherwise spend most of a run on finding.
        """
        taps[: len(SIGNS)] = 0
        taps[: len(SIGNS), self.meeting] = torch.tensor(SIGNS)
        responses = self.maps(torch.eye(2 * self.dim)).flatten(2)
        of_head, of_relation = responses.unflatten(1, (-1, self.filters)).chunk(2)
        weight: Tensor = of_head * of_relation.sum(0)
        weight[:, :, len(SIGNS) :] = 0
        return weight.flatten(1).mul(STEADY / weight.flatten(1).norm(dim=1).mean())

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return (self.rest(self.maps(torch.cat([self.unbiased(head)[0], relation], 1))).float(),)

    def key(self, entity: Tensor) -> Parts:
        return self.unbiased(entity)


class ConvE(ImageModel):
    """Stacks h and r as an image; a 3 x 3 convolution and a linear layer give q. The score is <q, t> + b_t."""

    name, citation, family, features = "conve", "Dettmers et al. 2018", "neural", features("M")
    options: ClassVar = {"filters": 8, "dropout": 0.05}
    weight_rate = 0.3

    def setup(self, known: Known) -> None:
        self.padding = int(min(self.image_shape()) < 3)
        self.first, self.convolution = self.first_layers(1), Filters(self.filters, 3)
        self.rest = self.dense_layers(self.convolution.weight)

    def maps(self, pairs: Tensor) -> Tensor:
        images = self.first(pairs.view(len(pairs), 1, *self.image_shape())).squeeze(1)
        maps: Tensor = self.convolution(nn.functional.pad(images, [self.padding] * 4))
        return maps


class InteractE(ImageModel):
    """ConvE on shuffled h and r, laid out as a chessboard, with a 5 x 5 convolution that wraps around the edges.

    The published filters have sides of 9 or 11, for a larger board.
    """

    name, citation, family, features = "interacte", "Vashishth et al. 2020", "neural", features("M")
    options: ClassVar = {"filters": 4, "permutations": 1, "dropout": 0.0}
    size = 5
    """Of a filter's side."""
    permutations: int
    boards: Tensor

    def setup(self, known: Known) -> None:
        height, width = self.image_shape()
        is_black = (torch.arange(height)[:, None] + torch.arange(width)) % 2 == 0
        boards = torch.empty(self.permutations, height, width, dtype=torch.int64)
        for board in boards:
            board[is_black], board[~is_black] = torch.randperm(self.dim), self.dim + torch.randperm(self.dim)
        self.register_buffer("boards", boards)
        self.first = self.first_layers(self.permutations)
        self.convolution = Filters(self.filters, self.size)
        self.meeting = () if known.sizes.is_small else (12, 17)  # With time to spare, a random start ends up better.
        self.rest = self.dense_layers(self.convolution.weight)

    def maps(self, pairs: Tensor) -> Tensor:
        count, height, width = self.boards.shape
        images = self.first(pairs.index_select(1, self.boards.flatten()).view(len(pairs), count, height, width))
        for dim, side in ((2, height), (3, width)):
            around = torch.arange(side + self.size - 1, device=pairs.device) - self.size // 2
            images = images.index_select(dim, around % side)
        maps: Tensor = self.convolution(images.flatten(0, 1))
        return maps.view(len(pairs), count * self.filters, height, width)


class TripleFilterModel(DistanceModel):
    """Filters of width 3 run down the columns h, r and t: feature (f, i) is relu(a_f h_i + b_f r_i + c_f t_i + bias_f).

    The head's and the relation's shares travel in the query and the tail's in the key, so a kernel does the rest.
    Filters start near (1, 1, -1) and its negative, where the papers start from trained TransE vectors.
    """

    checked = 500
    filters: int

    def setup(self, known: Known) -> None:
        signs = 1 - 2 * (torch.arange(self.filters) % 2)
        taps = torch.tensor([1.0, 1.0, -1.0, 0.0])[:, None] * signs
        self.taps = nn.Parameter(taps + torch.randn(4, self.filters) * torch.tensor([0.2, 0.2, 0.2, 0.02])[:, None])

    def moved(self, head: Tensor, relation: Tensor) -> Tensor:
        on_head, on_relation, _, bias = self.taps[..., None].unbind()
        return (head[:, None] * on_head + relation[:, None] * on_relation + bias).flatten(1)

    def key(self, entity: Tensor) -> Parts:
        return ((entity[:, None] * self.taps[2, :, None]).flatten(1),)


def _weighted_features(moved: Tensor, weights: Tensor, key: Tensor) -> Tensor:
    return (weights * (moved + key).relu()).sum(-1)


class ConvKB(TripleFilterModel):
    """A weighted sum of the features relu(a h_i + b r_i + c t_i + bias), over the filters and the dimensions."""

    name, citation, family, features = "convkb", "Nguyen et al. 2018", "neural", features("M")
    metric = Metric(lambda query, key: _weighted_features(query[0], query[1], key[0]))
    options: ClassVar = {"filters": 4}
    prefers: ClassVar = DistanceModel.prefers | {"dim": 128, "negatives": 128}

    def setup(self, known: Known) -> None:
        super().setup(known)
        self.weights = nn.Parameter(torch.full((self.filters * self.dim,), -2 / self.filters))

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        return self.moved(head, relation), self.weights.expand(len(head), -1)


def _squashed_length(squared: Tensor) -> Tensor:
    return squared / (1 + squared)


@Metric
def _one_pass(query: Parts, key: Parts) -> Tensor:
    moved, *weights = query
    first, *rest = (_weighted_features(moved, each, key[0]).square() for each in weights)
    return _squashed_length(sum(rest, first))


class CapsE(TripleFilterModel):
    """ConvKB's features form a capsule for each dimension. The score is the length of the one capsule they route to.

    One round of routing, the published default, weighs all capsules alike and runs as a kernel. More run pair by pair.
    """

    name, citation, family, features = "capse", "Nguyen et al. 2019", "neural", features("M")
    options: ClassVar = {"filters": 4, "slices": 2, "routing": 1}
    prefers: ClassVar = DistanceModel.prefers | {"dim": 64, "negatives": 128, "loss": "softmax", "scale": 30.0}
    slices: int
    routing: int

    def setup(self, known: Known) -> None:
        super().setup(known)
        self.metric = _one_pass if self.routing == 1 else Pairwise(self._routed)
        weights = torch.randn(self.slices, self.filters, self.dim) * 0.3
        weights[0] = -2 / self.filters
        if self.filters > 2:  # One flat filter gives the capsule its length, and the other filters shorten it.
            self.taps.data[:, -1] = torch.tensor([0.0, 0.0, 0.0, 1.0])
            weights[0, -1], weights[1:, -1] = 0.5, 0.0
        self.weights = nn.Parameter(weights)

    def query(self, head: Tensor, relation: Tensor) -> Parts:
        weights = (self.weights.flatten(1) * (2 / self.dim)).unbind() if self.routing == 1 else ()
        return self.moved(head, relation), *(each.expand(len(head), -1) for each in weights)

    def _routed(self, query: Parts, key: Parts) -> Tensor:
        capsules = (query[0] + key[0]).relu().unflatten(-1, (self.filters, self.dim))
        votes = torch.einsum("...fi,ofi->...oi", capsules, self.weights * (2 / self.dim))
        agreement = torch.zeros_like(votes[..., :1, :])
        for _ in range(self.routing):
            total = (votes * agreement.softmax(-1) * self.dim).sum(-1, keepdim=True)
            squared = total.square().sum(-2, keepdim=True)
            agreement = agreement + (votes * total).sum(-2, keepdim=True) * metrics.root(squared) / (1 + squared)
        return _squashed_length(squared)[..., 0, 0]
