"""Evidence, shortlists and groundings, against their restatements."""

from collections import defaultdict
from math import prod

import numpy as np
import pytest
from rules.naive import GRAPHS, RULELESS, Naive, constant_rules, mined, path_rules

from relatum.rules.applying import DESCRIBED
from relatum.rules.evidence import KINDS
from relatum.rules.grounding import fired_constants, fired_paths
from relatum.rules.reasoner import Reasoner
from relatum.rules.tables import DOUBT, SOMETHING

every_graph = pytest.mark.parametrize("name", GRAPHS)
LENGTHS = ("best of 1 step", "best of 2 steps", "best of 3 steps", "best of more steps")


def votes(graph, paths, constants, entity, slot):
    """For each answer, the confidences by kind of rule and by length, and the shares."""
    found, known = defaultdict(lambda: defaultdict(list)), graph.of(entity, slot)
    for head, body, support, predictions, recall in paths:
        ends = graph.ends(entity, body) if head == slot else {}
        for end, mass in ends.items():
            for key in ("path", LENGTHS[min(len(body), 4) - 1]):
                found[end][key].append(support / (predictions + DOUBT))
            found[end]["share"].append(recall * mass / sum(ends[each] for each in ends.keys() - known | {end}))
    for head, body, support, predictions in constants:
        if head[1] == graph.inverse(slot) and entity in graph.of(*body):
            found[head[0]]["answer"].append(support / (predictions + DOUBT))
        for answer in graph.of(*body) if head == (entity, slot) else ():
            found[answer]["asker"].append(support / (predictions + DOUBT))
    return found


def evidence(vote):
    figures = {name: max(vote[name], default=0) for name in LENGTHS}
    figures |= {"best share": max(vote["share"], default=0), "sum of shares": sum(vote["share"])}
    against = 1 - min(figures["best share"], 0.99)
    for kind in KINDS:
        best = [*sorted(vote[kind], reverse=True), 0, 0, 0][:3]
        figures |= {f"{kind} {place}": each for place, each in zip(("best", "second", "third"), best, strict=True)}
        figures[f"{kind} sum"] = sum(vote[kind])
        against *= prod(1 - each / 2**place for place, each in enumerate(best))
    return figures | {"strength": 1 - against}


def counts(graph, entity, slot, answer):
    back, has = graph.inverse(slot), lambda each: graph.of(SOMETHING, graph.inverse(each))
    slots = [each for owner, each in graph.answers if owner == answer]
    usual = [(each != back) * len(has(each) & has(back)) / (len(has(each)) + DOUBT) for each in slots] or [0]
    return {
        "joined": sum(entity in graph.of(answer, each) for each in slots),
        "times answer": len(graph.of(answer, back)),
        "times asker": len(graph.of(answer, slot)),
        "usual answer": max(usual),
        "fits slot": sum(usual) / len(usual),
    }


def strengths(reasoner, entities, slots):
    out = np.zeros((len(slots), reasoner.edges.entities), np.float32)
    reasoner.add_strengths(entities, slots, out)
    return out


def check_evidence(graph, reasoner):
    entities, slots = graph.some_queries()
    described = reasoner.described(entities, slots, np.tile(np.arange(graph.entities), (len(slots), 1)))
    rules = path_rules(reasoner.rules), constant_rules(reasoner.rules)
    for entity, slot, rows in zip(entities.tolist(), slots.tolist(), described, strict=True):
        found = votes(graph, *rules, entity, slot)
        expected = [evidence(found[each]) | counts(graph, entity, slot, each) for each in range(graph.entities)]
        columns = [DESCRIBED.index(name) for name in expected[0]]
        np.testing.assert_allclose(rows[:, columns], [list(row.values()) for row in expected], 1e-4, 1e-6)
    np.testing.assert_allclose(strengths(reasoner, entities, slots), described[..., DESCRIBED.index("strength")])


@every_graph
def test_evidence_is_what_the_rules_say(name):
    check_evidence(*mined(name))


def test_rules_apply_to_other_facts_than_they_were_mined_from():
    graph, reasoner = mined("plain")
    other = Naive([*graph.facts[40:], *graph.facts[:20, ::-1], (24, 2, 24)])
    check_evidence(other, Reasoner(reasoner.rules, other.edges))


@every_graph
@pytest.mark.parametrize("size", [1, 2, 7, 40])
def test_a_shortlist_is_the_best_by_score_then_by_rules(name, size):
    graph, reasoner = mined(name)
    entities, slots = graph.some_queries()
    scores = np.random.default_rng(0).normal(size=(len(slots), graph.entities)).astype(np.float32)
    lists, figures = reasoner.shortlists(entities, slots, scores, size)
    np.testing.assert_array_equal(figures, reasoner.described(entities, slots, lists))
    assert not figures[lists < 0].any()
    for *query, ids, score, strength in zip(
        entities, slots, lists.tolist(), scores, strengths(reasoner, entities, slots), strict=True
    ):
        new = [each for each in np.argsort(-score).tolist() if each not in graph.of(*query)]
        first, others = new[: size - size // 2], new[size - size // 2 :]
        proposed = sorted(filter(None, strength[others]), reverse=True)[: size // 2]
        by_rules = ids[len(first) :][: len(proposed)]
        assert sorted(strength[by_rules], reverse=True) == proposed
        assert len(set(by_rules) & set(others)) == len(proposed)
        assert ids == [*first, *by_rules, *(each for each in others if each not in by_rules), *[-1] * size][:size]


@every_graph
def test_a_path_rule_is_grounded_in_its_likeliest_path(name):
    graph, reasoner = mined(name)
    rules, seen = path_rules(reasoner.rules), 0
    for entity, slot in graph.some_queries(9).T.tolist():
        walks = {at: graph.paths(entity, body) for at, (head, body, *_) in enumerate(rules) if head == slot}
        for answer in range(graph.entities):
            chances = {at: [paths[path] for path in paths if path[-1] == answer] for at, paths in walks.items()}
            fired = fired_paths(graph.edges, reasoner.rules.paths, entity, slot, answer)
            assert fired.rules.tolist() == [at for at in chances if chances[at]]
            for at, row in zip(fired.rules, fired.entities, strict=True):
                path, seen = tuple(row[row >= 0].tolist()), seen + 1
                assert (path[-1], walks[at][path]) == (answer, pytest.approx(max(chances[at])))
    assert seen or name in RULELESS


@every_graph
def test_a_rule_with_constants_is_grounded_in_another_fact_than_the_triple(name):
    graph, reasoner = mined(name)
    rules, seen = constant_rules(reasoner.rules), 0
    for entity, slot in {rule[0] for rule in rules} | {(0, 0)}:
        own = [(at, body) for at, (head, body, *_) in enumerate(rules) if head == (entity, slot)]
        for answer in range(graph.entities):
            itself = {(entity, slot, answer), (answer, graph.inverse(slot), entity)}
            possible = {
                at: {
                    other
                    for other in graph.of(answer, graph.inverse(step))
                    if constant in (other, SOMETHING) and (other, step, answer) not in itself
                }
                for at, (constant, step) in own
            }
            fired = fired_constants(graph.edges, reasoner.rules.constants, entity, slot, answer)
            assert sorted(fired.rules) == [at for at in possible if possible[at]]
            for at, (start, other) in zip(fired.rules, fired.entities, strict=True):
                assert start == answer
                assert other in possible[at]
                seen += 1
    assert seen or name in RULELESS
