"""Choose the rules to cite for a triple: confident ones that do not repeat each other."""

import numpy as np

from relatum.graph.keys import row_keys
from relatum.rules.compiled import Array
from relatum.rules.grounding import fired_constants, fired_paths
from relatum.tasks.rule_names import Clauses, RuleBook, backwards, highest

POOL = 40
"""For each reason that is wanted, so many of the most confident rules are considered."""
ALIKE = 0.5
"""While reasons are chosen, a rule's confidence is multiplied by this for each chosen one that it resembles."""

Triple = tuple[int, int, int]


def reasons_for(book: RuleBook, triple: Triple, top: int) -> tuple[Clauses, list[list[Triple]], int]:
    """The chosen rules, the most confident first; the facts of each one's body; and how many rules fire in all."""
    clauses, passed = _fired(book, triple)
    pool = highest(clauses.confidence, POOL * top)
    steps = zip(clauses.body[pool].tolist(), passed[pool].tolist(), strict=True)
    paths = [_facts(body, entities, book.edges.relations) for body, entities in steps]
    chosen = _varied(clauses.confidence[pool], paths, top)
    return clauses.rows(pool[chosen]), [paths[place] for place in chosen], len(passed)


def _fired(book: RuleBook, triple: Triple) -> tuple[Clauses, Array]:
    """The rules of both queries, and the entities that their bodies pass. Of a rule and its mirror, the better."""
    (head, relation, tail), pieces, rows = triple, [], []
    for query in ((head, relation, tail), (tail, relation + book.edges.relations, head)):
        paths = fired_paths(book.edges, book.rules.paths, *query)
        constants = fired_constants(book.edges, book.rules.constants, *query)
        filling = ((0, 0), (0, paths.entities.shape[1] - 2))
        pieces += [book.paths.rows(paths.rules), book.constants(constants.rules)]
        rows += [paths.entities if query == triple else backwards(paths.entities)]
        rows += [np.pad(constants.entities, filling, constant_values=-1)]
    clauses = Clauses.join(*pieces)
    order = highest(clauses.confidence, None)
    keys = row_keys(clauses.head, clauses.constant + 1, clauses.end + 1, *(clauses.body + 1).T)
    kept = order[np.sort(np.unique(keys[order], return_index=True)[1])]
    return clauses.rows(kept), np.concatenate(rows)[kept]


def _facts(body: list[int], entities: list[int], relations: int) -> list[Triple]:
    steps = zip(entities, body, entities[1:], strict=False)
    return [(a, slot, b) if slot < relations else (b, slot - relations, a) for a, slot, b in steps if slot >= 0]


def _varied(confidences: Array, paths: list[list[Triple]], top: int) -> list[int]:
    """Ascending places. Two paths are alike if they have the same relations, and again if they join the same pair."""
    if top >= len(paths):
        return list(range(len(paths)))
    relations = [sorted(relation for _, relation, _ in path) for path in paths]
    pairs = [{frozenset(fact[::2]) for fact in path} for path in paths]
    worth, chosen = np.log(confidences, dtype=np.float64), []
    for _ in range(top):
        chosen.append(best := int(worth.argmax()))
        worth += np.log(ALIKE) * np.array([each == relations[best] for each in relations])
        worth += np.log(ALIKE) * np.array([not pairs[best].isdisjoint(each) for each in pairs])
        worth[best] = -np.inf
    return sorted(chosen)
