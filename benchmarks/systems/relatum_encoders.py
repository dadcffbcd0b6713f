"""relatum's graph encoders before DistMult, driven a step at a time through the trainer that `train` uses.

It does more than the peers: the facts of each batch carry no messages, so edge weights are computed anew in each step.
"""

from functools import cache, partial
from typing import Any

import torch

import relatum
from benchmarks.jobs import BASES, BLOCK, LEARNING_RATE, Job, Result
from benchmarks.steps import Learner, measure, time_steps, tiny_facts
from relatum.encoders import ENCODERS
from relatum.encoders.matrices import SIDE
from relatum.encoders.neighbourhood import View
from relatum.encoders.network import Pass
from relatum.models.bilinear import DistMult
from relatum.models.vocabulary import trained_first, trained_sizes
from relatum.settings import Settings
from relatum.training.defaults import complete
from relatum.training.process import reused_memory
from relatum.training.trainer import Trainer


def encoder_step(job: Job) -> Result:
    if SIDE != BLOCK:
        raise RuntimeError(f"its blocks have the side {SIDE}, and the peers' have {BLOCK}")

    def learner(graph: relatum.Graph) -> Learner:
        trainer = _trainer(job, graph)
        return Learner(trainer.advance, trainer.embedding.parameters())

    graph, tiny = _graph(job.data), relatum.read([tuple(map(str, fact)) for fact in tiny_facts().tolist()])
    with reused_memory():
        return measure(job, learner, graph, tiny)


def list_forms(job: Job) -> Result:
    """An encoder and perhaps its variant on each line, for a process that must not import PyTorch."""
    forms = (f"{name} {variant}" for name, layer in ENCODERS.items() for variant in layer.variants or [""])
    return Result(note="\n".join(forms))


def layer_step(job: Job) -> Result:
    network = _trainer(job, _graph(job.data)).embedding.encoder
    hidden = torch.randint(len(network.web.facts), (job.sizes.batch,), device=job.device)
    noise = cache(partial(torch.randn, device=job.device))

    def step() -> None:
        network.zero_grad()
        now = Pass(View(network.web, hidden, hidden.device))
        states = [each for each in network.through(now, 1, network.edges(now, 1, None)) if each.numel()]
        torch.autograd.backward(states, [noise(each.shape) for each in states])

    with reused_memory():
        figures = time_steps(job, step).figures
    if not (network.entities.grad.any() and network.entities.grad.isfinite().all()):
        raise RuntimeError("the entities' gradient is zero, or not finite")
    return Result(figures | {"edges": len(network.wiring(1).kind), "heads": network.design.heads})


@cache
def _graph(data: str) -> relatum.Graph:
    return trained_first(relatum.read(data).split())


def _trainer(job: Job, graph: relatum.Graph) -> Trainer:
    sizes, device, given = job.sizes, torch.device(job.device), dict[str, Any](job.options)
    given |= {"encoder": job.model, "layers": 1, "dim": sizes.dim, "batch_size": sizes.batch, "loss": "softmax"}
    given |= {"optimizer": "adam", "lr": LEARNING_RATE, "penalty": "none", "relation_weight": 0}
    given |= {"precision": "float32", "average": False}
    given |= {"negatives": sizes.negatives, "sampler": "uniform"} if sizes.negatives else {"sampling": "all"}
    given |= {"dropout": 0} if "dropout" in ENCODERS[job.model].options else {}
    given |= {"bases": BASES} if given.get("variant") == "basis" else {}
    return Trainer(DistMult, graph, complete(DistMult, Settings.of(given), trained_sizes(graph), False, device), device)
