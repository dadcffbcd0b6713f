"""What a step minimises, and which negatives it meets."""

from contextlib import nullcontext

import pandas as pd
import pytest
import torch
import torch.nn.functional as F

import relatum
from relatum.encoders.wiring import Pairs, Wiring
from relatum.kernels.backend import using
from relatum.kernels.segments import Segments
from relatum.models import MODELS
from relatum.models.vocabulary import trained_first, trained_sizes
from relatum.training import step
from relatum.training.defaults import complete
from relatum.training.trainer import Trainer

CPU = torch.device("cpu")
FACTS = [(f"e{i % 7}", f"r{i % 3}", f"e{(i * i + 1) % 13}") for i in range(20)]


def trainer_for(data=FACTS, **settings):
    graph = trained_first(relatum.read(data))
    torch.manual_seed(0)
    kind = MODELS[settings.get("model", "complex")]
    chosen = complete(kind, relatum.Settings(dim=8, precision="float32", **settings), trained_sizes(graph), False, CPU)
    trainer = Trainer(kind, graph, chosen, CPU)
    for weight in trainer.embedding.parameters():
        weight.data.normal_()
    return graph, trainer


def losses_of(trainer):
    return trainer.objective(torch.arange(len(trainer.objective)), lambda rows, ids: rows[ids])


@pytest.mark.parametrize("penalty", ["n3", "l2", "dura"])
def test_complex_against_all_entities_is_the_published_objective(penalty):
    graph, trainer = trainer_for(sampling="all", penalty=penalty, penalty_weight=0.3, relation_weight=0.7)
    entities, relations = (torch.complex(*rows.chunk(2, 1)) for rows in trainer.embedding.encoder())
    facts = torch.from_numpy(graph.ids("train")).long()
    heads, slots, tails = torch.cat([facts, facts.flip(1) + torch.tensor([0, 3, 0])]).T
    h, r, t = entities[heads], relations[slots], entities[tails]
    sizes = {
        "n3": h.abs() ** 3 + r.abs() ** 3 + t.abs() ** 3,
        "l2": h.abs() ** 2 + r.abs() ** 2 + t.abs() ** 2,
        "dura": (h.abs() ** 2 + t.abs() ** 2) * (0.5 + 1.5 * r.abs() ** 2),
    }
    expected = F.cross_entropy(((h * r) @ entities.conj().T).real, tails, reduction="none")
    expected += 0.7 * F.cross_entropy(((h * t.conj()) @ relations.T).real, slots, reduction="none")
    torch.testing.assert_close(losses_of(trainer), expected + 0.3 * sizes[penalty].sum(1), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("sampling", ["own", "shared"])
@pytest.mark.parametrize("sampler", ["uniform", "degree"])
def test_a_large_sample_gives_the_softmax_over_all_entities(sampling, sampler):
    sampled = losses_of(trainer_for(sampling=sampling, sampler=sampler, negatives=60_000)[1])
    torch.testing.assert_close(sampled, losses_of(trainer_for(sampling="all")[1]), rtol=0, atol=0.1)


@pytest.mark.parametrize("loss", ["softmax", "multi-label", "self-adversarial", "logistic", "margin"])
def test_a_weight_scales_its_triples_whole_loss(loss):
    frame = pd.DataFrame({"head": ["a", "b"], "relation": "r", "tail": ["b", "c"], "w": [2.0, 0.5]})
    plain = losses_of(trainer_for(frame.drop(columns="w"), loss=loss)[1])
    weighted = losses_of(trainer_for(relatum.read(frame, weight="w"), loss=loss)[1])
    torch.testing.assert_close(weighted, plain * torch.tensor([2, 0.5, 2, 0.5]))


def test_weights_of_one_equal_no_weights():
    frame = pd.DataFrame(FACTS, columns=["head", "relation", "tail"])
    weighted = relatum.train(frame.assign(w=1.0), "complex", weight="w", dim=8, epochs=3, device="cpu")
    assert weighted.vectors().equals(relatum.train(frame, "complex", dim=8, epochs=3, device="cpu").vectors())


def test_typed_negatives_come_from_the_same_slot_of_the_relation():
    facts = [("d1", "treats", "x1"), ("d2", "treats", "x2"), ("p", "knows", "q")]
    graph, trainer = trainer_for(facts, sampler="typed", negatives=50)
    drawn = trainer.objective.negatives.draw(trainer.objective.queries).ids
    names = [{graph.entities[each] for each in row} for row in drawn.tolist()]
    assert names == [{"x1", "x2"}, {"x1", "x2"}, {"q"}, {"d1", "d2"}, {"d1", "d2"}, {"p"}]


def test_neighbours_are_the_entity_itself_and_those_that_other_relations_join_to_it():
    facts = [("a", "r", "b"), ("a", "r", "c"), ("a", "s", "d"), ("e", "s", "a"), ("a", "s", "b"), ("e", "s", "f")]
    graph, trainer = trainer_for(facts, sampling="shared", neighbours=256)
    objective, first = trainer.objective, torch.zeros(100, dtype=torch.int64)
    ids, log_weights = objective.neighbours.draw(objective.queries.rows(first), objective.targets[first])
    mass = torch.zeros(len(graph.entities)).index_add(0, ids.flatten(), log_weights.exp().flatten()) / len(first)
    expected = {"a": 20, "b": 0, "c": 0, "d": 1, "e": 1, "f": 0}  # b is the answer, and c is another.
    assert dict(zip(graph.entities, mass.tolist(), strict=True)) == pytest.approx(expected, abs=0.05)


def test_bernoulli_favours_corrupting_the_side_that_has_one_answer():
    # Three tails for each head and one head for each tail: the head is corrupted with probability 3 / (3 + 1).
    _, trainer = trainer_for([("p", "parent_of", child) for child in "abc"], sampler="bernoulli", sampling="own")
    assert trainer.objective.weights.tolist() == [0.5] * 3 + [1.5] * 3


@pytest.mark.parametrize("name", ["adagrad", "adam"])
@pytest.mark.parametrize("sampling", ["own", "shared", "all"])
def test_steps_equal_autograd_and_torch_optim(name, sampling):
    settings = {"optimizer": name, "lr": 0.01, "sampling": sampling, "batch_size": 4}
    (_, fused), (_, plain) = (trainer_for(**settings, negatives=None if sampling == "all" else 2) for _ in range(2))
    kind = {"adagrad": torch.optim.Adagrad, "adam": torch.optim.Adam}[name]
    optimizer = kind(plain.embedding.parameters(), lr=0.01)
    for number, examples in enumerate(torch.arange(40).split(4), 1):
        torch.manual_seed(number)
        fused.optimizer.set_rate(0.01, number)
        fused.step(examples)
        torch.manual_seed(number)
        optimizer.zero_grad()
        with using("twin"):
            plain.objective(examples, lambda rows, ids: rows[ids]).mean().backward()
        optimizer.step()
    torch.testing.assert_close(fused.embedding.state_dict(), plain.embedding.state_dict(), rtol=1e-3, atol=1e-3)


def test_a_batch_in_pieces_or_filled_out_for_capture_learns_the_same():
    whole, pieces, padded = (trainer_for(batch_size=16)[1] for _ in range(3))
    pieces.step.piece = 3
    captured = step.CapturedStep(padded.objective, padded.optimizer, 16)
    for examples in torch.arange(40).split(16):
        for trainer in (whole, pieces, padded):
            trainer.optimizer.set_rate(0.01, 1)
        whole.step(examples)
        pieces.step(examples)
        captured.load(examples)
        captured.learn(captured.examples, captured.shares)
    for other in (pieces, padded):
        torch.testing.assert_close(other.embedding.state_dict(), whole.embedding.state_dict())


def with_its_pairs(wiring, device, move=Wiring.to):
    """On a GPU, the first step finds them, and it is not captured."""
    moved = move(wiring, device)
    vars(moved)["pairs"] = Pairs(*(Segments(each.index.to(device), each.count) for each in wiring.pairs))
    return moved


@pytest.mark.parametrize(
    "settings",
    [
        {"sampling": "shared"},
        {"sampling": "own", "loss": "self-adversarial"},
        {"sampler": "typed"},
        {"sampling": "shared", "neighbours": 2},
        {"model": "r-gcn", "variant": "basis"},
    ]
    + [{"model": name} for name, kind in MODELS.items() if not kind.matrices and not kind.reads_types],
    ids=str,
)
def test_a_static_step_never_reads_a_value_back(settings, monkeypatch):
    """Tensors on the meta device have no values, so a step that runs there can be captured as a CUDA graph."""
    _, trainer = trainer_for(**settings)
    if not trainer.embedding.encoder.is_static:
        pytest.skip("Its encoder says that its shapes vary")
    monkeypatch.setattr(Wiring, "to", with_its_pairs)
    monkeypatch.setattr(torch, "autocast", lambda *args, **options: nullcontext())  # It refuses the meta device.
    holders = trainer.objective, trainer.objective.negatives, trainer.objective.neighbours, trainer.optimizer
    for holder in (each for each in holders if each is not None):
        vars(holder).update({name: each.to("meta") for name, each in vars(holder).items() if torch.is_tensor(each)})
    objective = trainer.objective
    objective.queries, objective.negatives.device = objective.queries.to("meta"), torch.device("meta")
    trainer.embedding.to("meta")
    objective(torch.zeros(5, dtype=torch.int64, device="meta"), trainer.optimizer.lookup).sum().backward()
    assert trainer.embedding.encoder.entities.grad.shape == trainer.embedding.encoder.entities.shape
