"""Labels and weights."""

import pytest

from relatum.errors import RelatumError


def table(name, *values):
    header = f"head;relation;tail;{name}\n" if name else ""
    return header + "".join(f"a;r;b{at};{value}\n" for at, value in enumerate(values))


@pytest.mark.parametrize(
    ("name", "true", "false"),
    [("", 1, -1), ("", 1, 0), ("", "True", "FALSE"), ("label", 1, 0), ("checked", "true", "false"), ("y", 1.0, -1.0)],
)
def test_false_rows_never_become_facts(load, name, true, false):
    graph = load(table(name, true, false, true))
    assert graph.triples() == [("a", "r", "b0"), ("a", "r", "b2")]
    assert [graph.entities[tail] for tail in graph.false["train"].ids[:, 2]] == ["b1"]
    assert graph.report["false_rows"] == 1


@pytest.mark.parametrize(("name", "values"), [("", (1, 1)), ("", (0, 1, 1, 2)), ("weight", (1, 0)), ("", (1, -1, 0.5))])
def test_other_numbers_are_an_ignored_column(load, name, values):
    graph = load(table(name, *values))
    assert len(graph.ids()) == len(values)
    assert graph.report["ignored_columns"] == [name or "4"]
    assert "--weight" in graph.notes[0]


@pytest.mark.parametrize(("name", "values"), [("negated", ("true", "false")), ("directed", (1, 0))])
def test_a_doubtful_label_is_asked_about(load, name, values):
    with pytest.raises(RelatumError, match="--label none"):
        load(table(name, *values))
    assert len(load(table(name, *values), label="none").ids()) == 2
    assert load(table(name, *values), label=name).triples() == [("a", "r", "b0")]


@pytest.mark.parametrize("wrong", ["flase", ""])
def test_a_mistyped_label_is_an_error(load, wrong):
    with pytest.raises(RelatumError, match=f"line 3: '{wrong}' in column 4 is not a label"):
        load(table("", "true", "false", wrong))


def test_only_false_rows(load):
    with pytest.raises(RelatumError, match="every row is labelled false"):
        load(table("", -1, -1))


def test_a_triple_with_both_labels_is_reported(load):
    assert load("a,r,b,1\na,r,b,-1\n").report["true_and_false"] == 1


def test_weights_are_used_only_when_asked_for(load):
    text = "a\tr\tb\t2.0\nb\tr\tc\t0.5\n"
    assert load(text).parts["train"].weights is None
    assert load(text, weight=4).parts["train"].weights.tolist() == [2.0, 0.5]


def test_weights_follow_their_rows(load):
    graph = load("w;s;p;o;label\n1;a;r;b;1\n9;x;r;y;0\n;;;;\n0,5;b;r;c;1\n3;a;r;b;1\n", weight="w")
    assert graph.triples() == [("a", "r", "b"), ("b", "r", "c")]
    assert graph.parts["train"].weights.tolist() == [3.0, 0.5]
    assert graph.report["repeats_with_other_weights"] == 1


@pytest.mark.parametrize("wrong", ["", "high", "-2", "nan", "1e99", "1,250"])
def test_a_bad_weight_is_an_error(load, wrong):
    with pytest.raises(RelatumError, match=f"line 3: '{wrong}' in column 'w' is not a weight"):
        load(table("w", 2, wrong), weight="w")
