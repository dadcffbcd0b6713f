"""What follows a peer's graph encoder: DistMult as one matrix product, cross-entropy, and PyTorch's fused Adam."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.jobs import LEARNING_RATE, Job, Result
from benchmarks.peers import Ids, descend, read_ids
from benchmarks.steps import Learner, measure, tiny_facts

PATIENCE = 8.0
"""A peer whose first step takes so many seconds gets no other, unless it was compiling."""

Build = Callable[[Ids], nn.Module]
"""The module takes ascending ids, or None for all, and gives those entities' rows and two rows for each relation."""


def both_ways(ids: Ids) -> Tensor:
    """Rows of heads, relations and tails. An inverse's relation is the number of relations more."""
    return torch.cat([ids.train, ids.train.flip(1) + torch.tensor([0, ids.relations, 0])]).T.contiguous()


def time_encoder(job: Job, build: Build) -> Result:
    facts = tiny_facts()
    entities, relations, _ = (facts.amax(0) + 1).tolist()
    tiny = Ids(entities, relations, facts, facts, facts)
    patience = math.inf if dict(job.options).get("compiled") or job.device == "cuda" else PATIENCE
    return measure(job, partial(_learner, job, build), read_ids(job), tiny, patience)


def _learner(job: Job, build: Build, ids: Ids) -> Learner:
    encoder, examples = build(ids).to(job.device), both_ways(ids).to(job.device)
    optimizer = torch.optim.Adam(encoder.parameters(), LEARNING_RATE, fused=True)
    draw, batch = partial(torch.randint, device=job.device), job.sizes.batch

    def against_all(heads: Tensor, slots: Tensor, tails: Tensor) -> Tensor:
        rows, relations = encoder(None)
        return F.cross_entropy((rows[heads] * relations[slots]) @ rows.T, tails)

    def against_shared(heads: Tensor, slots: Tensor, tails: Tensor) -> Tensor:
        drawn = draw(ids.entities, (job.sizes.negatives,))
        needed, places = torch.cat([heads, tails, drawn]).unique(return_inverse=True)
        rows, relations = encoder(needed)
        head, tail, negatives = rows.index_select(0, places).split([batch, batch, len(drawn)])
        query = head * relations[slots]
        return F.softplus((query @ negatives.T).logsumexp(1) - (query * tail).sum(1)).mean()

    loss = against_shared if job.sizes.negatives else against_all
    return Learner(
        lambda: descend(optimizer, loss(*examples[:, draw(examples.shape[1], (batch,))])), encoder.parameters()
    )
