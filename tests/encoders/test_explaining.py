"""Attention in explanations."""

import pytest
import torch
from models.forms import FACTS, trained

from relatum.encoders import ENCODERS
from relatum.kernels.backend import using

ATTENDING = [name for name, layer in ENCODERS.items() if layer.has_attention and name != "r-gae"]


@pytest.fixture(autouse=True)
def plain():
    with using("twin"):
        yield


def weights_at(explanation, entity):
    return {tuple(each.path): each.weight for each in explanation.attention if each.entity == entity}


@pytest.mark.parametrize("encoder", ATTENDING)
def test_every_fact_of_the_head_and_of_the_tail_has_its_share(encoder):
    explanation = trained("distmult", encoder=encoder, dim=8, steps=5).explain("fox", "near", "wood", top=99)
    assert set(explanation.facts) <= set(FACTS)
    for entity in ("fox", "wood"):
        weights = weights_at(explanation, entity)
        assert {path[0] for path in weights if len(path) == 1} == {fact for fact in FACTS if entity in fact}
        assert all(entity in path[-1] for path in weights if path)
        assert list(weights.values()) == sorted(weights.values(), reverse=True)
        assert encoder == "hran" or sum(weights.values()) == pytest.approx(1, abs=1e-5)  # Its gates are sigmoids.


def test_the_weights_are_those_that_make_the_row():
    model = trained("gat", dim=8, heads=1, steps=5)
    network, ids = model.module.encoder, {name: at for at, name in enumerate(model.entities)}
    rows = network.layers[0].weight(network.entities).detach()
    weights = weights_at(model.explain("fox", "near", "wood", top=99), "fox")
    heard = sum(weight * rows[ids[path[0][2] if path else "fox"]] for path, weight in weights.items())
    torch.testing.assert_close(torch.nn.functional.elu(heard), torch.tensor(model.vectors("fox").to_numpy()[0]))


def test_trars_attention_follows_the_relation_that_is_asked():
    model = trained("trar", dim=8, steps=5)
    one, other = (model.explain("cat", relation, "wood") for relation in ("eats", "near"))
    assert weights_at(one, "cat") != weights_at(other, "cat")
    assert weights_at(one, "wood") == weights_at(other, "wood")


def test_the_command_shows_attention_only_where_there_is_some(cli):
    for name in ("ragat", "r-gcn"):
        trained(name, dim=8).save(name)
    shown = cli("explain", "ragat", "fox", "near", "wood").out
    assert "attends to at fox" in shown
    assert "itself" in shown
    assert len(cli("explain", "ragat", "fox", "near", "wood", "--top", 2, "--json").json["attention"]) == 4
    assert cli("explain", "r-gcn", "fox", "near", "wood", "--json").json["attention"] == []
