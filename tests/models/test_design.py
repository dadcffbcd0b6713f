"""Models of other shapes than those that ship train and rank through the same code, with no change to it."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import relatum
from relatum.kernels.metric import Metric
from relatum.models import MODELS, embedding
from relatum.models.base import ScoringModel


class Trial(ScoringModel):
    spread = 0.1

    @classmethod
    def defaults(cls, sizes, given):
        return {"relation_weight": 0, "penalty": "none", "optimizer": "adam", "lr": 0.01}


class PairRE(Trial):
    """The relation's effect on the tail travels in the query."""

    name = "pairre"
    metric = Metric(lambda query, key: -(query[0] - query[1] * key[0]).abs().sum(-1))

    def relation_rows(self, count):
        return torch.randn(count, 2 * self.dim)

    def query(self, head, relation):
        on_head, on_tail = relation.chunk(2, -1)
        return F.normalize(head) * on_head, on_tail

    def key(self, entity):
        return (F.normalize(entity),)


class ConvE(Trial):
    """Weights of its own, batch norm, dropout, and a bias that is a scalar part of the key."""

    name = "conve"
    metric = Metric(lambda query, key: (query[0] * key[0]).sum(-1) + key[1])

    def __init__(self, dim):
        super().__init__(dim)
        layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Dropout(0.1), nn.Linear(144, dim)
        self.network = nn.Sequential(*layers)

    def entity_rows(self, count):
        return torch.randn(count, self.dim + 1) * self.spread

    def query(self, head, relation):
        return (self.network(torch.cat([head[:, :-1], relation[:, :-1]], 1).view(-1, 1, 8, 8)),)

    def key(self, entity):
        return entity[:, :-1], entity[:, -1]


@pytest.mark.parametrize("kind", [PairRE, ConvE])
def test_a_model_outside_the_package_learns_and_resumes(kind, monkeypatch, tmp_path):
    monkeypatch.setitem(MODELS, kind.name, kind)
    settings = {"dim": 32, "negatives": 64, "progress": False, "device": "cpu"}
    whole = relatum.train(None, kind.name, epochs=10, **settings)
    assert whole.evaluate().mrr > 0.2
    relatum.train(None, kind.name, steps=70, out=tmp_path, **settings)
    resumed = relatum.train(out=tmp_path, resume=True, steps=whole.training.step, **settings)
    assert resumed.evaluate().mrr == relatum.load(tmp_path).evaluate().mrr == whole.evaluate().mrr


def test_an_encoder_that_computes_its_rows_learns(monkeypatch):
    class Projected(embedding.Table):
        """As in a graph network, the rows are a function of the weights, computed once for each step."""

        def __init__(self, entities, relations):
            super().__init__(entities * 10, relations * 10)
            self.layer = nn.Linear(entities.shape[1], entities.shape[1])

        def forward(self):
            return self.layer(self.entities).tanh(), self.relations

    monkeypatch.setattr(embedding, "Table", Projected)
    assert relatum.train(dim=64, epochs=10, optimizer="adam", lr=0.01, progress=False).evaluate().mrr > 0.3
