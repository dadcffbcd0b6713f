"""Each loss against a restatement in plain Python."""

import math

import pytest
import torch

from relatum.kernels.lists import Lists
from relatum.training import losses


def log_sigmoid(x):
    return -math.log1p(math.exp(-x))


def adversarial(positive, negatives):
    shares = [math.exp(0.5 * score) for score in negatives]
    pushed = sum(share * log_sigmoid(-2 - score) for share, score in zip(shares, negatives, strict=True))
    return -log_sigmoid(2 + positive) - (pushed / sum(shares) if shares else 0)


CASES = {
    "softmax": (losses.softmax, lambda p, ns: -math.log(math.exp(p) / (math.exp(p) + sum(map(math.exp, ns))))),
    "margin": (lambda p, n: losses.margin(p, n, 2), lambda p, ns: sum(max(0, 2 - p + n) for n in ns) / 70),
    "logistic": (
        lambda p, n: losses.logistic(p, n, 2),
        lambda p, ns: -log_sigmoid(2 + p) - sum(log_sigmoid(-2 - n) for n in ns) / 70,
    ),
    "self-adversarial": (lambda p, n: losses.self_adversarial(p, n, 2, 0.5), adversarial),
}


@pytest.fixture
def scores():
    """Row 1 has a hidden negative, and row 2 has no other."""
    random = torch.Generator().manual_seed(0)
    positive, negative = 3 * torch.randn(4, generator=random), 3 * torch.randn(4, 70, generator=random)
    negative[1, 5] = negative[2] = -torch.inf
    return positive.requires_grad_(), negative.requires_grad_()


@pytest.mark.parametrize("name", CASES)
def test_value(name, scores):
    loss, restated = CASES[name]
    rows = zip(*(each.tolist() for each in scores), strict=True)
    expected = [restated(positive, [n for n in negatives if n > -math.inf]) for positive, negatives in rows]
    assert loss(*scores).tolist() == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_a_hidden_negative_has_no_gradient(name, scores):
    of_positive, of_negative = torch.autograd.grad(CASES[name][0](*scores).sum(), scores)
    assert of_positive.isfinite().all()
    assert of_negative.isfinite().all()
    assert not of_negative[scores[1].isinf()].any()


def test_self_adversarial_weights_are_constants(scores):
    positive, negative = scores
    (gradient,) = torch.autograd.grad(losses.self_adversarial(positive, negative, 2, 0.5)[0], negative)
    torch.testing.assert_close(gradient[0], (0.5 * negative[0]).softmax(0) * (negative[0] + 2).sigmoid())


def test_multi_label_is_binary_cross_entropy_with_every_answer_true():
    scores = torch.randn(3, 6, generator=torch.Generator().manual_seed(0))
    answers = Lists(torch.tensor([1, 4, 0]), torch.tensor([0, 2, 0]), torch.tensor([2, 3, 2]))
    labels = torch.tensor([[0, 1, 0, 0, 1, 0], [1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 1, 0]]) * 0.9 + 0.1 / 6
    expected = torch.nn.BCEWithLogitsLoss(reduction="none")(scores + 1 - math.log(6), labels).sum(1)
    torch.testing.assert_close(losses.multi_label(scores, answers, 1, 0.1), expected)
