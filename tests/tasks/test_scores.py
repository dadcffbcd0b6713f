"""Scoring triples, and looking up names."""

import numpy as np
import pandas as pd
import pytest

import relatum
from relatum import RelatumError

MODELS = [("complex", {}), ("distmult", {}), ("rotate", {}), ("transe", {"norm": 1}), ("transe", {"norm": 2})]


def test_a_file_is_scored_by_the_models_own_names(untrained, triples, tmp_path):
    model = untrained({"train": triples("a r b; b r c; c s d")})
    model.save(tmp_path / "m")
    loaded, expected = relatum.load(tmp_path / "m"), model.score([("c", "s", "d")])[0]
    (tmp_path / "one.tsv").write_text("c\ts\td\n")
    (tmp_path / "more.csv").write_text("tail,head,relation\na,d,r\nd,c,s\nb,a,r\nd,c,s\n")
    assert loaded.score(tmp_path / "one.tsv").tolist() == [expected]
    assert loaded.score(tmp_path / "more.csv")[[1, 3]].tolist() == [expected, expected]
    assert loaded.score([]).shape == (0,)


@pytest.mark.parametrize(("name", "options"), MODELS)
def test_without_reciprocals_a_triple_has_one_score(untrained, triples, name, options):
    model = untrained({"train": triples("a r b; b r c; c s d")}, name, reciprocal=False, **options)
    among_tails = model.predict("a", "r", known=True).set_index("tail")["score"]["b"]
    among_heads = model.predict(None, "r", "b", known=True).set_index("head")["score"]["a"]
    alone = [model.score([("a", "r", "b")], side=side)[0] for side in ("tail", "head")]
    assert [among_tails, among_heads, alone[1]] == pytest.approx([alone[0]] * 3, abs=1e-4)


@pytest.mark.parametrize("name", ["complex", "transe"])
def test_higher_is_better(name):
    facts = [(f"p{at}", "likes", f"q{at}") for at in range(6)]
    model = relatum.train({"train": facts}, name, dim=16, epochs=60, progress=False)
    others = [(f"p{at}", "likes", f"q{(at + 1) % 6}") for at in range(6)]
    assert (model.score(facts) > model.score(others)).all()


def test_rows_with_unknown_names_stop_or_are_left_unscored(untrained, triples):
    model = untrained({"train": triples("a r b; b r c"), "test": triples("a r zz")})
    rows = triples("a r b; a r zz; a q b; b r c")
    with pytest.raises(RelatumError, match=r"Row 2: .*'zz' occurs in no training fact.* 2 of the 4 rows.*--unknown"):
        model.score(rows)
    scores = model.score(rows, unknown="nan")
    assert np.isnan(scores).tolist() == [False, True, True, False]
    assert scores[::3].tolist() == model.score(rows[::3]).tolist()
    assert np.isnan(model.score(rows[1:2], unknown="nan")).all()
    with pytest.raises(RelatumError, match="side must be 'tail' or 'head'"):
        model.score(rows, side="both")


def test_a_name_is_looked_up_as_it_was_read(untrained):
    model = untrained({"train": pd.DataFrame({"head": [7.0, 8.0], "relation": "r", "tail": ["Zoë", "ZOË"]})})
    for given, name in ((7, "7"), (7.0, "7"), (np.int64(8), "8"), (" Zoe\u0308 ", "Zoë"), ("ZOË", "ZOË")):
        assert list(model.vectors(given).index) == [name]


@pytest.mark.parametrize(
    ("head", "relation", "advice"),
    [
        ("ASPIRIN", "treats", "no entity 'ASPIRIN'. Did you mean 'aspirin'?"),
        ("asprin", "treats", "Did you mean 'aspirin'?"),
        ("Fever", "treats", "Did you mean 'http://example.org/Fever'?"),
        ("aspirin", "traets", "no relation 'traets'. Did you mean 'treats'?"),
        ("0000", "treats", "Its names look like 'aspirin'"),
        ("", "treats", "Its names look like"),
        ("\udcff(", "treats", "Its names look like"),
        ("ibuprofenn", "treats", "Its names look like"),  # The near name has no vector.
    ],
)
def test_a_wrong_name_gets_advice(untrained, head, relation, advice):
    fact = ("aspirin", "treats", "http://example.org/Fever")
    model = untrained({"train": [fact], "test": [("ibuprofen", *fact[1:])]})
    with pytest.raises(RelatumError) as raised:
        model.predict(head, relation)
    assert advice in str(raised.value)
