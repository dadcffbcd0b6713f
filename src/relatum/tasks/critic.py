"""A small network that tells facts from swaps, by a `Witness`'s evidence."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relatum.hybrid.ranker import Scaling
from relatum.training.optimizers import RULES, adam_rate

WIDTH, BATCH, RATE = 64, 256, 0.01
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
        prior, weights = truth.mean().logit(1e-3), list(self.parameters())
        states = [(each.detach().view(1, -1), *torch.zeros(2, 1, each.numel())) for each in weights]
        for step, rows in enumerate(torch.randint(len(truth), (steps, BATCH))):
            loss = F.binary_cross_entropy_with_logits(self(evidence[rows]) + prior, truth[rows])
            rate = torch.tensor([adam_rate(RATE * (1 - step / steps), step + 1)])
            for gradient, state in zip(torch.autograd.grad(loss, weights), states, strict=True):
                RULES["adam"](gradient.reshape(1, -1), rate, *state)
