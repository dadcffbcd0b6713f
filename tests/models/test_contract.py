"""What every model must do. A model without a restatement here fails the first test."""

import numpy as np
import pytest
import torch

import relatum
from relatum.graph.synthetic import PLANTED
from relatum.models import MODELS


def as_complex(row):
    real, imaginary = np.split(row, 2)
    return real + 1j * imaginary


# From the papers, on the vectors that a user is shown.
RESTATED = {
    ("transe", 1): lambda h, r, t: -np.abs(h + r - t).sum(),
    ("transe", 2): lambda h, r, t: -np.sqrt(((h + r - t) ** 2).sum()),
    ("distmult", None): lambda h, r, t: (h * r * t).sum(),
    ("complex", None): lambda h, r, t: (as_complex(h) * as_complex(r) * as_complex(t).conj()).real.sum(),
    ("rotate", None): lambda h, r, t: -np.abs(as_complex(h) * as_complex(r) - as_complex(t)).sum(),
}
every_model = pytest.mark.parametrize(("name", "norm"), RESTATED)
FACTS = [(f"e{i}", f"r{i % 3}", f"e{(5 * i + 1) % 11}") for i in range(11)]


def scrambled(name, norm, **settings):
    model = relatum.train(FACTS, name, norm=norm, dim=10, steps=1, progress=False, **settings)
    random = torch.Generator().manual_seed(1)
    for weight in model.module.parameters():
        weight.data = torch.randn(weight.shape, generator=random).to(weight.device)
    return model


def test_every_model_is_restated_and_cited():
    assert {name for name, _ in RESTATED} == set(MODELS)
    assert all(kind.citation and kind.__doc__ for kind in MODELS.values())


@every_model
@pytest.mark.parametrize("reciprocal", [True, False])
def test_scores_equal_the_formula(name, norm, reciprocal):
    model = scrambled(name, norm, reciprocal=reciprocal)
    entity, relation = model.vectors().astype(float), model.vectors(of="relations").astype(float)
    expected = [
        RESTATED[name, norm](entity.loc[h].to_numpy(), relation.loc[r].to_numpy(), entity.loc[t].to_numpy())
        for h, r, t in FACTS
    ]
    np.testing.assert_allclose(model.score(FACTS), expected, rtol=1e-4, atol=1e-4)


@every_model
def test_a_triple_scores_the_same_alone_among_tails_and_among_heads(name, norm):
    model = scrambled(name, norm, reciprocal=False)
    for head, relation, tail in FACTS[:4]:
        alone = model.score([(head, relation, tail)])[0]
        tails = model.predict(head=head, relation=relation, top=None, known=True).set_index("tail")
        heads = model.predict(relation=relation, tail=tail, top=None, known=True).set_index("head")
        assert [tails.score[tail], heads.score[head]] == pytest.approx([alone, alone], abs=1e-3)


@pytest.mark.parametrize(("name", "norm"), [key for key in RESTATED if key[0] != "rotate"])
def test_a_relation_query_gives_the_triple_the_same_score(name, norm):
    model = scrambled(name, norm).module.model
    head, relation, tail = torch.randn(3, 7, 10, generator=torch.Generator().manual_seed(0))
    by_tail = model.metric.paired(model.query(head, relation), model.key(tail))
    by_relation = model.metric.paired(model.relation_query(head, tail), (relation,))
    torch.testing.assert_close(by_relation, by_tail, rtol=1e-4, atol=1e-4)


@every_model
def test_gradients_are_finite_at_zero(name, norm):
    model = scrambled(name, norm).module.model.cpu()
    rows = torch.zeros(3, 10, requires_grad=True)
    relation = torch.zeros_like(model.relation_rows(3), requires_grad=True)
    (model.metric.paired(model.query(rows, relation), model.key(rows)) + model.cubes(rows)).sum().backward()
    assert rows.grad.isfinite().all()
    assert relation.grad.isfinite().all()


@every_model
def test_it_learns_and_survives_saving(name, norm, tmp_path):
    model = relatum.train(None, name, norm=norm, dim=64, epochs=12, progress=False)
    result = model.evaluate()
    assert result.mrr > 0.3 > 5 * result.baseline.mrr
    model.save(tmp_path / "m")
    assert relatum.load(tmp_path / "m").evaluate().mrr == result.mrr


def test_rotate_relations_have_unit_modulus():
    for row in scrambled("rotate", None).vectors(of="relations").to_numpy():
        np.testing.assert_allclose(np.abs(as_complex(row)), 1, rtol=1e-5)


def test_complex_learns_a_direction_that_distmult_cannot_express():
    def forward_wins(name):
        model = relatum.train(None, name, dim=64, epochs=12, reciprocal=False, progress=False)
        facts = [fact for fact in model.graph.triples("test") if fact[1] in PLANTED.antisymmetric]
        return np.mean(model.score(facts) > model.score([fact[::-1] for fact in facts]) + 1e-3)

    assert forward_wins("complex") > 0.95
    assert forward_wins("distmult") == 0


def test_an_odd_width_is_refused_for_complex_numbers():
    with pytest.raises(relatum.RelatumError, match=r"multiple of 2 for complex\. Try 8"):
        relatum.train(FACTS, "complex", dim=7)
