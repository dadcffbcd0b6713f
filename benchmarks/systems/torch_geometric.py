"""PyTorch Geometric: its two R-GCN layers, and a CompGCN on its `MessagePassing`, since it ships none.

What makes it faster than its examples are:
- With shared negatives, only the edges into the entities of a batch pass messages, as a bipartite graph.
- CompGCN's edge weights are computed once, and the matrix of a direction is applied after the sum, not to each edge.
- The block form sums and then divides by the degree, so that `FastRGCNConv` builds no table of edges x relations.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch_geometric import nn as geometric
from torch_geometric.utils import degree, index_to_mask

from benchmarks.jobs import BASES, BLOCK, Job, Result
from benchmarks.peers import Ids
from benchmarks.systems.decoder import both_ways, time_encoder


def encoder_step(job: Job) -> Result:
    return time_encoder(job, partial(CompGCN if job.model == "compgcn" else RGCN, job))


class Encoder(nn.Module):
    def __init__(self, job: Job, ids: Ids, layer: nn.Module) -> None:
        super().__init__()
        self.layer, dim = layer, job.sizes.dim
        if dict(job.options).get("compiled"):
            layer.compile(dynamic=bool(job.sizes.negatives))
        self.entities = nn.Parameter(0.05 * torch.randn(ids.entities, dim))
        self.relations = nn.Parameter(0.05 * torch.randn(2 * ids.relations, dim))
        self.own = nn.Linear(dim, dim, bias=False)
        sources, slots, targets = both_ways(ids)
        self.edges, self.slots = nn.Buffer(torch.stack([sources, targets])), nn.Buffer(slots)

    def around(self, ids: Tensor | None) -> tuple[Tensor, Tensor, Tensor | slice]:
        """These entities' own rows, the edges into them with the targets numbered anew, and which edges those are."""
        if ids is None:
            return self.entities, self.edges, slice(None)
        is_wanted = index_to_mask(ids, len(self.entities))
        chosen = is_wanted[self.edges[1]].nonzero()[:, 0]
        sources, targets = self.edges.index_select(1, chosen)
        return self.entities.index_select(0, ids), torch.stack([sources, (is_wanted.cumsum(0) - 1)[targets]]), chosen


class RGCN(Encoder):
    def __init__(self, job: Job, ids: Ids) -> None:
        options, dim = dict(job.options), job.sizes.dim
        in_blocks = options["variant"] == "block"
        form = {"num_blocks": dim // BLOCK, "aggr": "add"} if in_blocks else {"num_bases": BASES, "aggr": "mean"}
        kind = getattr(geometric, options["layer"])
        super().__init__(job, ids, kind(dim, dim, 2 * ids.relations, root_weight=False, bias=False, **form))
        self.in_blocks = in_blocks

    def forward(self, ids: Tensor | None) -> tuple[Tensor, Tensor]:
        own, edges, chosen = self.around(ids)
        gathered = self.layer((self.entities, own), edges, self.slots[chosen])
        if self.in_blocks:
            gathered = gathered / degree(edges[1], len(own)).clamp(min=1)[:, None]
        return self.own(own) + gathered, self.relations


class Products(geometric.MessagePassing):
    def forward(self, x: Tensor, edge_index: Tensor, links: Tensor, slots: Tensor, norm: Tensor, count: int) -> Tensor:
        return self.propagate(edge_index, x=x, links=links, slots=slots, norm=norm, size=(len(x), count))

    def message(self, x_j: Tensor, links: Tensor, slots: Tensor, norm: Tensor) -> Tensor:
        return norm[:, None] * x_j * links.index_select(0, slots)


class CompGCN(Encoder):
    """Each target has a sum for its forward edges and one for its inverse edges."""

    def __init__(self, job: Job, ids: Ids) -> None:
        super().__init__(job, ids, Products())
        dim = job.sizes.dim
        self.directions, self.link_map = nn.Linear(2 * dim, dim, bias=False), nn.Linear(dim, dim, bias=False)
        self.loop, self.normed = nn.Parameter(torch.ones(dim)), nn.BatchNorm1d(dim)
        self.is_inverse = nn.Buffer(self.slots >= ids.relations)
        sent, received = (degree(end)[end] for end in 2 * self.edges + self.is_inverse)
        self.norm = nn.Buffer((sent * received).rsqrt())

    def forward(self, ids: Tensor | None) -> tuple[Tensor, Tensor]:
        own, (sources, targets), chosen = self.around(ids)
        edges = torch.stack([sources, 2 * targets + self.is_inverse[chosen]])
        sums = self.layer(self.entities, edges, self.relations, self.slots[chosen], self.norm[chosen], 2 * len(own))
        rows = self.directions(sums.view(len(own), -1)) + self.own(own * self.loop)
        return self.normed(rows).tanh(), self.link_map(self.relations)
