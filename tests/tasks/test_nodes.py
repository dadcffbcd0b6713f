"""Node classification, on a graph of people whose class is the field of the clubs that they are in."""

import numpy as np
import pandas as pd
import pytest

import relatum
from relatum import RelatumError
from relatum.encoders import ENCODERS

FIELDS = ["art", "law", "sport"]
CLASS_OF = {f"p{at}": FIELDS[max(0, at % 4 - 1)] for at in range(96)}
TRAIN, TEST = dict(list(CLASS_OF.items())[:72]), dict(list(CLASS_OF.items())[72:])
FACTS = [
    (person, relation, tail)
    for random in [np.random.default_rng(0)]
    for person, field in CLASS_OF.items()
    for relation, tail in [("in", f"{field}-club-{random.integers(3)}"), ("lives", f"town-{random.integers(5)}")]
]
QUICK = {"epochs": 1, "members": 1}


def classify(labels=TRAIN, source=FACTS, **options):
    return relatum.classify(source, labels, device="cpu", progress=False, **options)


def given(result):
    return result.nodes.query("part == 'train'").set_index("node")["label"].to_dict()


def write(path, rows, separator="\t"):
    path.write_text("".join(separator.join(row) + "\n" for row in rows), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def result():
    return classify(test=TEST, members=2)


def test_it_learns_and_gives_every_node_a_class(result):
    assert result.accuracy >= 0.95
    assert result.baseline["accuracy"] == 0.5
    assert result.baseline["macro_f1"] == pytest.approx(2 / 3 / 3)
    assert not any("away" in note for note in result.notes)
    nodes, chances = result.nodes.set_index("node"), result.probabilities
    assert set(nodes.index) == {name for head, _, tail in FACTS for name in (head, tail)}
    assert np.allclose(chances.sum(axis=1), 1)
    assert nodes["predicted"].to_dict() == chances.idxmax(axis=1).to_dict()
    assert nodes["probability"].to_dict() == chances.max(axis=1).to_dict()
    assert nodes["probability"][list(TEST)].mean() > 0.8


def test_test_labels_change_the_figures_and_nothing_else(result):
    other = {**dict.fromkeys(list(TEST)[:6], "law"), "p90": "new", "nobody": "art"}
    changed = classify(test=other | {"p0": "law"}, members=2)
    pd.testing.assert_frame_equal(changed.probabilities, result.probabilities, check_exact=True)
    pairs = [(label, result.probabilities.idxmax(axis=1).get(node)) for node, label in other.items()]
    truth, called = zip(*pairs, strict=True)
    f1 = [2 * pairs.count((c, c)) / (truth.count(c) + called.count(c)) for c in {*truth, *called} - {None}]
    assert changed.accuracy == sum(a == b for a, b in pairs) / 8
    assert changed.macro_f1 == pytest.approx(np.mean(f1))
    for told in ("Left out 1 node", "'nobody'", "'new'"):
        assert told in " ".join(changed.notes)


def test_a_held_out_share_is_not_learned_from():
    held = classify(CLASS_OF, test_share=0.25, **QUICK)
    tested = held.nodes.query("part == 'test'")
    assert tested["label"].value_counts().to_dict() == {"art": 12, "law": 6, "sport": 6}
    assert "24 of the 96 labels" in held.protocol["split"]
    noise = dict(zip(CLASS_OF, np.random.default_rng(0).choice(FIELDS, 96), strict=True))
    guessed = classify(noise, test_share=0.4, members=2)
    assert guessed.accuracy < 0.6
    assert guessed.nodes.query("part == 'test'")["probability"].mean() < 0.6
    untested = classify(test_share=0, **QUICK)
    assert (untested.test, given(untested)) == (None, TRAIN)


def test_every_class_keeps_a_label_to_learn_from():
    assert given(classify({"p0": "art", "p2": "law"}, members=1)) == {"p0": "art", "p2": "law"}
    assert set(given(classify(dict(list(TRAIN.items())[:8]), test_share=0.9, **QUICK)).values()) == set(FIELDS)


def test_which_relations_a_node_has_can_decide():
    facts = [(person, f"does-{field}", f"thing-of-{person}") for person, field in CLASS_OF.items()]
    assert classify(source=facts, test=TEST, members=1).accuracy == 1


@pytest.mark.parametrize(
    ("encoder", "variant"), [(name, variant) for name, kind in ENCODERS.items() for variant in kind.variants or [None]]
)
def test_every_encoder_learns_from_sampled_edges(encoder, variant):
    found = classify(test=TEST, encoder=encoder, variant=variant, fanout="8,4", members=1, epochs=15, lr=0.03)
    assert found.accuracy >= 0.7


def test_a_models_vectors_are_classified(synthetic_model, synthetic_folder, cli, tmp_path):
    vectors = synthetic_model.vectors()
    centred = (vectors - vectors.mean()).to_numpy()
    side = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    labels = pd.Series(np.where(side > np.median(side), "high", "low"), vectors.index)
    found = classify(labels, synthetic_model)
    assert found.accuracy > 0.85
    path = write(tmp_path / "labels.tsv", labels.items())
    assert cli("classify", synthetic_folder, path, "--json").json["test"] == found.test
    assert "dim would have no effect" in cli("classify", synthetic_folder, "--labels", path, "--dim", 8).error
    assert classify(labels, synthetic_folder, encoder="gcn", **QUICK).protocol["system"] == "gcn"


@pytest.mark.parametrize(
    "leak",
    [
        [(person, "leak", field) for person, field in CLASS_OF.items()],
        [(field, "leak", person) for person, field in CLASS_OF.items() if field != "law"],
    ],
)
def test_a_relation_that_gives_the_label_away_is_named_and_can_be_left_out(leak):
    (warning,) = [note for note in classify(source=FACTS + leak, **QUICK).notes if "away" in note]
    assert "'leak'" in warning
    assert not any("away" in note for note in classify(source=FACTS + leak, without="leak", **QUICK).notes)


def test_labels_come_as_people_keep_them(tmp_path):
    rows = list(TRAIN.items())
    frame = pd.DataFrame(rows, columns=["person", "field"])
    frame.to_csv(tmp_path / "indexed.csv")
    frame.to_excel(tmp_path / "book.xlsx", index=False)
    sources = [rows, frame, frame.set_index("person"), frame[["field", "person"]]]
    sources += [tmp_path / "indexed.csv", tmp_path / "book.xlsx"]
    sources += [write(tmp_path / "plain.txt", [*rows, rows[0], ("p95", ""), ("nobody", "art")], ";")]
    sources += [write(tmp_path / "wide.csv", [("class", "age", "id"), *((c, "3", n) for n, c in rows)], ",")]
    sources += [write(tmp_path / "triples.tsv", [(node, "is", label) for node, label in rows])]
    for source in sources:
        assert given(classify(source, test_share=0, **QUICK)) == TRAIN


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [("p0", "a"), ("p1", "b"), ("p0", "b")]}, "labels, row 3: 'p0' has the class 'b', but earlier 'a'"),
        ({"labels": {"p0": "a", "p1": "a", "x": "b"}}, "every labelled node of the graph has the class 'a'"),
        ({"labels": {"x": "a", "y": "b"}}, "names no node of the graph"),
        ({"labels": {name: f"{name}!" for name in TRAIN}}, "alone in their class"),
        ({"labels": []}, "has no labels"),
        ({"labels": 3}, "labels must be a file"),
        ({"labels": FACTS}, "cannot tell a node and a class"),
        ({"test": TRAIN}, "among the training labels"),
        ({"test": {"p90": "Art"}}, "Spell them alike"),
        ({"test": TEST, "test_share": 0.1}, "not both"),
        ({"encoder": "rgcn"}, "Did you mean"),
        ({"encoder": "none"}, "needs an encoder"),
        ({"heads": 2}, "heads would have no effect"),
        ({"variant": "block", "bases": 2}, "bases would have no effect"),
        ({"variant": "corr"}, "one of block, basis"),
        ({"fanout": "3,3,3"}, "Set layers to 3"),
        ({"without": "live"}, "Did you mean 'lives'"),
        ({"without": ["in", "lives"]}, "no facts"),
        ({"lr": 1e30}, "diverged"),
    ],
)
def test_bad_input_says_what_to_do(options, message):
    with pytest.raises(RelatumError, match=message):
        classify(**options)


def test_the_command_line(cli, tmp_path, result):
    facts = write(tmp_path / "facts.tsv", FACTS)
    labels, test = write(tmp_path / "labels.tsv", TRAIN.items()), write(tmp_path / "test.csv", TEST.items(), ",")
    found = cli("classify", facts, "--labels", labels, "--test", test, "--members", 2, "--device", "cpu", "--json").json
    assert (found["test"], found["nodes"]) == (result.test, result.nodes.to_dict("records"))
    assert "test.csv" in found["protocol"]["split"]

    odd = write(tmp_path / "odd.tsv", [(node, f"=[red]{label}\x1b") for node, label in TRAIN.items()])
    printed = cli("classify", facts, "--epochs", 1, odd, terminal=True).out
    assert all(text in printed for text in ("Macro-F1", "majority baseline", "held out", "=[red]art", "20 of 110"))
    assert "\x1b" not in printed
    assert cli("classify", facts, odd, "--epochs", 1, "--out", "classes.csv", "--json").json["out"] == "classes.csv"
    written = pd.read_csv(tmp_path / "classes.csv")
    assert (len(written), written["predicted"].str.startswith("=").any()) == (110, False)
    assert "--labels FILE" in cli("classify", facts).error
