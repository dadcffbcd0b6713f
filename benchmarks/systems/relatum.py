"""relatum, through its public interface. A timed call includes its set-up; an earlier call has compiled the kernels.

Its training does more than the peers' does: each relation has a second vector for head queries, and a running average
of the weights is kept.
"""

from functools import partial
from importlib import import_module
from typing import Any

import relatum
from benchmarks.jobs import LEARNING_RATE, MARGIN, Job, Result
from benchmarks.meters import peak_mb, timed


def train_own(job: Job) -> Result:
    return _epoch(job, sampling="own", negatives=job.sizes.negatives, loss="self-adversarial", margin=MARGIN)


def train_all(job: Job) -> Result:
    return _epoch(job, sampling="all", loss="softmax")


def evaluate(job: Job) -> Result:
    model = relatum.load(job.folder / job.model, device=job.device)
    model.evaluate(part="valid")
    mrr, seconds = timed(job.device, lambda: model.evaluate().mrr)
    triples = len(model.graph.ids("test"))
    figures = {"queries_per_second": 2 * triples / seconds, "peak_mb": peak_mb(job.device)}
    return Result(figures | {"triples": triples, "mrr": mrr})


def load(job: Job) -> Result:
    import_module("pandas")  # PyArrow would import it during the call.
    graph, seconds = timed(job.device, partial(relatum.read, job.folder / "facts.tsv"))
    figures = {"seconds": seconds, "peak_mb": peak_mb(job.device)}
    return Result(figures | {"triples": len(graph.ids("train")), "entities": len(graph.entity_names)})


def quality(job: Job) -> Result:
    model, seconds = _train(job, {"steps": 20} if job.smoke else {})
    test = model.evaluate()
    figures = {"seconds": seconds, "peak_mb": peak_mb(job.device), "epochs": model.training.epochs}
    return Result(
        figures | {"mrr": test.mrr, "hits@1": test.hits[1], "hits@10": test.hits[10]},
        f"{model.settings.model}, {model.settings.dim} reals, {model.settings.precision}",
    )


def _epoch(job: Job, **objective: Any) -> Result:
    sizes = {"model": job.model, "dim": job.sizes.dim, "batch_size": job.sizes.batch, "epochs": 1}
    learning = {"optimizer": "adam", "lr": LEARNING_RATE, "penalty": "none", "relation_weight": 0}
    model, seconds = _train(job, sizes | learning | objective)
    if model.training.epochs != 1:
        raise RuntimeError(f"it trained for {model.training.epochs} epochs instead of one")
    figures = {"queries_per_second": 2 * len(model.graph.ids("train")) / seconds, "peak_mb": peak_mb(job.device)}
    note = f"{model.settings.precision} products" if model.settings.sampling == "all" else ""
    return Result(figures | {"steps": model.training.step}, note)


def _train(job: Job, settings: dict[str, Any]) -> tuple["relatum.Model", float]:
    keywords: dict[str, Any] = {"device": job.device, "progress": False, **settings, **dict(job.options)}
    train = partial(relatum.train, relatum.read(job.data).split(), **keywords)
    train(steps=2)
    return timed(job.device, train)
