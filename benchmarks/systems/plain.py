"""Plain PyTorch as a competent user writes it: eager, in float32, with a fused optimiser and sampling on the device.

Own negatives are gathered into a batch x negatives x width tensor, and every training query asks for a tail. ComplEx
takes matrix products, and the distances are broadcast, except that TransE ranks by `cdist` on the CPU. Complex rows
have their real parts first.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.jobs import LEARNING_RATE, MARGIN, Job, Result
from benchmarks.meters import now, peak_mb
from benchmarks.peers import descend, read_exam, read_ids, time_ranking, time_training


def train_own(job: Job) -> Result:
    ids, dim = read_ids(job), job.sizes.dim
    entities, relations = (
        _table(job, ids.entities, dim),
        _table(job, ids.relations, dim // (2 if job.model == "rotate" else 1)),
    )

    def loss(batch: Tensor) -> Tensor:
        relation = F.embedding(batch[:, 1], relations)
        if job.model == "rotate":
            relation = torch.cat([relation.cos(), relation.sin()], -1)
        drawn = torch.randint(ids.entities, (len(batch), job.sizes.negatives), device=job.device)
        query = _query(job.model, F.embedding(batch[:, 0], entities), relation)
        scores = MARGIN + _scores(job.model, query, F.embedding(torch.cat([batch[:, 2:], drawn], 1), entities))
        positive, negative = scores[:, 0], scores[:, 1:]
        return (F.softplus(-positive) + (negative.detach().softmax(1) * F.softplus(negative)).sum(1)).mean()

    return time_training(job, ids.train, torch.optim.Adam([entities, relations], LEARNING_RATE, fused=True), loss)


def train_all(job: Job) -> Result:
    ids = read_ids(job)
    entities, relations = _table(job, ids.entities, job.sizes.dim), _table(job, ids.relations, job.sizes.dim)

    def loss(batch: Tensor) -> Tensor:
        query = _times(F.embedding(batch[:, 0], entities), F.embedding(batch[:, 1], relations))
        return F.cross_entropy(query @ entities.T, batch[:, 2])

    return time_training(job, ids.train, torch.optim.Adam([entities, relations], LEARNING_RATE, fused=True), loss)


def evaluate(job: Job) -> Result:
    exam = read_exam(job)
    inverses = -exam.relations if job.model == "transe" else _conjugate(exam.relations)
    ranks = _ranker(
        job.model, exam.entities.to(job.device), torch.cat([exam.relations, inverses]).to(job.device), exam.known
    )
    return time_ranking(job, exam, lambda triples, batch: ranks(triples, batch).reciprocal().mean().item())


def quality(job: Job) -> Result:
    """ComplEx with inverse relations, N3, relation prediction and a softmax over shared negatives, by Adagrad."""
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high" if job.device == "cuda" else "highest")
    ids, epochs, negatives = read_ids(job), 1 if job.smoke else 12, 1024
    entities, relations = (_table(job, count, job.sizes.dim, 1e-3) for count in (ids.entities, 2 * ids.relations))
    optimizer = torch.optim.Adagrad([entities, relations], 0.1, fused=job.device == "cpu")
    queries = _both_ways(ids.train, ids.relations).to(job.device)

    started = now(job.device)
    for _ in range(epochs):
        for batch in queries[torch.randperm(len(queries), device=job.device)].split(job.sizes.batch):
            drawn = torch.randint(ids.entities, (negatives,), device=job.device)
            rows = F.embedding(torch.cat([batch[:, 0], batch[:, 2], drawn]), entities)
            head, tail, rivals = rows.split([len(batch), len(batch), negatives])
            relation = F.embedding(batch[:, 1], relations)
            query = _times(head, relation)
            everyone = (query @ rivals.T).logsumexp(1) + math.log(ids.entities / negatives)
            tail_loss = F.softplus(everyone - (query * tail).sum(1)).mean()
            relation_loss = F.cross_entropy(_times(_conjugate(head), tail) @ relations.T, batch[:, 1])
            descend(optimizer, tail_loss + 0.5 * relation_loss + 0.05 * (_n3(head) + _n3(relation) + _n3(tail)))
    seconds = now(job.device) - started

    ranks = _ranker("complex", entities.detach(), relations.detach(), ids.known)(ids.test, 1024)
    metrics = {"mrr": 1 / ranks, "hits@1": ranks <= 1, "hits@10": ranks <= 10}
    figures = {"seconds": seconds, "peak_mb": peak_mb(job.device), "epochs": epochs}
    return Result(
        figures | {name: values.double().mean().item() for name, values in metrics.items()},
        f"complex, {job.sizes.dim} reals, {negatives:,} shared negatives",
    )


def _table(job: Job, count: int, width: int, spread: float = 0.05) -> Tensor:
    return (spread * torch.randn(count, width, device=job.device)).requires_grad_()


def _times(x: Tensor, y: Tensor) -> Tensor:
    (a, b), (c, d) = x.chunk(2, -1), y.chunk(2, -1)
    return torch.cat([a * c - b * d, a * d + b * c], -1)


def _conjugate(rows: Tensor) -> Tensor:
    real, imaginary = rows.chunk(2, -1)
    return torch.cat([real, -imaginary], -1)


def _squared_moduli(rows: Tensor) -> Tensor:
    """Never quite zero, where a root has no gradient."""
    real, imaginary = rows.chunk(2, -1)
    return real * real + imaginary * imaginary + 1e-12


def _n3(rows: Tensor) -> Tensor:
    squared = _squared_moduli(rows)
    return (squared * squared.sqrt()).sum() / len(rows)


def _query(model: str, entity: Tensor, relation: Tensor) -> Tensor:
    return entity + relation if model == "transe" else _times(entity, relation)


def _scores(model: str, query: Tensor, keys: Tensor) -> Tensor:
    """Keys are (candidates, width) for all queries alike, or (queries, candidates, width)."""
    if model == "complex":
        return query @ keys.T if keys.dim() == 2 else torch.einsum("qd,qcd->qc", query, keys)
    if model == "rotate":
        return -_squared_moduli(query[:, None] - keys).sqrt().sum(-1)
    if keys.dim() == 2 and keys.is_cpu:
        return -torch.cdist(query, keys, p=1)
    return -(query[:, None] - keys).abs().sum(-1)


def _both_ways(triples: Tensor, relations: int) -> Tensor:
    """The triples, and then each reversed under its relation's inverse."""
    return torch.cat([triples, triples.flip(1) + triples.new_tensor([0, relations, 0])])


def _ranker(model: str, entities: Tensor, relations: Tensor, known: Tensor) -> Callable[[Tensor, int], Tensor]:
    """A function from triples and a batch size to filtered ranks. The second half of `relations` are the inverses."""
    if not (entities.isfinite().all() and relations.isfinite().all()):
        raise RuntimeError("the weights are not finite")
    device, count = entities.device, len(relations)
    facts = _both_ways(known, count // 2).to(device)
    keys, order = (facts[:, 0] * count + facts[:, 1]).sort()
    answers = facts[order, 2]

    def rank(batch: Tensor) -> Tensor:
        scores = _scores(model, _query(model, entities[batch[:, 0]], relations[batch[:, 1]]), entities)
        target = scores.gather(1, batch[:, 2:])
        key = batch[:, 0] * count + batch[:, 1]
        first, end = torch.searchsorted(keys, key), torch.searchsorted(keys, key, right=True)
        rows = torch.repeat_interleave(end - first)
        places = torch.arange(len(rows), device=device) + (end - (end - first).cumsum(0))[rows]
        scores[rows, answers[places]] = -math.inf
        return 1 + (scores > target).sum(1) + (scores == target).sum(1) / 2

    return lambda triples, size: torch.cat(
        [rank(batch) for batch in _both_ways(triples, count // 2).to(device).split(size)]
    )
