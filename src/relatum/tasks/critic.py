"""A small network that tells facts from swaps, by a `Witness`'s evidence."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relatum.hybrid.ranker import Scaling
from relatum.training.optimizers import descend

WIDTH, BATCH = 64, 256
EPOCHS, FEWEST_STEPS, MOST_STEPS = 4, 60, 600


class Critic(nn.Module):
    """Gives the log of how much likelier some evidence is for a fact than for a swap. Both sides are read alike."""

    def __init__(self, evidence: Tensor, is_fact: Tensor) -> None:
        """Learn from these rows."""
        super().__init__()
        count = evidence.shape[2]
        self.scaling = Scaling(count)
        self.scaling.fit(evidence.flatten(0, 1))
        self.side = nn.Sequential(nn.Linear(count, WIDTH), nn.ReLU())
        self.both = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        self._learn(evidence, is_fact.float())

    def forward(self, evidence: Tensor) -> Tensor:
        one, other = self.side(self.scaling(evidence)).unbind(1)
        logits: Tensor = self.both(torch.cat([one + other, (one - other).abs()], 1))[:, 0]
        return logits

    def _learn(self, evidence: Tensor, truth: Tensor) -> None:
        steps = min(MOST_STEPS, max(FEWEST_STEPS, math.ceil(EPOCHS * len(truth) / BATCH)))
        prior = truth.mean().logit(1e-3)

        def loss(rows: Tensor) -> Tensor:
            return F.binary_cross_entropy_with_logits(self(evidence[rows]) + prior, truth[rows])

        descend(self, loss, torch.randint(len(truth), (steps, BATCH)).unbind())
