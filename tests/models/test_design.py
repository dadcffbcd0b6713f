"""An encoder of another kind than the table trains and ranks through the same code, with no change to it."""

from torch import nn

import relatum
from relatum.models import embedding


def test_an_encoder_that_computes_its_rows_learns(monkeypatch):
    class Projected(embedding.Table):
        """As in a graph network, the rows are a function of the weights, computed once for each step."""

        def __init__(self, entities, relations):
            super().__init__(entities * 10, relations * 10)
            self.layer = nn.Linear(entities.shape[1], entities.shape[1])

        def forward(self):
            return self.layer(self.entities).tanh(), self.relations

    monkeypatch.setattr(embedding, "Table", Projected)
    model = relatum.train(None, "complex", dim=64, epochs=10, optimizer="adam", lr=0.01, progress=False)
    assert model.evaluate().mrr > 0.3
