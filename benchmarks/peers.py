"""How every peer is paced, and checked to have done the work."""

import math
import time
from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from benchmarks.jobs import TOP, Job, Result
from benchmarks.meters import now, peak_mb, timed

LEAST_STEPS = 3
WARM_QUERIES = 10
BATCHES = {"cpu": (1, 4, 16, 64, 256, 1024), "cuda": (16, 64, 256, 1024, 4096)}
CPU_MEMORY_MB = 2000
"""Past this peak no larger batch is tried on the CPU, where running out of memory ends the process."""


@dataclass(frozen=True)
class Ids:
    """A graph, as rows of head, relation and tail."""

    entities: int
    relations: int
    train: Tensor
    test: Tensor
    known: Tensor


@dataclass(frozen=True)
class Exam:
    """relatum's vectors, with real parts before imaginary ones, and its two ranks for each shuffled test triple."""

    entities: Tensor
    relations: Tensor
    test: Tensor
    known: Tensor
    ranks: Tensor


@dataclass(frozen=True)
class Questions:
    """Names in the order of their ids, the training facts, and some distinct test queries of a head and a relation."""

    entities: list[str]
    relations: list[str]
    train: Tensor
    asked: list[tuple[str, str]]


def read_ids(job: Job) -> Ids:
    with torch.serialization.safe_globals([Ids]):
        ids: Ids = torch.load(job.folder / "ids.pt")
    return ids


def read_exam(job: Job) -> Exam:
    with torch.serialization.safe_globals([Exam]):
        exam: Exam = torch.load(job.folder / f"{job.model}.pt")
    return exam


def read_questions(job: Job) -> Questions:
    with torch.serialization.safe_globals([Questions]):
        questions: Questions = torch.load(job.folder / "questions.pt")
    return questions


class Pace:
    """Times training steps, after a warm-up of at least one. The device is waited for only at the two ends."""

    def __init__(self, job: Job) -> None:
        self.job, self.created = job, time.perf_counter()
        self.started: float | None = None
        self.before: list[Tensor] = []
        self.warm_up = self.steps = self.queries = 0
        self.seconds = 0.0

    def enough(self, optimizer: torch.optim.Optimizer, queries: int) -> bool:
        """Call after each step."""
        if self.started is None:
            self.warm_up += 1
            if time.perf_counter() - self.created > self.job.sizes.seconds / 2:
                self.before = [weight.detach().to("cpu", copy=True) for weight in optimizer.state]
                self.started = now(self.job.device)
            return False
        self.steps, self.queries = self.steps + 1, self.queries + queries
        if self.steps < LEAST_STEPS or time.perf_counter() - self.started < 2 * self.job.sizes.seconds:
            return False
        self.seconds = now(self.job.device) - self.started
        return True

    def result(self, optimizer: torch.optim.Optimizer, note: str = "") -> Result:
        figures = {"queries_per_second": self.queries / self.seconds, "peak_mb": peak_mb(self.job.device)}
        if {int(state["step"]) for state in optimizer.state.values()} != {self.warm_up + self.steps}:
            raise RuntimeError("the optimiser did not take the steps that were timed")
        for before, weight in zip(self.before, optimizer.state, strict=True):
            if before.equal(weight.cpu()) or not weight.isfinite().all():
                raise RuntimeError("the timed steps left weights unchanged, or not finite")
        return Result(figures | {"steps": self.steps}, note)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def time_training(
    job: Job, triples: Tensor, optimizer: torch.optim.Optimizer, loss: Callable[[Tensor], Tensor], note: str = ""
) -> Result:
    """The training loop of a peer that has none of its own. `loss` takes a batch of triples, on the device."""
    triples, pace = triples.to(job.device), Pace(job)
    while True:
        descend(optimizer, loss(triples[torch.randint(len(triples), (job.sizes.batch,), device=job.device)]))
        if pace.enough(optimizer, job.sizes.batch):
            return pace.result(optimizer, note)


def time_answers(job: Job, answer: Callable[[str, str], Sized], note: str) -> Result:
    """No query is asked twice: the first few warm the system up, and each of the others is timed alone."""

    def count(query: tuple[str, str]) -> int:
        return len(answer(*query))  # Answers that were kept would hold on to memory, and slow later calls.

    calls = [timed(job.device, partial(count, query)) for query in read_questions(job).asked]
    if (most := max(answers for answers, _ in calls)) != TOP:
        raise RuntimeError(f"it gave up to {most} answers instead of {TOP}")
    times = 1000 * torch.tensor([seconds for _, seconds in calls[WARM_QUERIES:]])
    figures = {"median_ms": times.quantile(0.5).item(), "slow_ms": times.quantile(0.9).item()}
    return Result(figures | {"peak_mb": peak_mb(job.device), "queries": len(times)}, note)


def time_ranking(job: Job, exam: Exam, mrr: Callable[[Tensor, int], float], differs: str = "") -> Result:
    """`mrr` ranks triples in batches of a given size. It must agree with relatum, unless `differs` says why not."""
    best = max(_trials(job, exam, mrr), key=lambda figures: figures["queries_per_second"])
    if not differs and not math.isclose(best["mrr"], best["relatum_mrr"], rel_tol=1e-3, abs_tol=1e-4):
        raise RuntimeError(f"its MRR is {best['mrr']:.4f}, where relatum's is {best['relatum_mrr']:.4f}")
    return Result(best, differs)


@torch.inference_mode()
def _trials(job: Job, exam: Exam, mrr: Callable[[Tensor, int], float]) -> Iterator[dict[str, float]]:
    """Try larger batches until they are clearly slower. As they grow, the peak so far is that of the latest."""
    fastest = 0.0
    mrr(exam.test[:1], 1)
    for batch in BATCHES[job.device]:
        try:
            _, once = timed(job.device, partial(mrr, exam.test[:batch], batch))
            sample = exam.test[: batch * math.ceil(job.sizes.seconds / once)]
            value, seconds = timed(job.device, partial(mrr, sample, batch))
        except torch.OutOfMemoryError:
            if not fastest:
                raise
            return
        rate, peak = 2 * len(sample) / seconds, peak_mb(job.device)
        yield {
            "queries_per_second": rate,
            "peak_mb": peak,
            "triples": len(sample),
            "batch": batch,
            "mrr": value,
            "relatum_mrr": exam.ranks[: len(sample)].reciprocal().mean().item(),
        }
        if rate < 0.8 * fastest or batch >= len(exam.test) or (job.device == "cpu" and peak > CPU_MEMORY_MB):
            return
        fastest = max(fastest, rate)
