"""Test facts reach nothing that is learned: no negatives, encoder's graph, filter of a check, or calibration."""

import numpy as np
import pytest
import torch
from models.forms import FACTS, SIZES, TYPES, every_model

import relatum
from relatum.kernels.backend import using
from relatum.models import MODELS
from relatum.training import run

VALID = [("Bo", "likes", "farm"), *FACTS[::3]]
"""Most are training facts too, so that the checks improve and a later one is kept."""
NAMES = sorted({name for head, _, tail in FACTS for name in (head, tail)})
RIVALS = {fact for h, r, t in VALID for name in NAMES for fact in ((h, r, name), (name, r, t))} - {*FACTS, *VALID}
TESTS = [("hill", "eats", "Ann")], sorted(RIVALS)
"""A check that filtered by the second would find every answer first, from the first step on."""


def outcome(name, test):
    sizes = {option: value for option, value in SIZES.items() if option in MODELS[name].options}
    stopping = {"epochs": 4, "check_every": 1, "patience": 1}
    usual = {"dim": 24, "sampling": "shared", "negatives": 4, "precision": "float32", "device": "cpu"}
    with using("twin"):
        data = {"train": FACTS, "valid": VALID, "test": test}
        model = relatum.train(data, name, types=TYPES, progress=False, **usual | sizes | stopping)
        asked = VALID + TESTS[0] + TESTS[1]
        scores = torch.from_numpy(np.stack([model.score(asked, side=side) for side in ("head", "tail")]))
    record = model.training
    assert len(record.checks) > 1
    checks = torch.tensor([record.step, record.kept_step, *(check["mrr"] for check in record.checks)])
    return {"weights": model.module.state_dict(), "scores": scores, "checks": checks}


@every_model
def test_other_test_facts_change_neither_weights_nor_scores(name):
    torch.testing.assert_close(*(outcome(name, test) for test in TESTS), rtol=0, atol=0)


def test_a_check_that_filtered_by_test_facts_would_be_noticed(monkeypatch):
    exam = run.Exam

    def weights(test):
        def leaky(self, graph, *rest, build=run.Validator.__init__):
            patch.setattr(run, "Exam", lambda triples, known, *sizes: exam(triples, graph.ids(), *sizes))
            build(self, graph, *rest)

        with monkeypatch.context() as patch:
            patch.setattr(run.Validator, "__init__", leaky)
            return outcome("complex", test)["weights"]

    with pytest.raises(AssertionError, match="not equal"):
        torch.testing.assert_close(*map(weights, TESTS), rtol=0, atol=0)
