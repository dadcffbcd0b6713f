"""Models that were saved in format 1 must open in every later version, and give the same scores.

Running this file writes them again. That is right only until format 1 has been released.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest

import relatum

STORED = Path(__file__).with_name("format-1")
MODELS = ("complex", "rotate", "auto", "compgcn")
TRAIN = [("Zoë", "knows", "Ann"), ("Ann", "knows", "Bo"), ("Bo", "lives in", "Port, North"), ("Zoë", "lives in", "nan")]
TEST = [("Ann", "lives in", "nan"), ("Bo", "knows", "stranger")]

RING = [(f"n{at}", f"plus {step}", f"n{(at + step) % 80}") for at in range(80) for step in (1, 2, 3, 5)]
"""Enough for `auto` to have rules, a ranker, a calibration and a fold."""


def observed(model):
    if model.settings.model == "auto":
        asked = [*RING[:3], *((head, "plus 2", tail) for head, _, tail in RING[:12])]
        found = {"tail": model.score(asked).tolist(), "probability": model.probability(asked).tolist()}
        return found | {"ranks": model.evaluate(ties="best").ranks.ravel().tolist()}
    scores = {side: model.score(TRAIN + TEST[:1], side=side).tolist() for side in ("tail", "head")}
    return scores | {"ranks": model.evaluate().ranks.ravel().tolist()}


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_its_stored_scores(name):
    model = relatum.load(STORED / name)
    expected = json.loads((STORED / f"{name}.json").read_bytes())
    assert sorted(model.graph.triples()) == sorted(RING if name == "auto" else TRAIN + TEST)
    assert observed(model) == {
        key: pytest.approx(values, abs=1e-3 if name == "auto" else 1e-4) for key, values in expected.items()
    }


def regenerate(names):
    for name in names:
        shutil.rmtree(STORED / name, ignore_errors=True)
        data = RING if name == "auto" else {"train": TRAIN, "test": TEST}
        model = relatum.train(data, name, dim=4, epochs=40, device="cpu", progress=False)
        model.save(STORED / name)
        (STORED / name / ".relatum-lock").unlink(missing_ok=True)
        (STORED / f"{name}.json").write_text(json.dumps(observed(model)) + "\n")


if __name__ == "__main__":
    regenerate(sys.argv[1:] or MODELS)
