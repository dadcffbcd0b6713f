"""PyKEEN, through its own training loops and evaluator, with its search for a batch size turned off.

Where its work differs:
- Its RotatE takes the L2 norm of the complex difference instead of the sum of the moduli, so its ranks differ.
- A query with own negatives is a triple, with half of them in place of the head and half in place of the tail.
- A query against all entities is a distinct head and relation, with all its known tails as the target.
- After each step, TransE's entities and RotatE's relations are normalised.

In the suite `models` it has inverse triples and corrupts only tails, so that its queries are relatum's. On the CPU it
also works in pieces that suit the cache: sub-batches in training, and slices of the entities in evaluation.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Sized
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from pykeen.evaluation import RankBasedEvaluator, evaluator
from pykeen.losses import CrossEntropyLoss, NSSALoss
from pykeen.models import ComplEx, Model
from pykeen.predict import predict_target
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop, TrainingCallback, TrainingLoop
from pykeen.triples import CoreTriplesFactory, TriplesFactory
from torch import Tensor
from tqdm import tqdm

from benchmarks.jobs import LEARNING_RATE, MARGIN, TOP, Job, Result
from benchmarks.meters import peak_mb, rate, timed
from benchmarks.peers import BATCHES, Pace, read_exam, read_ids, read_questions, time_answers, time_ranking
from benchmarks.systems.pykeen_models import build

NORM_NOTE = "L2 norm instead of a sum of moduli"

SUB_BATCHES = (16, 32, 64)
SLICED = ((8, 1024), (32, 128), (32, 256))
"""Triples in a batch, and entities in a slice."""

Loop = TrainingLoop[Any]
Ranker = Callable[..., float]


def train_own(job: Job) -> Result:
    return _train(job, _loop(job, job.sizes.negatives), NORM_NOTE if job.model == "rotate" else "")


def train_all(job: Job) -> Result:
    return _train(job, _loop(job, 0), "a query has all its known tails as the target")


def evaluate(job: Job) -> Result:
    exam = read_exam(job)
    model = build(job, CoreTriplesFactory(exam.known, len(exam.entities), len(exam.relations))).eval()
    tables = (*model.entity_representations, *model.relation_representations)
    for table, rows in zip(tables, (exam.entities, exam.relations), strict=True):
        (weight,) = table.parameters()
        weight.data.copy_(torch.stack(rows.chunk(2, -1), -1).flatten(1) if table.is_complex else rows)
    return time_ranking(job, exam, _ranker(model, exam.known), NORM_NOTE if job.model == "rotate" else "")


def train_and_rank(job: Job) -> Result:
    """The pieces are chosen by short trials, before the timing starts."""
    loop, ids = _loop(job, job.sizes.negatives, inverse=True), read_ids(job)
    piece = None
    if (
        job.device == "cpu" and job.sizes.negatives
    ):  # The models that meet all entities have batch norm, which forbids it.
        piece = max(SUB_BATCHES, key=partial(_sub_batch_rate, job, loop, ids.train))
    training = _train(job, loop, sub_batch_size=piece).figures

    mrr = _ranker(loop.model.eval(), ids.known)
    test = ids.test[torch.randperm(len(ids.test), generator=torch.Generator().manual_seed(0))]
    with torch.inference_mode():
        pace, batch, width = max(_ranking_trials(job, mrr, test), key=lambda trial: trial[0])
        sample = test[: batch * math.ceil(1.5 * job.sizes.seconds * pace / batch)]
        _, seconds = timed(job.device, partial(mrr, sample, batch, width))
    figures = {"training": training["queries_per_second"], "evaluation": 2 * len(sample) / seconds}
    pieces = f"sub-batch {piece or 'none'}, evaluation batch {batch}, slice {width or 'none'}"
    note = f"{pieces}; {NORM_NOTE}" if job.model == "rotate" else pieces
    return Result(figures | {"steps": training["steps"], "triples": len(sample)}, note)


def _sub_batch_rate(job: Job, loop: Loop, triples: Tensor, size: int) -> float:
    positives = triples[:size]
    negatives = positives[:, None].repeat(1, job.sizes.negatives, 1)
    negatives[..., 2].random_(loop.model.num_entities)

    def learn() -> None:
        loop._process_batch({"positives": positives, "negatives": negatives}, 0, size).backward()

    learn()
    return size * rate(job.device, learn, job.sizes.seconds / 8)


def _ranking_trials(job: Job, mrr: Ranker, test: Tensor) -> Iterator[tuple[float, int, int | None]]:
    """Triples a second, batch and slice. A batch that would take long is not tried, which bounds memory too."""
    fastest = 0.0
    mrr(test[:1], 1, None)
    for batch, width in [*((batch, None) for batch in BATCHES[job.device]), *SLICED]:
        if batch > len(test) or (fastest and batch / fastest > job.sizes.seconds / (1 if width else 4)):
            continue
        with suppress(torch.OutOfMemoryError):
            pace = batch * rate(job.device, partial(mrr, test[:batch], batch, width), job.sizes.seconds / 8)
            fastest = max(fastest, pace)
            yield pace, batch, width


def _ranker(model: Model, known: Tensor) -> Ranker:
    """The MRR of some triples, given a batch size and perhaps a slice size."""
    # The loop inside `Evaluator.evaluate`: without the building of the filter, and without the wrapper that would
    # replace a batch size with one that it remembers.
    rank = partial(
        inspect.unwrap(evaluator.evaluate),
        evaluator=RankBasedEvaluator(metrics=["mrr", "count"], add_defaults=False),
        model=model,
        all_pos_triples=known.to(model.device),
        targets=("head", "tail"),
        progress_bar=tqdm(disable=True),
        restrict_entities_to=None,
        mode=None,
    )

    def mrr(triples: Tensor, batch: int, width: int | None = None) -> float:
        metrics = rank(mapped_triples=triples.to(model.device), batch_size=batch, slice_size=width)
        value, count = (float(metrics.get_metric(f"both.realistic.{name}")) for name in ("mrr", "count"))
        if count != 2 * len(triples) or not 0 < value <= 1:
            raise RuntimeError(f"it gave {count:.0f} ranks for {len(triples)} triples, with the MRR {value}")
        return value

    return mrr


def predict(job: Job) -> Result:
    """The weights are random, since their values do not change the work."""
    questions = read_questions(job)
    ids = ({name: at for at, name in enumerate(names)} for names in (questions.entities, questions.relations))
    facts = TriplesFactory(questions.train, *ids)
    model = ComplEx(triples_factory=facts, random_seed=0).to(job.device)

    def answer(head: str, relation: str) -> Sized:
        return predict_target(model, head=head, relation=relation, triples_factory=facts).df.head(TOP)

    (weight,) = model.entity_representations[0].parameters()
    return time_answers(job, answer, f"{weight.shape[1]} reals, {len(weight):,} entities")


def load(job: Job) -> Result:
    facts, seconds = timed(job.device, partial(TriplesFactory.from_path, job.folder / "facts.tsv"))
    figures = {"seconds": seconds, "peak_mb": peak_mb(job.device)}
    return Result(figures | {"triples": facts.num_triples, "entities": facts.num_entities})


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


def _loop(job: Job, negatives: int, inverse: bool = False) -> Loop:
    """With no negatives, a query meets all entities."""
    facts = _facts(job, inverse)
    sampler = {"num_negs_per_pos": negatives, "corruption_scheme": ("tail",) if inverse else ("head", "tail")}
    kind = partial(SLCWATrainingLoop, negative_sampler_kwargs=sampler) if negatives else LCWATrainingLoop
    return kind(
        model=build(job, facts, NSSALoss(margin=MARGIN) if negatives else CrossEntropyLoss()),
        triples_factory=facts,
        optimizer="adam",
        optimizer_kwargs={"lr": LEARNING_RATE},
        automatic_memory_optimization=False,
    )


def _facts(job: Job, inverse: bool) -> CoreTriplesFactory:
    ids = read_ids(job)
    return CoreTriplesFactory(ids.train, ids.entities, ids.relations, create_inverse_triples=inverse)


def _train(job: Job, loop: Loop, note: str = "", sub_batch_size: int | None = None) -> Result:
    facts, pace = _facts(job, loop.model.use_inverse_triples), Pace(job)
    with suppress(_Enough):
        loop.train(
            facts,
            num_epochs=10**6,
            batch_size=job.sizes.batch,
            sub_batch_size=sub_batch_size,
            use_tqdm=False,
            pin_memory=job.device == "cuda",
            callbacks=_Pacer(pace),
        )
    return pace.result(loop.optimizer, note)
