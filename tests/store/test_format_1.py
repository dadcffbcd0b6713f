"""Models that were saved in format 1 must open in every later version, and give the same scores.

Running this file writes them again. That is right only until format 1 has been released.
"""

import json
import shutil
from pathlib import Path

import pytest

import relatum

STORED = Path(__file__).with_name("format-1")
MODELS = ("complex", "rotate")
TRAIN = [("Zoë", "knows", "Ann"), ("Ann", "knows", "Bo"), ("Bo", "lives in", "Port, North"), ("Zoë", "lives in", "nan")]
TEST = [("Ann", "lives in", "nan"), ("Bo", "knows", "stranger")]


def observed(model):
    scores = {side: model.score(TRAIN + TEST[:1], side=side).tolist() for side in ("tail", "head")}
    return scores | {"ranks": model.evaluate().ranks.ravel().tolist()}


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_its_stored_scores(name):
    model = relatum.load(STORED / name)
    expected = json.loads((STORED / f"{name}.json").read_bytes())
    assert model.graph.triples() == TRAIN + TEST
    assert observed(model) == {key: pytest.approx(values, abs=1e-4) for key, values in expected.items()}


def regenerate():
    for name in MODELS:
        shutil.rmtree(STORED / name, ignore_errors=True)
        model = relatum.train({"train": TRAIN, "test": TEST}, name, dim=4, epochs=40, device="cpu", progress=False)
        model.save(STORED / name)
        (STORED / name / ".relatum-lock").unlink(missing_ok=True)
        (STORED / f"{name}.json").write_text(json.dumps(observed(model)) + "\n")


if __name__ == "__main__":
    regenerate()
