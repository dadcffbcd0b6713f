"""`explain` and `rules`. Rules are read back from their text, and checked against the named facts."""

import json
import re
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import relatum
from relatum import RelatumError
from relatum.rules.applying import DESCRIBED

NAME = r'"(?:[^"\\]|\\.)*"|[^\s,()"]+'
ATOM = rf"({NAME})\(({NAME}), ({NAME})\)"


class Variable(str):
    pass


def parsed(rule):
    """The head and then the body, as (head, relation, tail)."""
    assert re.fullmatch(rf"{ATOM} if {ATOM}(, {ATOM})*", rule), rule

    def term(text):
        return json.loads(text) if text[0] == '"' else Variable(text) if re.fullmatch("[A-Z]", text) else text

    return [(term(head), term(relation), term(tail)) for relation, head, tail in re.findall(ATOM, rule)]


def check_reasons(explanation, facts):
    """Each rule, with one value for each variable, is the triple and its path."""
    triple = (explanation.head, explanation.relation, explanation.tail)
    assert set(explanation.facts) <= set(facts) - {triple}
    for reason in explanation.rules:
        values = {}
        for atom, fact in zip(parsed(reason.rule), [triple, *reason.path], strict=True):
            assert (
                tuple(values.setdefault(a, b) if type(a) is Variable else a for a, b in zip(atom, fact, strict=True))
                == fact
            )
        assert set(reason.path) <= set(explanation.facts)
    confidences = [reason.confidence for reason in explanation.rules]
    assert confidences == sorted(confidences, reverse=True)
    assert len({reason.rule for reason in explanation.rules}) == len(confidences)


def towns(lyon="Lyon", french="French", speaks="speaks"):
    """Most people speak the language of their town. p0 is not known to."""
    languages = {lyon: french, "Paris": french, "Bonn": "German", "Graz": "German", "Rome": "Italian"}
    births = [(f"p{number}", "born_in", town) for number, town in enumerate(list(languages) * 10)]
    facts = [(town, "language", language) for town, language in languages.items()] + births
    return facts + [(one, speaks, languages[town]) for one, _, town in births[5:]] + [("p1", speaks, "German")]


def trained(data, model="rules", **settings):
    return relatum.train(data, model, device="cpu", progress=False, **settings)


@pytest.fixture(scope="module")
def small():
    return trained({"train": towns()})


@pytest.fixture(scope="module")
def models(synthetic_model):
    graph, settings = synthetic_model.graph, {"effort": 0.1, "path_length": 3, "fold": False}
    auto = trained(graph, "auto", dim=32, epochs=3, **settings)
    return {"auto": auto, "rules": trained(graph, **settings), "complex": synthetic_model}


def test_rules_are_listed_by_name_with_their_figures(small):
    rules = small.rules("speaks", top=None).set_index("rule")
    path = rules.loc["speaks(X, Y) if born_in(X, A), language(A, Y)"]
    assert path.tolist() == ["speaks", "path", "tail", pytest.approx(45 / 51), 45, 46, pytest.approx(45 / 55)]
    constant = rules.loc["speaks(X, French) if born_in(X, Lyon)"]
    assert constant.tolist()[:-1] == ["speaks", "fixed tail", "both", pytest.approx(9 / 15), 9, 10]
    assert "speaks(X, French) if born_in(X, A)" in rules.index
    assert "language(X, Y) if born_in(A, X), speaks(A, Y)" in set(small.rules("language")["rule"])


def test_every_rule_is_listed_once(models):
    rules = models["rules"].rules(top=None)
    assert rules["rule"].is_unique
    assert len(rules) + rules["other_side"].count() == sum(models["rules"].training.rules.values())
    assert not (rules["other_side"] > rules["confidence"]).any()


def test_a_rule_with_constants_counts_what_its_text_says(synthetic_model):
    rules = synthetic_model.rules(top=None)
    facts = pd.DataFrame(synthetic_model.graph.triples("train"), columns=["h", "r", "t"])

    def members(atom):
        head, relation, tail = atom
        own, other, name = ("h", "t", tail) if type(head) is Variable and head == "X" else ("t", "h", head)
        return set(facts[own][(facts["r"] == relation) & ((facts[other] == name) | (type(name) is Variable))])

    for kind in ("fixed head", "fixed tail"):
        for row in rules[rules["kind"] == kind].sample(25, random_state=0).itertuples():
            variable = "X" if kind == "fixed tail" else "Y"
            atoms = [tuple(Variable("X") if term == variable else term for term in atom) for atom in parsed(row.rule)]
            head, body = map(members, atoms)
            assert (row.support, row.predictions) == (len(head & body), len(body)), row.rule


def test_the_top_rules_are_the_first_of_all(models):
    model = models["rules"]
    rules, some = model.rules(top=None), model.relations[:2]
    assert rules["confidence"].is_monotonic_decreasing
    pd.testing.assert_frame_equal(model.rules(top=30), rules[:30])
    chosen = rules[rules["relation"].isin(some)].reset_index(drop=True)
    pd.testing.assert_frame_equal(model.rules(some, top=7), chosen[:7])


def test_a_triple_is_explained_by_rules_paths_and_similar_facts(small):
    explanation = small.explain("p0", "speaks", "French", top=2)
    born = ("p0", "born_in", "Lyon")
    assert (explanation.rules[0].rule, explanation.rules[0].path) == (
        "speaks(X, Y) if born_in(X, A), language(A, Y)",
        [born, ("Lyon", "language", "French")],
    )
    assert (explanation.known, explanation.probability, explanation.notes) == (False, None, [])
    assert [each.fact for each in explanation.similar] == [("p5", "speaks", "French"), ("p10", "speaks", "French")]
    assert explanation.similar[0].similarity == pytest.approx((2 / (2 * 4) ** 0.5 + 1) / 2)
    assert explanation.facts.count(born) == 1
    assert "right in 45 of 46 predicted tails; here:\n         born_in(p0, Lyon)\n" in str(explanation)


@pytest.mark.parametrize("name", ["auto", "rules", "complex"])
def test_only_learned_facts_are_cited_and_they_fit_their_rules(models, name):
    model, kinds = models[name], Counter()
    facts = set(model.graph.triples("train"))
    for triple in model.graph.triples("test")[::40] + model.graph.triples("train")[::800]:
        explanation = model.explain(*triple, top=40)
        check_reasons(explanation, facts)
        kinds.update((reason.kind, reason.side) for reason in explanation.rules)
        assert explanation.known
        assert ("held out" in explanation.notes[0]) == (triple not in facts)
        assert ("does not itself use" in str(explanation)) == (name == "complex" and explanation.fired > 0)
    assert len(kinds) == 4
    assert (explanation.score, explanation.probability) == (model.score([triple])[0], model.probability([triple])[0])
    assert bool(model.rules().attrs["notes"]) == (name == "complex")


def test_facts_that_were_folded_in_are_cited():
    model = trained(towns(), valid_share=0.2, test_share=0.2)
    cited = {fact for number in range(20) for fact in model.explain(f"p{number}", "speaks", "French", top=30).facts}
    assert cited & set(model.graph.triples("test"))


def test_the_best_rule_is_the_one_that_the_model_saw(models):
    model, best = models["auto"], [DESCRIBED.index(f"{kind} best") for kind in ("path", "answer", "asker")]
    for (head, relation, tail), named in zip(
        model.graph.ids("test")[:15].tolist(), model.graph.triples("test"), strict=False
    ):
        queries = [head, tail], [relation, relation + len(model.relations)], [[tail], [head]]
        seen = model.module.background.reasoner.described(*map(np.array, queries))[..., best].max()
        assert sum(reason.confidence for reason in model.explain(*named, top=1).rules) == pytest.approx(seen)


def test_reasons_are_varied():
    """Five clubs tell the same story, and a town tells a slightly weaker one."""
    people = [f"p{number}" for number in range(24)]
    facts = [(one, "member_of", f"club{club}") for one in people[:20] for club in range(5)]
    facts += [(one, "born_in", "Lyon") for one in people] + [(one, "speaks", "French") for one in people[1:20]]
    model = trained({"train": facts}, path_length=1)
    everything = model.explain("p0", "speaks", "French", top=100).rules
    assert {reason.path[0][1] for reason in everything[:5]} == {"member_of"}
    assert [reason.path[0][1] for reason in model.explain("p0", "speaks", "French", top=2).rules] == [
        "member_of",
        "born_in",
    ]


def test_similar_facts_are_those_of_the_nearest_vectors(synthetic_model):
    head, relation, tail = triple = synthetic_model.graph.triples("train")[0]
    units = (vectors := synthetic_model.vectors()).div(np.linalg.norm(vectors, axis=1), axis=0)
    heads, tails = units @ units.loc[head], units @ units.loc[tail]
    others = [fact for fact in synthetic_model.graph.triples("train") if fact[1] == relation and fact != triple]
    means = {fact: (heads[fact[0]] + tails[fact[2]]) / 2 for fact in others}
    found = {each.fact: each.similarity for each in synthetic_model.explain(*triple).similar}
    assert found == pytest.approx(dict(Counter(means).most_common(5)), abs=1e-5)


@pytest.mark.parametrize("name", ["auto", "rules"])
def test_removing_the_cited_facts_lowers_the_score_more_than_removing_others(models, name):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/faithfulness.py"))
    found = script["summary"](script["drops"](models[name], 20))
    assert (found["predictions"] >= 15).all()
    assert (found["cited"] > found[["random", "nearby"]].abs().max(axis=1)).all()
    assert (found[["beats random", "beats nearby"]] >= 0.75).all(axis=None)


def test_an_unsupported_triple_says_so(small, untrained):
    explanation = small.explain("French", "born_in", "p0")
    assert (explanation.fired, explanation.facts) == (0, [])
    assert "No rule supports this triple" in str(explanation)
    for model in (untrained({"train": [("a", "r", "b")]}), trained({"train": [("a", "r", "b")]})):
        assert model.explain("a", "r", "b").facts == []
        assert model.rules().shape == (0, small.rules().shape[1])


def test_a_false_row_is_not_a_known_fact():
    rows = [(*fact, 1) for fact in towns()] + [("p0", "speaks", "French", -1)]
    model = trained({"train": pd.DataFrame(rows, columns=["head", "relation", "tail", "label"])})
    explanation = model.explain("p0", "speaks", "French")
    assert (explanation.known, explanation.notes) == (False, ["The graph lists this triple as false."])


def test_no_name_makes_a_rule_ambiguous(odd_names):
    names = [*odd_names, "X", "Y", "A", "a) if b(X", '"X"', "\\"]
    for lyon, french, speaks in zip(names, names[1:] + names[:1], names[2:] + names[:2], strict=True):
        facts = towns(lyon, french, speaks)
        explanation = trained({"train": facts}, path_length=1).explain("p0", speaks, french, top=50)
        check_reasons(explanation, facts)
        rules = [parsed(reason.rule) for reason in explanation.rules]
        assert [(Variable, str)] * 2 in [
            [(type(head), type(tail)) for head, _, tail in rule] for rule in rules if rule[1][2] == lyon
        ]
        assert str(explanation).replace("\n", "").isprintable()


def test_bad_questions_are_refused(small):
    with pytest.raises(RelatumError, match="Did you mean 'French'"):
        small.explain("p0", "speaks", "french")
    with pytest.raises(RelatumError, match="no entity"):
        small.explain(["p0", "p1"], "speaks", "French")
    with pytest.raises(RelatumError, match="no relation 'speak'"):
        small.rules("speak")
    with pytest.raises(RelatumError, match="top must be"):
        small.explain("p0", "speaks", "French", top=0)


def test_the_commands(cli):
    town = "[red]\x1b[2J"
    model = trained({"train": towns(lyon=town)}, out="m")
    explanation, command = model.explain("p0", "speaks", "French"), ("explain", "m", "p0", "speaks", "French")
    assert cli(*command, "--json").json == json.loads(json.dumps(explanation.to_dict()))
    assert cli(*command).out == cli(*command, terminal=True).out == f"{explanation}\n"
    assert 'born_in(p0, "[red]\\u001b[2J")' in str(explanation)
    assert "no entity 'nobody'" in cli("explain", "m", "nobody", "speaks", "French").error

    listed = cli("rules", "m", "--relation", "speaks", "--top", "all", "--json").json
    assert [row["rule"] for row in listed] == model.rules("speaks", top=None)["rule"].tolist()
    assert cli("rules", "m", "--top", 2, "--out", "rules.csv").status == 0
    assert pd.read_csv("rules.csv")["rule"].tolist() == model.rules(top=2)["rule"].tolist()


def test_the_commands_say_whose_rules_they_are(cli, synthetic_folder, odd_folder):
    assert "does not itself use" in cli("rules", synthetic_folder, "--json").err
    assert "no such rules" in cli("rules", odd_folder, "--relation", "to").err
