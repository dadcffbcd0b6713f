"""Probabilities and their calibration."""

import numpy as np
import pytest
import torch
from scipy.special import logsumexp

import relatum
from relatum.evaluation.calibration import Judge, Sides

COLUMNS = ["head", "relation", "tail"]


def test_each_side_is_normalised_among_its_new_answers(synthetic_model):
    model, graph = synthetic_model, synthetic_model.graph
    trained, judge = set(graph.triples("train")), Judge(model.scorer, model._odds.learned, model.module.sizes)
    for part in ("test", "train"):
        sides = judge.sides(torch.from_numpy(graph.ids(part)[:4]).long(), 0.7)
        for row, (head, relation, tail) in enumerate(graph.triples(part)[:4]):
            for column, side in enumerate(("tail", "head")):
                every = [
                    (head, relation, each) if side == "tail" else (each, relation, tail) for each in model.entities
                ]
                rivals = [each for each in every if each not in trained and each != (head, relation, tail)]
                own, *others = model.score([(head, relation, tail), *rivals], side=side).astype(float)
                expected = [own, 0.7 * own - logsumexp(0.7 * np.array(others)), 1 + sum(each > own for each in others)]
                expected.append(len(trained.intersection(every)))
                assert [float(each[row, column]) for each in sides] == pytest.approx(expected, abs=2e-3)


def test_a_probability_rises_with_either_side(synthetic_model):
    calibration, steps = synthetic_model._trained.calibration, torch.linspace(-15, 8, 200)
    for side in (0, 1):
        scores, ranks = torch.zeros(200, 2), torch.full((200, 2), 3)
        scores[:, side], ranks[:, side] = steps, torch.arange(200, 0, -1)
        logits = calibration.figures(Sides(scores, scores, ranks, torch.ones_like(ranks))) @ calibration.weights
        assert (logits.diff() > 0).all()


def test_predict_gives_the_probability_of_each_triple(synthetic_model):
    head, relation, tail = synthetic_model.graph.triples("test")[0]
    for given in ({"head": head, "relation": relation}, {"relation": relation, "tail": tail}, {"head": head}):
        found = synthetic_model.predict(**given, known=True)
        assert found["probability"].between(0, 1).all()
        np.testing.assert_allclose(synthetic_model.probability(found[COLUMNS]), found["probability"], atol=1e-4)


@pytest.mark.parametrize("name", ["complex", "transe", "rules"])
def test_probabilities_match_the_shares_of_held_out_answers(name):
    settings = {"effort": 0.2} if name == "rules" else {"dim": 64, "epochs": 10}
    model = relatum.train(relatum.read("synthetic").split(1), name, device="cpu", progress=False, **settings)
    trained, held = set(model.graph.triples("train")), set(model.graph.triples("valid") + model.graph.triples("test"))
    chances, truth = [], []
    for head, relation, tail in model.graph.triples("test")[:150]:
        for given in ({"head": head}, {"tail": tail}):
            found = model.predict(relation=relation, known=True, top=None, probability=False, **given)
            new = [each for each in found[COLUMNS].itertuples(index=False, name=None) if each not in trained][:10]
            chances += model.probability(new).tolist()
            truth += [each in held for each in new]
    gaps = np.bincount((10 * np.array(chances)).astype(int), np.array(chances) - truth)
    result = model.evaluate(task="calibration")
    assert np.abs(gaps).sum() / len(truth) < 0.04
    assert result.error < 0.03
    assert result.error == pytest.approx(
        sum(abs(b["probability"] - b["true"]) * b["rows"] for b in result.bins) / 16_000
    )


def test_labelled_false_rows_set_the_meaning(tmp_path):
    """With three false rows for each true one, a quarter of such rows are true."""
    graph, random = relatum.read("synthetic").split(0), np.random.default_rng(0)
    facts = set(graph.triples())
    for part in ("train", "valid", "test"):
        true = graph.triples(part)
        (tmp_path / f"{part}.tsv").write_text("".join("\t".join(each) + "\n" for each in true))
        tails = {relation: [t for _, r, t in true if r == relation] for relation in graph.relations}
        false = {(head, relation, str(random.choice(tails[relation]))) for head, relation, _ in true * 3} - facts
        if part != "train":
            (tmp_path / f"{part}_negatives.tsv").write_text("".join("\t".join(each) + "\n" for each in sorted(false)))
    model = relatum.train(tmp_path, "complex", dim=32, epochs=3, device="cpu", progress=False)
    result = model.evaluate(task="calibration")
    assert model.training.calibration["labelled"]
    assert "labelled" in result.protocol["on"]
    assert result.error < 0.04
    assert model.probability([*true, *false]).mean() == pytest.approx(len(true) / (len(true) + len(false)), abs=0.03)


def test_calibration_has_no_ties_and_no_breakdown(synthetic_model):
    for options in ({"ties": "best"}, {"by": "relation"}):
        with pytest.raises(relatum.RelatumError, match="Leave"):
            synthetic_model.evaluate(task="calibration", **options)


def test_valid_triples_that_were_trained_on_calibrate_nothing(untrained, triples):
    model = untrained({"train": triples("a r b; b r c"), "valid": triples("a r b")})
    with pytest.raises(relatum.RelatumError, match="no validation triples"):
        model.probability(triples("a r c"))


def test_a_fact_read_backwards_is_improbable_although_it_scores_well():
    facts = [(f"p{one}", "lives in", f"town{one % 12}") for one in range(240)]
    facts += [(f"p{one}", "knows", f"p{(one + 12 * step) % 240}") for one in range(240) for step in range(1, 7)]
    model = relatum.train(facts, "distmult", dim=32, epochs=30, batch_size=128, device="cpu", progress=False)
    held = [fact for fact in model.graph.triples("test") if fact[1] == "lives in"]
    assert np.median(model.probability([fact[::-1] for fact in held])) < 0.15 < 0.5 < np.median(model.probability(held))
