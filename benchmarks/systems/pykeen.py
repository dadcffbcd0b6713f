"""PyKEEN, through its own training loops and evaluator, with its search for a batch size turned off.

Where its work differs:
- Its RotatE takes the L2 norm of the complex difference instead of the sum of the moduli, so its ranks differ.
- A query with own negatives is a triple, with half of them in place of the head and half in place of the tail.
- A query against all entities is a distinct head and relation, with all its known tails as the target.
- After each step, TransE's entities and RotatE's relations are normalised.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from pykeen.evaluation import RankBasedEvaluator, evaluator
from pykeen.losses import CrossEntropyLoss, Loss, NSSALoss
from pykeen.models import ComplEx, ERModel, RotatE, TransE
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop, TrainingCallback
from pykeen.triples import CoreTriplesFactory, TriplesFactory
from torch import Tensor
from tqdm import tqdm

from benchmarks.jobs import LEARNING_RATE, MARGIN, Job, Result
from benchmarks.meters import peak_mb, timed
from benchmarks.peers import Pace, read_exam, read_ids, time_ranking

NORM_NOTE = "L2 norm instead of a sum of moduli"


def train_own(job: Job) -> Result:
    loop = partial(SLCWATrainingLoop, negative_sampler_kwargs={"num_negs_per_pos": job.sizes.negatives})
    return _train(job, loop, NSSALoss(margin=MARGIN), NORM_NOTE if job.model == "rotate" else "")


def train_all(job: Job) -> Result:
    return _train(job, LCWATrainingLoop, CrossEntropyLoss(), "a query has all its known tails as the target")


def evaluate(job: Job) -> Result:
    exam = read_exam(job)
    model = _model(job, CoreTriplesFactory(exam.known, len(exam.entities), len(exam.relations))).eval()
    tables = (*model.entity_representations, *model.relation_representations)
    for table, rows in zip(tables, (exam.entities, exam.relations), strict=True):
        (weight,) = table.parameters()
        weight.data.copy_(torch.stack(rows.chunk(2, -1), -1).flatten(1) if table.is_complex else rows)

    # The loop inside `Evaluator.evaluate`: without the building of the filter, and without the wrapper that would
    # replace a batch size with one that it remembers.
    rank = partial(
        inspect.unwrap(evaluator.evaluate),
        evaluator=RankBasedEvaluator(metrics=["mrr"], add_defaults=False),
        model=model,
        all_pos_triples=exam.known.to(job.device),
        targets=("head", "tail"),
        slice_size=None,
        progress_bar=tqdm(disable=True),
        restrict_entities_to=None,
        mode=None,
    )

    def mrr(triples: Tensor, batch: int) -> float:
        return float(rank(mapped_triples=triples.to(job.device), batch_size=batch).get_metric("both.realistic.mrr"))

    return time_ranking(job, exam, mrr, NORM_NOTE if job.model == "rotate" else "")


def load(job: Job) -> Result:
    facts, seconds = timed(job.device, partial(TriplesFactory.from_path, job.folder / "facts.tsv"))
    figures = {"seconds": seconds, "peak_mb": peak_mb(job.device)}
    return Result(figures | {"triples": facts.num_triples, "entities": facts.num_entities})


def _model(job: Job, facts: CoreTriplesFactory, loss: Loss | None = None) -> ERModel[Any, Any, Any]:
    kinds: dict[str, Callable[..., ERModel[Any, Any, Any]]] = {
        "transe": partial(TransE, embedding_dim=job.sizes.dim, scoring_fct_norm=1),
        "rotate": partial(RotatE, embedding_dim=job.sizes.dim // 2),
        "complex": partial(ComplEx, embedding_dim=job.sizes.dim // 2),
    }
    return kinds[job.model](triples_factory=facts, loss=loss, regularizer=None, random_seed=0).to(job.device)


class _Enough(Exception):
    """Ends the training loop, which otherwise stops only between epochs."""


class _Pacer(TrainingCallback):
    """A step is counted when the next begins, since `post_batch` runs before the optimiser does."""

    def __init__(self, pace: Pace) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.pace, self.queries = pace, 0

    def pre_batch(self, **_: Any) -> None:
        if self.queries and self.pace.enough(self.optimizer, self.queries):
            raise _Enough

    def post_batch(self, epoch: int, batch: Any, **_: Any) -> None:
        self.queries = len(batch["positives" if "positives" in batch else "pairs"])


def _train(job: Job, kind: Callable[..., Any], loss: Loss, note: str) -> Result:
    ids = read_ids(job)
    facts = CoreTriplesFactory(ids.train, ids.entities, ids.relations)
    loop = kind(
        model=_model(job, facts, loss),
        triples_factory=facts,
        optimizer="adam",
        optimizer_kwargs={"lr": LEARNING_RATE},
        automatic_memory_optimization=False,
    )
    pace = Pace(job)
    with suppress(_Enough):
        loop.train(
            facts,
            num_epochs=10**6,
            batch_size=job.sizes.batch,
            use_tqdm=False,
            pin_memory=job.device == "cuda",
            callbacks=_Pacer(pace),
        )
    return pace.result(loop.optimizer, note)
