"""Each loss gives a number for each query, from its answer's score (queries,) and its negatives' scores (queries, n).

A negative of minus infinity is one that turned out to be the answer; it adds nothing.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from relatum.kernels.lists import Lists
from relatum.kernels.rowwise import log_sum_exp


def softmax(positive: Tensor, negative: Tensor) -> Tensor:
    """Cross-entropy of the answer among its negatives."""
    return F.softplus(log_sum_exp(negative) - positive)


def margin(positive: Tensor, negative: Tensor, gap: float) -> Tensor:
    """How far, on average, the negatives come within `gap` of the answer."""
    return F.relu(negative.float() + (gap - positive)[:, None]).mean(1)


def logistic(positive: Tensor, negative: Tensor, offset: float) -> Tensor:
    """Binary cross-entropy of `score + offset`; the negatives together weigh as much as the answer."""
    return F.softplus(-offset - positive) + F.softplus(negative.float() + offset).mean(1)


def self_adversarial(positive: Tensor, negative: Tensor, offset: float, temperature: float) -> Tensor:
    """The logistic loss, with each negative weighted by a softmax of the scores that is held constant."""
    shifted = negative.float() + offset
    shares = (shifted.detach() * temperature).nan_to_num_(nan=-1e30, neginf=-1e30).softmax(1)
    return F.softplus(-offset - positive) + (shares * F.softplus(shifted)).sum(1)


def multi_label(scores: Tensor, answers: Lists, offset: float, smoothing: float) -> Tensor:
    """Binary cross-entropy summed over all entities, with every known answer labelled true.

    A label is `(1 - smoothing) * known + smoothing / entities`. No matrix of labels is built. The logit is
    `score + offset - log(entities)`: an untrained model then expects one answer, not that half of all entities are.
    """
    logits = scores.float() + (offset - math.log(scores.shape[1]))
    queries, entities = answers.pairs()
    picked = logits.flatten().index_select(0, queries * logits.shape[1] + entities)
    known = torch.zeros_like(logits[:, 0]).index_add(0, queries, picked)
    return F.softplus(logits).sum(1) - (1 - smoothing) * known - smoothing * logits.mean(1)
