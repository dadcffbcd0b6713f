"""Encoders within a run: with any model, without the batch's own facts, kept for prediction, and their settings."""

import numpy as np
import pytest
import torch
from encoders.networks import AUTOENCODERS
from models.forms import FACTS, trained

import relatum
from relatum.encoders import ENCODERS
from relatum.encoders.network import Network
from relatum.encoders.table import Batch
from relatum.encoders.wiring import Web
from relatum.kernels import twin
from relatum.kernels.backend import using
from relatum.kernels.metric import pick
from relatum.training.objective import Objective

NAMES = [name for name in ENCODERS if name not in AUTOENCODERS]
every_encoder = pytest.mark.parametrize("encoder", NAMES)
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def plain():
    with using("twin"):
        yield


@every_encoder
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("rotate", {"reciprocal": False, "sampling": "own", "negatives": 2, "layers": 2, "fanout": "3,2"}),
        ("transr", {"sampling": "shared", "negatives": 3}),
        ("mure", {"reciprocal": False}),
        ("conve", {"precision": "bfloat16"}),
    ],
    ids=["rotate", "transr", "mure", "conve"],
)
def test_every_encoder_learns_with_unlike_models(encoder, model, settings):
    def run(**more):
        return trained(model, encoder=encoder, dim=8, batch_size=6, average=False, **{"steps": 3} | settings | more)

    start, end = run(lr=0, steps=1), run()
    before, after = (dict(each.module.encoder.named_parameters()) for each in (start, end))
    still = {name for name, weight in after.items() if weight.numel() and weight.equal(before[name])}
    last, unread = len(end.module.encoder.layers) - 1, set()
    if end.module.encoder.shared is None:  # The model has relation rows of its own.
        unread.add(f"layers.{last}.link_map.weight")
    if last:  # Only TRAR's last layer knows what is asked.
        unread |= {"layers.0.offered.weight", "layers.0.wanted.weight"}
    assert still <= unread
    assert all(np.isfinite(end.score(FACTS, side=side)).all() for side in ("head", "tail"))


def test_messages_are_learned_in_a_small_graph_too():
    start, end = (trained("distmult", encoder="r-gcn", steps=3, lr=lr, average=False) for lr in (0, 0.1))
    assert not end.module.encoder.layers[0].blocks.equal(start.module.encoder.layers[0].blocks)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "distmult", "encoder": "r-gcn"},
        {"model": "distmult", "encoder": "gcn", "layers": 2, "sampling": "shared", "negatives": 3},
        {"model": "mure", "encoder": "vr-gcn", "reciprocal": False},
        {"model": "trar"},
    ],
    ids=lambda settings: settings.get("encoder", settings["model"]),
)
def test_a_step_hides_the_facts_of_its_batch(settings, monkeypatch):
    """Its loss is that of a network which never had those facts, and which hides nothing."""
    model = trained(**settings, dim=8, dropout=0, steps=3, lr=0.5)
    network, facts = model.module.encoder, model.graph.parts["train"]
    objective, asked = Objective(model.module.train(), facts, model.settings, CPU), [1, 5, 8]
    examples = torch.tensor([1, len(FACTS) + 5, 8, len(FACTS) + 8])

    def losses():
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            return objective(examples, pick)

    found = losses()
    monkeypatch.setattr(network, "encode", lambda batch: Network.encode(network, batch._replace(hidden=None)))
    assert not torch.allclose(found, losses(), rtol=1e-3)
    web = network.web
    network.web = Web(torch.from_numpy(np.delete(facts.ids, asked, 0)), web.entities, web.relations)
    torch.testing.assert_close(found, losses())


@pytest.mark.parametrize("encoder", [name for name in NAMES if name != "trar"])  # Its rows depend on the query.
def test_prediction_passes_no_messages_once_rows_are_kept_nor_after_loading(encoder, tmp_path, monkeypatch):
    model = trained("distmult", encoder=encoder, dim=8)
    scores = model.score(FACTS)
    model.save(tmp_path / "model")

    def refuse(*args):
        raise AssertionError("A message was passed.")

    monkeypatch.setattr(twin, "pool", refuse)
    for each in (model, relatum.load(tmp_path / "model", device="cpu")):
        np.testing.assert_array_equal(each.score(FACTS), scores)
        assert len(each.predict("cat", "eats", top=3)) == len(each.predict("cat", tail="oak", known=True)) == 3
        assert each.vectors().shape[1] == 8


def test_kept_rows_follow_the_weights():
    """Through the checks of a run, the choice of its best weights, and the loading of others."""
    data = {"train": FACTS[3:], "valid": FACTS[:3]}
    settings = {"dim": 8, "epochs": 6, "check_every": 1, "lr": 0.5, "device": "cpu", "progress": False}
    for average in (True, False):
        model = relatum.train(data, "r-gcn", average=average, **settings)
        assert len({check["mrr"] for check in model.training.checks}) > 1
        assert model.evaluate(part="valid").mrr == pytest.approx(model.training.valid_mrr)
    network = model.module.encoder
    with torch.no_grad():
        kept = network()[0]
        assert network()[0] is kept
        assert kept.equal(network.computed(Batch()).entities)
        network.load_state_dict({name: 2 * weight for name, weight in network.state_dict().items()})
        assert not network()[0].equal(kept)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "rotate", "encoder": "rgcn"}, "There is no encoder 'rgcn'. Did you mean 'r-gcn'"),
        ({"model": "rotate", "encoder": "zzz"}, "The encoders are: gcn, gat"),
        ({"model": "auto", "encoder": "gcn"}, "auto takes no graph encoder"),
        ({"model": "rules", "encoder": "gcn"}, "rules takes no graph encoder"),
        ({"model": "auto", "embeddings": "complex,compgcn"}, "compgcn cannot be among its embeddings"),
        ({"model": "compgcn", "variant": "basis"}, "variant of compgcn must be one of mult, sub, corr."),
        ({"model": "compgcn", "variant": "mult,sub"}, "variant of compgcn must be one of mult, sub, corr."),
        ({"model": "toruse", "encoder": "r-gcn", "variant": "l2,sub"}, "l1, l2, el2, and one of block, basis."),
        ({"model": "gcn", "variant": "basis"}, "variant would have no effect"),
        ({"model": "r-gcn", "encoder": "none", "variant": "basis"}, "variant would have no effect"),
        *(({"model": "gcn", "fanout": text}, "fanout must be") for text in (0, -1, "", "many", "5,0", "2.5", 2.5)),
        ({"model": "gcn", "layers": 1, "fanout": "5,5"}, "Set layers to 2"),
        ({"model": "rotate", "fanout": 5}, "fanout would have no effect"),
        ({"model": "gcn", "layers": 0}, "layers must be a whole number from 1 to 16"),
        ({"model": "rotate", "layers": 2}, "layers would have no effect"),
        ({"model": "gcn", "encoder": "none", "layers": 2}, "the model is gcn and the encoder is none"),
        ({"model": "gat", "heads": 0}, "heads must be a whole number"),
        ({"model": "gat", "heads": 3}, "multiple of 3 for gat with 3 heads. Try 9"),
        ({"model": "gcn", "heads": 2}, "heads would have no effect"),
        ({"model": "r-gcn", "variant": "basis", "bases": 0}, "bases must be a whole number"),
        ({"model": "r-gcn", "variant": "block", "bases": 2}, "the variant is not basis"),
        ({"model": "compgcn", "bases": 2}, "bases would have no effect"),
        ({"model": "r-gcn", "variant": "block", "dim": 7}, "multiple of 2 for r-gcn in blocks. Try 8"),
        ({"model": "distmult", "encoder": "ke-gcn", "variant": "quate", "dim": 6}, "multiple of 4 for ke-gcn"),
        ({"model": "gnn", "dropout": 0.1}, "dropout would have no effect"),
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_with_advice(settings, message):
    with pytest.raises(relatum.RelatumError) as raised:
        relatum.train({"train": FACTS}, **{"dim": 8, "steps": 1, "progress": False} | settings)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("model", "encoder", "given", "expected"),
    [
        ("toruse", "r-gcn", None, ("l1", "block")),
        ("toruse", "r-gcn", "basis", ("l1", "basis")),
        ("toruse", "r-gcn", "Basis, L2", ("l2", "basis")),
        ("transgcn", "transgcn", "transe", ("transe", "transe")),
        ("transgcn", "ke-gcn", "quate", ("rotate", "quate")),
    ],
)
def test_a_variant_reaches_the_model_or_the_encoder_that_has_it(model, encoder, given, expected):
    first = trained(model, encoder=encoder, variant=given, dim=8)
    for each in (first, trained(model, encoder=encoder, variant=first.settings.variant, dim=8)):
        assert (each.module.model.variant, each.module.encoder.design.variant) == expected


def test_the_command_line_takes_the_settings_and_a_saved_model_keeps_them(cli, tmp_path):
    (tmp_path / "facts.tsv").write_text("".join("\t".join(fact) + "\n" for fact in FACTS))
    flags = "--encoder R-GCN --variant basis --bases 3 --layers 2 --fanout 3,2 --dim 8 --steps 1 --quiet --json"
    assert cli("train", "facts.tsv", *flags.split(), "--out", "m").json["model"] == "r-gcn"
    design = relatum.load("m").module.encoder.design
    assert (design.variant, design.bases, design.layers, design.fanout) == ("basis", 3, 2, (3, 2))
    assert "fanout must be" in cli("train", "facts.tsv", "--encoder", "gcn", "--fanout", "3;2").error


def test_no_encoder_leaves_a_systems_decoder_on_a_plain_table():
    alone = trained("sacn", encoder="none")
    assert not isinstance(alone.module.encoder, Network)
    assert alone.module.state_dict().keys() == trained("conv-transe").module.state_dict().keys()
