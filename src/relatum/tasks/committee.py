"""Classifiers that each leave out another fifth of the labels. Those say when to stop, and how sure to be."""

import math
from collections.abc import Callable
from time import perf_counter

import torch
import torch.nn.functional as F
from torch import Tensor

from relatum.errors import DivergedError
from relatum.tasks.node_members import Examples, Member
from relatum.tasks.node_settings import NodeSettings
from relatum.training.optimizers import Optimizer
from relatum.training.progress import Record, Show

FOLDS = 5
PATIENCE, GAIN = 10, 0.002
"""Training stops after so many epochs in which the validation loss has not fallen by so much."""
LEAST_EPOCHS, MOST_EPOCHS = 30, 200
"""A faint sign takes a while to show. With labels too few to leave any out, training takes the least."""
SHARPNESS = [2 ** (step / 4) for step in range(-12, 9)]
"""The factors on the logits among which calibration chooses."""


def dealt(classes: Tensor) -> Tensor:
    """A random order of some labels, class by class, so that evenly spaced ones have each class in its proportion.

    It leaves out a class's only label.
    """
    order = torch.randperm(len(classes)).to(classes.device)
    order = order[classes[order].argsort(stable=True)]
    return order[classes.bincount()[classes[order]] > 1]


class Learner:
    """A member, the labels that it learns from, and those that it is checked on."""

    def __init__(self, make: Callable[[Tensor], Member], labels: Examples, left_out: Tensor) -> None:
        self.taught = labels.where(torch.ones_like(labels.nodes, dtype=torch.bool).index_fill(0, left_out, False))
        self.left_out = labels.where(left_out)
        self.member = make(self.taught.nodes).to(labels.nodes.device)
        self.optimizer, self.steps = Optimizer("adam", self.member), 0

    def epoch(self, settings: NodeSettings) -> None:
        """Ask for each label once, while those of the other batches are shown."""
        count = len(self.taught.nodes)
        batches = min(count, max(2, math.ceil(count / settings.batch_size)))
        batch_of = torch.randperm(count).to(self.taught.nodes.device) % batches
        self.member.train()
        for batch in range(batches):
            asked, shown = self.taught.where(batch_of == batch), self.taught.where(batch_of != batch)
            F.cross_entropy(self.member(asked.nodes, shown), asked.classes).backward()
            self.steps += 1
            self.optimizer.set_rate(settings.lr, self.steps)
            self.optimizer.step()

    @torch.no_grad()
    def logits(self, asked: Tensor | None) -> Tensor:
        logits: Tensor = self.member.eval()(asked, self.taught)
        if not logits.isfinite().all():
            raise DivergedError("Training diverged: a node's scores are not finite numbers. Use a smaller lr.")
        return logits


class Committee:
    def __init__(self, make: Callable[[Tensor], Member], labels: Examples, settings: NodeSettings) -> None:
        """`make` gives a new member for the nodes whose labels it will learn from."""
        order = dealt(labels.classes)
        self.learners = [Learner(make, labels, order[fold::FOLDS]) for fold in range(settings.members)]
        self.checked = [each for each in self.learners if len(each.left_out.nodes)]
        self.settings, self.sharpness, self.record = settings, 1.0, Record()
        """A step of the record is an epoch."""

    def fit(self, show: Show) -> None:
        """For the epochs that were asked for; or else until validation stalls, keeping the best weights."""
        record, started = self.record, perf_counter()
        last = self.settings.epochs or (None if self.checked else LEAST_EPOCHS)
        best, kept = math.inf, []
        while record.step < (last or min(MOST_EPOCHS, max(LEAST_EPOCHS, record.kept_step + PATIENCE))):
            for each in self.learners:
                each.epoch(self.settings)
            record.step += 1
            if last is None:
                record.loss, _ = self._validated()
            if record.loss is None or record.loss < best - GAIN:
                best, record.kept_step = record.loss or 0.0, record.step
                kept = [] if last else [_weights(each.member) for each in self.learners]
            record.seconds = perf_counter() - started
            show(record, last)
        for each, weights in zip(self.learners, kept, strict=False):
            each.member.load_state_dict(weights)
        if self.checked:
            record.loss, self.sharpness = self._validated()

    def _validated(self) -> tuple[float, float]:
        """The least cross-entropy of the left-out labels, and the sharpness that gives it.

        The smoothing is Laplace's: a few labels that are all right do not prove certainty.
        """
        logits = torch.cat([each.logits(each.left_out.nodes) for each in self.checked])
        classes = torch.cat([each.left_out.classes for each in self.checked])
        doubt = 2 / (len(classes) + 2)
        return min((float(F.cross_entropy(each * logits, classes, label_smoothing=doubt)), each) for each in SHARPNESS)

    def probabilities(self) -> Tensor:
        """Of each node and class: the members' mean, or the opinion of the one that left that node's label out."""
        total, unbiased = torch.zeros(()), []
        for each in self.learners:
            chances = (self.sharpness * each.logits(None)).softmax(1)
            total = total + chances / len(self.learners)
            unbiased.append(chances[each.left_out.nodes])
        total[torch.cat([each.left_out.nodes for each in self.learners])] = torch.cat(unbiased)
        return total


def _weights(member: Member) -> dict[str, Tensor]:
    return {name: weight.clone() for name, weight in member.state_dict().items()}
