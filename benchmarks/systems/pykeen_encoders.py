"""PyKEEN's CompGCN and R-GCN representations. They always encode the whole graph.

Its own decoder and training loop are left out: its DistMult holds a tensor of queries x candidates x width, where the
shared decoder takes one matrix product. Its R-GCN takes the mean within each relation in both forms.
"""

from functools import partial

import torch
from pykeen.nn.message_passing import RGCNRepresentation
from pykeen.nn.representation import CombinedCompGCNRepresentations
from pykeen.triples import CoreTriplesFactory
from torch import Tensor, nn

from benchmarks.jobs import BASES, BLOCK, Job, Result
from benchmarks.peers import Ids
from benchmarks.systems.decoder import time_encoder


def encoder_step(job: Job) -> Result:
    return time_encoder(job, partial(CompGCN if job.model == "compgcn" else RGCN, job))


class CompGCN(nn.Module):
    def __init__(self, job: Job, ids: Ids) -> None:
        super().__init__()
        self.encoder = CombinedCompGCNRepresentations(
            triples_factory=CoreTriplesFactory(ids.train, ids.entities, ids.relations, create_inverse_triples=True),
            entity_representations_kwargs={"shape": job.sizes.dim},
            relation_representations_kwargs={"shape": job.sizes.dim},
            layer_kwargs={"composition": "multiplication", "activation": nn.Tanh},
        )
        if len(self.encoder.edge_type) != len(ids.train):  # Its layer adds the inverses.
            raise RuntimeError(f"it has {len(self.encoder.edge_type)} edges for {len(ids.train)} facts")

    def forward(self, ids: Tensor | None) -> tuple[Tensor, Tensor]:
        self.encoder.post_parameter_update()  # Drops the rows of the last step.
        rows, relations = self.encoder()
        return rows if ids is None else rows.index_select(0, ids), relations


class RGCN(nn.Module):
    def __init__(self, job: Job, ids: Ids) -> None:
        super().__init__()
        dim, in_blocks = job.sizes.dim, dict(job.options)["variant"] == "block"
        self.encoder = RGCNRepresentation(
            CoreTriplesFactory(ids.train, ids.entities, ids.relations),
            entity_representations_kwargs={"shape": dim},
            num_layers=1,
            use_bias=False,
            edge_dropout=0.0,
            self_loop_dropout=0.0,
            decomposition="block" if in_blocks else "bases",
            decomposition_kwargs={"num_blocks": dim // BLOCK} if in_blocks else {"num_bases": BASES},
            cache=False,
        )
        self.relations = nn.Parameter(0.05 * torch.randn(2 * ids.relations, dim))

    def forward(self, ids: Tensor | None) -> tuple[Tensor, Tensor]:
        return self.encoder(ids), self.relations
