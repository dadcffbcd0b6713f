"""TorchKGE, through its models, its uniform sampler and its evaluator.

Where its work differs:
- It has no RotatE, no training against all entities, and no self-adversarial loss; the logistic loss is the nearest.
- A query is a triple, and each negative replaces its head or its tail at random.
- Its TransE normalises the entities that it gathers in training.
- Its evaluator also finds unfiltered ranks, and gives a tie the worst rank. It is run here without autograd.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torchkge.data_structures import KnowledgeGraph
from torchkge.evaluation import LinkPredictionEvaluator
from torchkge.models import ComplExModel, TransEModel
from torchkge.sampling import UniformNegativeSampler
from torchkge.utils import LogisticLoss

from benchmarks.jobs import LEARNING_RATE, Job, Result
from benchmarks.peers import read_exam, read_ids, time_ranking, time_training

LACKING = Result(status="not offered")


def train_own(job: Job) -> Result:
    if job.model == "rotate":
        return LACKING
    ids = read_ids(job)
    model, logistic = _model(job, ids.entities, ids.relations), LogisticLoss()
    graph = KnowledgeGraph(kg=_columns(ids.train), **_lookups(ids.entities, ids.relations, ids.train[:0]))
    sampler = UniformNegativeSampler(graph, n_neg=job.sizes.negatives)

    def loss(batch: Tensor) -> Tensor:
        head, relation, tail = batch.T
        value: Tensor = logistic(*model(head, tail, relation, *sampler.corrupt_batch(head, tail, relation)))
        return value

    return time_training(job, ids.train, torch.optim.Adam(model.parameters(), LEARNING_RATE), loss, "logistic loss")


def train_all(job: Job) -> Result:
    return LACKING


def evaluate(job: Job) -> Result:
    if job.model == "rotate":
        return LACKING
    exam = read_exam(job)
    model = _model(job, len(exam.entities), len(exam.relations))
    blocks = 2 if job.model == "complex" else 1
    tables = (*exam.entities.chunk(blocks, -1), *exam.relations.chunk(blocks, -1))
    for weight, rows in zip(model.parameters(), tables, strict=True):
        weight.data.copy_(rows)
    lookups = _lookups(len(exam.entities), len(exam.relations), exam.known)

    def mrr(triples: Tensor, batch: int) -> float:
        evaluator = LinkPredictionEvaluator(model, KnowledgeGraph(kg=_columns(triples), **lookups))
        evaluator.evaluate(batch, verbose=False)
        return float(evaluator.mrr()[1])

    return time_ranking(job, exam, mrr)


def _model(job: Job, entities: int, relations: int) -> Any:
    if job.model == "transe":
        return TransEModel(job.sizes.dim, entities, relations, "L1").to(job.device)
    return ComplExModel(job.sizes.dim // 2, entities, relations).to(job.device)


def _columns(triples: Tensor) -> dict[str, Tensor]:
    return dict(zip(("heads", "relations", "tails"), triples.T, strict=True))


def _lookups(entities: int, relations: int, known: Tensor) -> dict[str, Any]:
    """The names and the filter of a `KnowledgeGraph`, which would otherwise filter by its own triples alone."""
    heads, tails = defaultdict(set), defaultdict(set)
    for head, relation, tail in known.tolist():
        heads[tail, relation].add(head)
        tails[head, relation].add(tail)
    return {
        "ent2ix": {index: index for index in range(entities)},
        "rel2ix": {index: index for index in range(relations)},
        "dict_of_heads": heads,
        "dict_of_tails": tails,
        "dict_of_rels": defaultdict(set),
    }
