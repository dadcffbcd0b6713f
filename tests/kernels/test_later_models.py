"""The hardest models fit the design: as parts and a metric, each gives the score that its paper states."""

import pytest
import torch
from kernels.cases import CASES, assert_close, curvature_root, into_ball, parameters, project, unit


def hake(x, t):
    moduli = (x[0] - t[0] * (1 - x[1])).norm(dim=-1)
    return -moduli - x[1][:, 0].abs() * ((4 * x[2] - 4 * t[1]) / 2).sin().abs().sum(-1)


def pairre(x, t):
    return -(unit(x[0]) * x[1] - unit(t[0]) * x[2]).norm(p=1, dim=-1)


def mobius_sum(x, y, c):
    xy, xx, yy = ((a * b).sum(-1, keepdim=True) for a, b in [(x, y), (x, x), (y, y)])
    return ((1 + 2 * c * xy + c * yy) * x + (1 - c * xx) * y) / (1 + 2 * c * xy + c**2 * xx * yy)


def atth(x, t):
    root = curvature_root(x)
    gap = mobius_sum(-into_ball(x[0] / 2, root), into_ball(t[0] / 2, root), root**2).norm(dim=-1, keepdim=True)
    return -(2 / root * (root * gap).atanh())[:, 0].square() + x[2][:, 0] + t[1][:, 0]


def transh(x, t):
    normal = unit(x[1])
    return -(project(x[0], normal) + project(x[2], normal) - project(t[0], normal)).square().sum(-1)


@pytest.mark.parametrize(
    ("naive", "shape", "terms"),
    [(hake, "elementwise", 3), (pairre, "elementwise", 1), (atth, "dot + epilogue", 1), (transh, "dot + epilogue", 2)],
)
def test_scores_and_gradients_follow_the_paper(device, naive, shape, terms):
    case = CASES[naive.__name__]
    x, t = (parameters(count, 6, seed).to(device).requires_grad_() for count, seed in [(4, 1), (9, 2)])
    query, key = case.query(x), case.key(t)
    plan = case.metric.plan(query, key)
    assert (plan.shape, len(plan.terms)) == (shape, terms)
    found = case.metric.shared(query, key)
    expected = torch.stack([naive(x.double(), t.double()[:, [tail]]) for tail in range(9)], 1)
    assert_close(found, expected)
    for mine, theirs in zip(*(torch.autograd.grad(each.sum(), (x, t)) for each in (found, expected)), strict=True):
        assert_close(mine, theirs, 1e-4)
