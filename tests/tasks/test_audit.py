"""`audit` finds planted mistakes in any part, by the other facts alone."""

import numpy as np
import pandas as pd
import pytest
import torch

import relatum
from relatum import RelatumError
from relatum.tasks import audit, critic, witness

PEOPLE, TOWNS = 120, 12
WRONG = {"train": ("p3", "lives in", "=town8"), "valid": ("p4", "speaks", "l3"), "test": ("p5", "knows", "p66")}
LONE = [("hermit", "lives in", "=town0"), ("p0", "hums", "p1")]
COLUMNS = ["head", "relation", "tail", "score", "likelier_head", "likelier_tail"]


@pytest.fixture(scope="module", autouse=True)
def _brief():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(witness, "DIM", 32)
        patch.setattr(witness, "STEPS", 60)
        yield


@pytest.fixture(scope="module")
def model(untrained):
    """People live in one town, speak its language and know their neighbours. The model itself has learned nothing."""
    facts = []
    for one in range(PEOPLE):
        facts += [(f"p{one}", "lives in", f"=town{one % TOWNS}")] * (one != 3)
        facts += [(f"p{one}", "speaks", f"l{one % 4}")] * (one != 4)
        facts += [(f"p{one}", "knows", f"p{(one + step * TOWNS) % PEOPLE}") for step in (-2, -1, 1, 2)]
    parts = {"train": [*facts, WRONG["train"]], "valid": [WRONG["valid"], facts[0]], "test": [WRONG["test"], *LONE]}
    return untrained(parts)


@pytest.fixture(scope="module")
def report(model):
    return model.audit(top=None, progress=False)


def rows(frame):
    return list(frame[COLUMNS[:3]].itertuples(index=False, name=None))


def test_the_mistakes_of_every_part_come_first(report):
    assert list(report.columns) == COLUMNS
    assert set(WRONG.values()) <= set(rows(report)[:6])
    assert report["score"].dropna().is_monotonic_increasing
    assert report["score"].iloc[0] < 0 < report["score"].median()


def test_every_fact_is_listed_once_and_those_that_cannot_be_judged_last(model, report):
    assert sorted(rows(report)) == sorted(set(model.graph.triples()))
    assert set(rows(report)[-2:]) == set(LONE) == set(rows(report[report["score"].isna()]))
    assert report.attrs["notes"][0].startswith("2 facts could not be judged")


def test_the_right_answer_is_offered_and_never_a_known_one(model, report):
    offered = report.set_index(COLUMNS[:3])["likelier_tail"]
    assert (offered[WRONG["train"]], offered[WRONG["valid"]]) == ("=town3", "l0")
    mended = {new for h, r, t, _, head, tail in report.to_numpy() for new in ((head, r, t), (h, r, tail))}
    assert not mended & set(model.graph.triples())


def test_no_witness_has_learned_what_it_is_asked_and_a_choice_changes_no_score(model, report, monkeypatch):
    asked, evidence = [], witness.Witness.evidence

    def watched(self, triples):
        asked.append(set(map(tuple, triples.tolist())) & set(map(tuple, self.background.facts.tolist())))
        return evidence(self, triples)

    monkeypatch.setattr(witness.Witness, "evidence", watched)
    state = torch.manual_seed(5).get_state()
    some = model.audit(["speaks", "hums"], top=7, progress=False)
    assert len(asked) > audit.FOLDS
    assert not any(asked)
    assert torch.equal(state, torch.get_rng_state())
    pd.testing.assert_frame_equal(some, report[report["relation"] == "speaks"][:7].reset_index(drop=True), atol=1e-4)


def test_a_fact_and_its_mirror_are_in_different_folds_of_equal_size():
    random = np.random.default_rng(0)
    pairs = np.unique(np.sort(random.integers(60, size=(300, 2))), axis=0)
    facts = np.insert(pairs[pairs[:, 0] != pairs[:, 1]], 1, 0, axis=1)
    folds = audit.dealt(np.concatenate([facts, facts[:, ::-1]]), random)
    assert (folds[: len(facts)] != folds[len(facts) :]).all()
    assert np.ptp(np.bincount(folds)) <= 1


def test_a_critic_gives_the_log_ratio_of_the_densities_whatever_the_share_of_facts():
    torch.manual_seed(0)
    is_fact = torch.arange(20_000) < 4000
    evidence = (torch.randn(len(is_fact)) + is_fact - 0.5)[:, None, None].expand(-1, 2, 1)
    points = torch.tensor([-1.0, 0, 1])  # For unit normals at 0.5 and -0.5, the log ratio at x is x.
    found = critic.Critic(evidence, is_fact)(points[:, None, None].expand(-1, 2, 1))
    assert found.tolist() == pytest.approx(points.tolist(), abs=0.2)


@pytest.mark.parametrize(
    "facts",
    [
        [("a", "r", "b"), ("b", "r", "c")],
        [(f"a{at}", "r", "hub") for at in range(200)],
        [("a", f"r{at}", "b") for at in range(60)],
        [(f"a{one}", "r", f"a{other}") for one in range(8) for other in range(8)],
    ],
    ids=["tiny", "star", "lone relations", "complete"],
)
def test_a_graph_that_teaches_nothing_is_refused(untrained, facts):
    with pytest.raises(RelatumError, match="too small or too sparse to audit"):
        untrained({"train": facts}).audit(progress=False)


def test_the_command(model, cli):
    model.save("m")
    ran = cli("audit", "m", "--relation", "lives in", "--top", "all", "--json")
    assert len(ran.json) == PEOPLE + 1
    assert tuple(ran.json[0].values())[:3] == WRONG["train"]
    assert ran.json[-1] == dict(zip(COLUMNS, (*LONE[0], None, "", ""), strict=True))
    assert "1 fact could not be judged" in ran.err
    assert "Did you mean 'speaks'?" in cli("audit", "m", "--relation", "speak").error


def test_rules_are_audited_too_and_alternatives_are_no_formulas(model, cli):
    parts = {name: model.graph.triples(name) for name in model.graph.parts}
    relatum.train(parts, "rules", effort=0.1, progress=False, out="m")
    first = cli("audit", "m", "--relation", "lives in", "--top", 1).out.splitlines()[1].split("\t")
    assert (first[2], first[-1]) == ("'=town8", "'=town3")
