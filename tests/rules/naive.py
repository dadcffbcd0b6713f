"""Small seeded graphs, and the rule engine restated with sets and loops."""

from collections import Counter, defaultdict
from functools import cache

import numpy as np

from relatum.rules.edges import Edges
from relatum.rules.reasoner import Reasoner, Rules
from relatum.rules.tables import DOUBT, SOMETHING


class Naive:
    """`answers[entity, slot]` is a set. The entity `SOMETHING` has the answers of all entities."""

    def __init__(self, facts):
        self.facts = np.array(facts, np.int32)
        self.entities, self.relations = int(self.facts[:, ::2].max()) + 1, int(self.facts[:, 1].max()) + 1
        self.edges, found = Edges.of(self.facts, self.entities, self.relations), defaultdict(set)
        for head, relation, tail in self.facts.tolist():
            for source, slot, target in ((head, relation, tail), (tail, self.inverse(relation), head)):
                found[source, slot].add(target)
                found[SOMETHING, slot].add(target)
        self.answers = dict(found)

    def inverse(self, slot):
        return (slot + self.relations) % (2 * self.relations)

    def of(self, entity, slot):
        return self.answers.get((entity, slot), set())

    def paths(self, entity, body):
        """Each path that meets no entity twice, with the chance that a random walk takes it."""
        paths = {(entity,): 1.0}
        for slot in body:
            paths = {
                (*path, end): chance / len(self.of(path[-1], slot))
                for path, chance in paths.items()
                for end in self.of(path[-1], slot) - set(path)
            }
        return paths

    def ends(self, entity, body):
        mass = Counter()
        for path, chance in self.paths(entity, body).items():
            mass[path[-1]] += chance
        return mass

    def measure(self, head, body):
        """Support, predictions and recall of a path rule."""
        support = predictions = chances = 0
        for entity in range(self.entities):
            if known := self.of(entity, head):
                ends = set(self.ends(entity, body))
                support, predictions = support + len(ends & known), predictions + len(ends)
                chances += sum(bool(ends - (known - {missing})) for missing in known)
        return support, predictions, support / (chances + DOUBT)

    def some_queries(self, count=25):
        """Entities and slots: of queries with answers, and of any."""
        random, asked = np.random.default_rng(0), [query for query in self.answers if query[0] != SOMETHING]
        others = random.integers([self.entities, 2 * self.relations], size=(count // 3, 2))
        return np.concatenate([random.permutation(asked)[:count], others]).T.copy()


def path_rules(rules):
    """Head and body, with support, predictions and recall."""
    head, body, _, *figures = (column.tolist() for column in rules.paths)
    return [
        (slot, tuple(step for step in steps if step >= 0), *rest)
        for slot, steps, *rest in zip(head, body, *figures, strict=True)
    ]


def constant_rules(rules):
    """Head and body as (entity, slot), with support and predictions."""
    rows = zip(*(column.tolist() for column in rules.constants[:4]), strict=True)
    return [((head & SOMETHING, head >> 32), (body & SOMETHING, body >> 32), *rest) for head, body, *rest in rows]


def random_facts(entities, relations, count, seed=0):
    return np.random.default_rng(seed).integers([entities, relations, entities], size=(count, 3))


def _tangled():
    """With loops, repeated facts, and pairs that several relations join, both ways."""
    facts = random_facts(12, 3, 45, 1)
    loops = [(entity, entity % 2, entity) for entity in range(6)]
    return np.concatenate([facts, facts[:8], facts[:15, ::-1], facts[10:25] * [1, 0, 1], loops])


def _wide():
    """Its 140 slots share the 64 bits of a mark, and the relations 0, 64 and 69 carry most facts."""
    return np.concatenate(
        [random_facts(20, 70, 70, 2), *(random_facts(20, 1, 30, r) + np.array([0, r, 0]) for r in (0, 64, 69))]
    )


GRAPHS = {
    "plain": lambda: random_facts(25, 3, 110),
    "tangled": _tangled,
    "wide": _wide,
    "one relation": lambda: random_facts(14, 1, 45, 3),
    "one fact": lambda: [(0, 0, 1)],
    "one loop": lambda: [(0, 0, 0)],
}
RULELESS = ("one fact", "one loop")


@cache
def mined(name):
    graph = Naive(GRAPHS[name]())
    return graph, Reasoner(Rules.mine(graph.edges, 3), graph.edges)
