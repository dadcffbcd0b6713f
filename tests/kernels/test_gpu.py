"""What Triton's interpreter cannot show: that the kernels compile, fit a GPU and replay in a CUDA graph."""

import json
from importlib.util import find_spec

import pytest
import torch
from kernels.cases import BUILT_IN, CASES, adagrad, assert_close, integers, multiply, normal

from relatum.kernels.rowwise import hide_targets, log_sum_exp

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")

KERNELS = {
    *("apply", "hide", "log_sum_exp", "softmax"),
    *("own", "own_gradients", "score", "query_gradient", "key_gradient"),
    *("mark", "score_targets", "rank", "top"),
}
SPILL = 128
"""Bytes of stack for each thread. A few spilled values outside the inner loop cost nothing."""
SHARED_MEMORY = 99 * 1024
"""The least that a program may have on any GPU since Ampere."""


@pytest.mark.parametrize(
    ("capability", "width", "names"), [(90, 256, ["dot", "moduli", "hake"]), (80, 2, ["euclidean", "manhattan"])]
)
def test_every_kernel_compiles_once_for_all_sizes(python, capability, width, names):
    printed = python("-m", "kernels.compile_gpu", str(capability), str(width), *names, TRITON_INTERPRET=None)
    kernels = [json.loads(line) for line in printed.splitlines()]
    assert {kernel["name"] for kernel in kernels} == KERNELS
    assert [kernel for kernel in kernels if kernel["again"]] == []
    assert [kernel for kernel in kernels if kernel["shared"] > SHARED_MEMORY or kernel["stack"] > SPILL] == []


@pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA is not available")
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_training_step_replays_in_a_cuda_graph(name):
    metric, rate = CASES[name].metric, torch.full((1,), 0.1, device="cuda")
    candidates, targets = integers(300, 64, 32).cuda(), integers(300, 64, seed=1).cuda()

    def step(weight, squares):
        table = weight.detach().requires_grad_()
        query, key = (multiply(table[:64], table[64:128]),), (table,)
        own = metric.own(query, key, candidates)
        hide_targets(own, candidates, targets)
        loss = (log_sum_exp(own) + log_sum_exp(metric.shared(query, key))).mean()
        adagrad(*torch.autograd.grad(loss, table), rate, weight, squares)

    eager, replayed = ((normal(300, 200).cuda() / 4, torch.ones(300, 200, device="cuda")) for _ in range(2))
    step(*(each.clone() for each in eager))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(*replayed)
    candidates.copy_(integers(300, 64, 32, seed=2))
    rate.fill_(0.5)
    graph.replay()
    step(*eager)
    assert_close(replayed[0], eager[0])
