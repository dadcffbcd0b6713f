"""What a model is checked on: a small graph that every model can learn, and weights of no special form."""

from functools import cached_property
from itertools import combinations, permutations, product
from typing import Any

import torch

from relatum.api.data import read
from relatum.api.model import Model
from relatum.api.runs import train
from relatum.graph.graph import Graph
from relatum.models.base import ScoringModel
from relatum.models.embedding import Embedding
from relatum.models.known import Known
from relatum.models.vocabulary import trained_first, trained_sizes
from relatum.settings import Settings
from relatum.training.defaults import complete

TEAMS, ROLES, MEMBERS = 15, "abc", 3

SHAKE = 0.15
"""The noise on each weight: enough to leave an identity or a zero behind, and too little to reach a ball's edge."""

SHORT_RUN, LONG_RUN = 40, 600
"""In steps. Only a model that has not learned after the first gets the second."""


def teams(by_role: bool) -> Graph:
    """In each team, a relation for each two roles links their members; or one relation links all to all."""
    facts, types = [], []
    for team in range(TEAMS):
        members = {role: [f"{role}{team}.{number}" for number in range(MEMBERS)] for role in ROLES}
        types += [(name, f"/member/{role}") for role, names in members.items() for name in names]
        if by_role:
            facts += [fact for a, b in combinations(ROLES, 2) for fact in product(members[a], [a + b], members[b])]
        else:
            facts += [(a, "with", b) for a, b in permutations((name for role in ROLES for name in members[role]), 2)]
    return read(facts, types=types).split(0, valid=0, test=0.1)


class Trial:
    """Settings that the model refuses raise their error here, before any check runs."""

    def __init__(self, kind: type[ScoringModel], given: dict[str, Any], device: torch.device) -> None:
        least = max(32, kind.least_dim)
        small: dict[str, Any] = {"dim": least + -least % len(kind.blocks), "batch_size": 128, "precision": "float32"}
        self.kind, self.device, self.given = kind, device, small | given
        self.graph = trained_first(teams(by_role=True))
        self.sizes = trained_sizes(self.graph)
        self.settings = complete(kind, Settings.of(self.given), self.sizes, False, device)
        Embedding.build(kind, self.settings, Known(self.graph, self.sizes, True), blank=True)
        self.facts = torch.from_numpy(self.graph.ids("train")).long()
        self.triples = self.facts[torch.randperm(len(self.facts))[:23]]

    def shaken(self, reciprocal: bool) -> Embedding:
        """A new module whose weights have all left their start."""
        module = Embedding.build(self.kind, self.settings, Known(self.graph, self.sizes, reciprocal))
        for weight in module.parameters():
            weight.data += SHAKE * torch.randn_like(weight)
        return module.to(self.device).eval()

    def trained(self, steps: int) -> Model:
        """A model without relation rows cannot tell roles apart, so it gets the graph that has none."""
        has_relations = self.shaken(True).encoder()[1].numel() > 0
        graph = self.graph if has_relations else teams(by_role=False)
        length: dict[str, Any] = {} if self.given.keys() & {"epochs", "steps", "time"} else {"steps": steps}
        return train(graph, self.kind, device=str(self.device), progress=False, **self.given | length)

    @cached_property
    def briefly_trained(self) -> Model:
        return self.trained(SHORT_RUN)
