"""Evaluating on data that is read apart from the model."""

import numpy as np
import pytest

from relatum import RelatumError


def write(path, triples):
    path.write_text("".join("\t".join(triple) + "\n" for triple in triples), encoding="utf-8")
    return path


@pytest.mark.parametrize("part", ["test", None])
def test_the_models_own_data_gives_its_own_metrics(synthetic_model, tmp_path, part):
    file = write(tmp_path / "facts.tsv", sorted(synthetic_model.graph.triples(part)))
    result = synthetic_model.evaluate(file)
    assert result.figures() == pytest.approx(synthetic_model.evaluate().figures())
    assert result.protocol["split"] == "from facts.tsv"
    assert any("Left out 7,202 of 8,002" in note for note in result.notes) == (part is None)


@pytest.mark.parametrize("part", ["valid", "test"])
def test_a_folder_gives_the_part_that_is_named(synthetic_model, tmp_path, part):
    for name in ("train", "valid", "test"):
        write(tmp_path / f"{name}.tsv", synthetic_model.graph.triples(name))
    result = synthetic_model.evaluate(tmp_path, part=part)
    assert result.to_dict()[part] == synthetic_model.evaluate(part=part).figures()


def test_training_rows_never_flatter(synthetic_model):
    train, test = (synthetic_model.graph.triples(part) for part in ("train", "test"))
    result = synthetic_model.evaluate(train[:500] + test[:50])
    assert np.array_equal(result.ranks, synthetic_model.evaluate().ranks[:50])
    assert "Left out 500 of 550" in result.notes[0]
    with pytest.raises(RelatumError, match="trained on every fact"):
        synthetic_model.evaluate(train)


def test_the_overlap_of_a_given_split_does_not_pass_for_a_test(untrained, triples):
    parts = {"train": triples("a r b; b r c; c r d"), "test": triples("a r b; a r d")}
    model = untrained(parts)
    with pytest.raises(RelatumError, match="trained on every fact"):
        model.evaluate(parts["train"])
    again = model.evaluate(parts["test"])
    assert np.array_equal(again.ranks, model.evaluate().ranks)
    assert "trained on 1 of the 2 triples" in " ".join(again.notes)


def test_validation_rows_and_repeats_are_reported(synthetic_model):
    valid, test = (synthetic_model.graph.triples(part) for part in ("valid", "test"))
    notes = synthetic_model.evaluate(valid[:3] + test[:2] + test[:1]).notes
    assert notes[:2] == ("Removed 1 repeated row.", "The model's validation part holds 3 of the 5 triples.")


def test_new_facts_and_names_count_as_in_a_given_part(untrained, triples):
    train, test = triples("a r b; b r c; c r d; d s e"), triples("zz r a; a r c; a r d; a new e")
    model = untrained({"train": train})
    result, expected = model.evaluate(test), untrained({"train": train, "test": test}).evaluate()
    assert np.array_equal(result.ranks, expected.ranks)
    assert result.protocol["unseen"]["names"] == ["zz", "new"]
    assert "zz" not in model.graph.entities


def test_data_without_the_part_is_refused(synthetic_model, triples):
    with pytest.raises(RelatumError, match="has no test triples"):
        synthetic_model.evaluate({"train": triples("a r b")})
