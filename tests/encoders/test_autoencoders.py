"""The autoencoders' mechanisms against naive restatements, and R-GAE's bits on disk."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file
from scipy import special, stats
from torch.autograd.functional import jacobian

import relatum
from relatum.encoders import ENCODERS, codes, quantising
from relatum.encoders.layer import Design
from relatum.encoders.network import Pass
from relatum.encoders.table import Batch, Encoded
from relatum.encoders.wiring import Web
from relatum.training.run import Run

DIM, COUNT = 6, 7
FACTS = [(0, 0, 1), (0, 0, 2), (1, 1, 2), (2, 0, 0), (3, 1, 3), (4, 0, 5), (6, 1, 0)]
NAMED = {"train": [(f"e{head}", f"r{relation}", f"e{tail}") for head, relation, tail in FACTS]}
QUIET = {"device": "cpu", "progress": False}


def shaken(name, **design):
    torch.manual_seed(0)
    kind, web = ENCODERS[name], Web(torch.tensor(FACTS), COUNT, 2)
    design = Design(DIM, 2, **kind.options | {"dropout": 0.0, "variant": "block"} | design)
    network = kind.network(kind, design, web, torch.randn(COUNT, DIM), torch.randn(4, DIM))
    for weight in network.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return network.eval()


def finished(network, rows, draw):
    """What training makes of these rows of the last layer, and the random numbers that it drew."""
    torch.manual_seed(1)
    encoded = network.train().finish(Pass(None), Encoded(rows, network.relations))
    torch.manual_seed(1)
    return encoded, draw()


@pytest.mark.parametrize("name", ["gravity-gae", "gravity-vae"])
@pytest.mark.parametrize("hidden", [[], [1, 5]])
@torch.no_grad()
def test_an_entity_is_the_mean_of_itself_and_what_it_points_to(name, hidden):
    network, adjacent = shaken(name), torch.eye(COUNT)
    for number, (head, _, tail) in enumerate(FACTS):
        adjacent[head, tail] = max(adjacent[head, tail], number not in hidden)
    adjacent /= adjacent.sum(1, keepdim=True)
    first, second = (layer.weight.weight for layer in network.layers)
    expected = adjacent @ (adjacent @ network.entities @ first).relu() @ second
    torch.testing.assert_close(network.encode(Batch(torch.tensor(hidden) if hidden else None)).entities, expected)


@pytest.mark.parametrize("reciprocal", [True, False])
def test_the_tails_mass_counts_in_both_queries(reciprocal):
    model = relatum.train(NAMED, "gravity-vae", dim=DIM, steps=20, falloff=0.5, reciprocal=reciprocal, **QUIET)
    vectors = model.vectors()
    assert list(vectors) == [*(f"x_{at}" for at in range(DIM - 1)), "mass_0"]
    heads, tails = (vectors.loc[[fact[end] for fact in NAMED["train"]]].to_numpy() for end in (0, 2))
    expected = tails[:, -1] - 0.5 * np.log(((heads - tails)[:, :-1] ** 2).sum(1) + 0.01)
    for side in ("tail", "head"):
        np.testing.assert_allclose(model.score(NAMED["train"], side=side), expected, atol=1e-3)
    assert model.module.is_fused


@torch.no_grad()
def test_a_gaussian_is_sampled_and_pays_its_divergence():
    network, mean = shaken("gravity-vae"), torch.randn(COUNT, DIM)
    encoded, noise = finished(network, mean, lambda: torch.randn(COUNT, DIM))
    spread = network.log_spread(mean).clamp(-8, 2).exp()
    torch.testing.assert_close(encoded.entities, mean + spread * noise)
    normal = torch.distributions.Normal
    divergence = torch.distributions.kl_divergence(normal(mean, spread), normal(0.0, 1.0)).sum(1).mean()
    torch.testing.assert_close(encoded.loss, 2 * divergence / COUNT)


def test_flow_steps_are_autoregressive_in_turns():
    network, point = shaken("gcn-vae"), torch.randn(DIM)
    assert len(network.flow) == 3
    for number, step in enumerate(network.flow):
        matrix = jacobian(lambda row, step=step: step(row[None])[0][0], point)
        matrix = matrix.T if number % 2 else matrix
        assert matrix.tril(-1).any()
        assert not matrix.triu(1).any()


def test_the_flows_divergence_is_the_change_of_variables_against_the_mixture():
    network, mean = shaken("gcn-vae"), torch.randn(COUNT, DIM)
    encoded, noise = finished(network, mean, lambda: torch.randn(COUNT, DIM))
    spread, prior, terms = network.log_spread(mean).clamp(-8, 2).exp().detach(), network.prior, []
    parts = list(zip(prior.means.detach(), prior.log_spreads.detach().exp(), strict=True))
    for centre, width, draw, row in zip(mean, spread, noise, encoded.entities.detach(), strict=True):
        start = centre + width * draw
        torch.testing.assert_close(row, network.centre(start[None])[0])
        volume = jacobian(lambda point: network.centre(point[None])[0], start).slogdet().logabsdet.item()
        assert volume == pytest.approx(network.flowed(start[None])[1].item(), abs=1e-4)
        mixed = special.logsumexp([stats.norm.logpdf(row, *part).sum() for part in parts], b=1 / len(parts))
        terms.append(stats.norm.logpdf(start, centre, width).sum() - volume - mixed)
    assert encoded.loss.item() == pytest.approx(network.kl_weight * np.mean(terms), rel=1e-5)


@pytest.mark.parametrize("name", ["gravity-vae", "gcn-vae", "r-gae"])
def test_only_training_draws(name):
    network = shaken(name)
    network.entities.data *= 0.01
    assert network()[0].equal(network()[0])
    assert not network.train()()[0].equal(network()[0])


def test_bits_are_hard_and_their_gradient_is_the_gumbel_softmaxs():
    network, source = shaken("r-gae"), torch.randn(COUNT, DIM)
    network.start_from(source)
    rows = (0.1 * torch.randn(COUNT, DIM)).requires_grad_()
    encoded, uniform = finished(network, rows, lambda: torch.rand(COUNT, codes.FEWEST_BITS))
    logits = network.logits(rows)
    noisy = logits + uniform.log() - (1 - uniform).log()
    torch.testing.assert_close(encoded.entities, network.decoder(noisy.sign()))
    soft = network.decoder(2 * (noisy / codes.TEMPERATURE).sigmoid() - 1)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), rows) for each in (encoded.entities, soft)))
    divergence = (np.log(2) - stats.bernoulli.entropy(logits.detach().double().sigmoid())).sum(1).mean()
    error = ((encoded.entities - source).square().sum() / source.square().sum()).item()
    assert encoded.loss.item() == pytest.approx(codes.REBUILDING * error + codes.KL_WEIGHT * divergence, rel=1e-4)


def test_each_bit_in_turn_takes_its_better_sign():
    torch.manual_seed(0)
    rows, back = torch.randn(5, 50), 0.1 * torch.randn(quantising.BLOCK + 8, 50)
    signs = torch.randn(len(rows), len(back)).sign()
    found = quantising.flipped(signs, back, rows)
    for row, code in zip(rows, signs, strict=True):
        for bit in range(len(code)):
            before = (code @ back - row).norm()
            code[bit] *= -1
            code[bit] *= 1 if (code @ back - row).norm() < before else -1
    assert found.equal(signs)


@pytest.mark.parametrize(("entities", "relation_rows", "dim"), [(14_505, 474, 512), (40_559, 22, 256), (10**6, 9, 64)])
def test_codes_are_the_longest_that_fit_a_sixteenth(entities, relation_rows, dim):
    def size(bits):
        return entities * bits / 8 + 2 * dim * (bits + 1 + relation_rows)

    bits = codes.bits_for(entities, relation_rows, dim)
    assert size(bits) <= 4 * dim * (entities + relation_rows) / 16 < size(bits + 8)


@pytest.fixture(scope="module")
def coded(synthetic_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("coded") / "model"
    model = relatum.train(model="r-gae", source=synthetic_folder, steps=30, out=folder, **QUIET)
    return SimpleNamespace(model=model, folder=folder, files={each.name: each for each in folder.glob("*/*")})


def test_the_saved_model_is_bits_and_scores_from_them(coded, synthetic_folder):
    assert "checkpoint.safetensors" not in coded.files
    assert str(synthetic_folder.parent) not in coded.files["model.json"].read_text()
    saved = load_file(coded.files["weights.safetensors"]) | load_file(coded.files["fitted.safetensors"])
    model = relatum.load(coded.folder)
    long = {name: (str(each.dtype), each.shape) for name, each in saved.items() if len(model.entities) in each.shape}
    assert long == {"encoder.codes": ("uint8", (len(model.entities), codes.FEWEST_BITS // 8))}

    rows = (2.0 * np.unpackbits(saved["encoder.codes"], axis=1) - 1) @ saved["encoder.map"] + saved["encoder.offset"]
    entities, relations = (
        each[:, :64] + 1j * each[:, 64:] for each in (rows, saved["encoder.relations"].astype(float))
    )
    h, r, t = model.graph.ids("test").T
    expected = (entities[h] * relations[r] * entities[t].conj()).sum(1).real
    for each in (model, coded.model):
        np.testing.assert_allclose(each.score(model.graph.triples("test")), expected, atol=1e-4)


@torch.no_grad()
def test_packing_keeps_the_networks_rows():
    network = shaken("r-gae")
    torch.testing.assert_close(network.packed()(), network(), atol=0.01, rtol=0)


def test_codes_keep_much_of_their_source(coded, synthetic_model):
    assert coded.model.graph.triples("test") == synthetic_model.graph.triples("test")
    assert coded.model.evaluate().mrr > 0.6 * synthetic_model.evaluate().mrr


def test_codes_are_exported_in_every_format(coded, tmp_path):
    model, stored = coded.model, load_file(coded.files["weights.safetensors"])["encoder.codes"]
    readers = {
        "npz": lambda path: np.load(path)["vectors"],
        "npy": np.load,
        "parquet": lambda path: [list(code) for code in pd.read_parquet(path)["code"]],
        "csv": lambda path: [list(bytes.fromhex(code.removeprefix("0x"))) for code in pd.read_csv(path)["code"]],
        "txt": lambda path: np.packbits(pd.read_csv(path, sep=" ", skiprows=1, header=None, index_col=0), axis=1),
    }
    for ending, read in readers.items():
        model.export(path := tmp_path / f"codes.{ending}", of="codes")
        np.testing.assert_array_equal(read(path), stored)
    assert np.load(tmp_path / "codes.npz")["vectors"].dtype == np.uint8
    assert list(pd.read_csv(tmp_path / "codes.csv")["name"]) == model.entities
    np.testing.assert_array_equal(model.codes(model.entities[3]), stored[3:4])


def test_the_command_compresses_a_saved_model(cli, coded, synthetic_folder):
    run = cli("train", "synthetic", "--source", synthetic_folder, "--steps", 30, "--device", "cpu", "--json").json
    assert (run["model"], run["test"]) == ("r-gae", coded.model.evaluate().to_dict()["test"])


@pytest.mark.parametrize("settings", [{"model": "mure"}, {"dim": 16}, {"dim": 4, "reciprocal": False}], ids=str)
def test_any_model_and_width_may_decode_and_biases_come_from_the_bits(settings, untrained, tmp_path):
    relatum.train(source=untrained(NAMED), encoder="r-gae", steps=2, out=tmp_path / "m", **settings | QUIET)
    model = relatum.load(tmp_path / "m")
    assert [name for name, each in model.module.state_dict().items() if COUNT in each.shape] == ["encoder.codes"]
    assert model.score(NAMED["train"]).std() > 0


def test_auto_is_compressed_as_it_was_before_it_learned_the_test_facts(monkeypatch):
    auto, started = relatum.train(dim=8, steps=2, effort=0.05, fold=True, **QUIET), []
    monkeypatch.setattr(codes.Binary, "start_from", lambda _, vectors: started.append(vectors))
    relatum.train(source=auto, steps=1, **QUIET)
    assert started[0].equal(auto._trained.tested.members[0].encoder.entities)
    assert not started[0].equal(auto.module.members[0].encoder.entities)


def test_a_broken_run_resumes_without_its_source(monkeypatch, untrained, tmp_path):
    def interrupt(self, save, checkpoint=Run._checkpoint):
        checkpoint(self, save)
        raise KeyboardInterrupt

    settings = {"source": untrained(NAMED), "epochs": 3, **QUIET}
    monkeypatch.setattr(Run, "_checkpoint", interrupt)
    with pytest.raises(KeyboardInterrupt):
        relatum.train(out=tmp_path / "m", **settings)
    monkeypatch.undo()
    with pytest.raises(relatum.RelatumError, match="Only a finished r-gae"):
        relatum.load(tmp_path / "m").codes()
    resumed, whole = relatum.train(out=tmp_path / "m", resume=True, **QUIET), relatum.train(**settings)
    torch.testing.assert_close(resumed.module.state_dict(), whole.module.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "complex"}, "complex compresses nothing"),
        ({"model": "auto"}, "auto compresses nothing"),
        ({"data": "synthetic"}, "differs from what the source was trained on"),
        ({"test_share": 0.2, "valid_share": 0}, "none can be held out"),
        ({"source": "nowhere"}, "nowhere"),
    ],
    ids=str,
)
def test_a_source_that_cannot_serve_is_refused(settings, message, untrained):
    with pytest.raises(relatum.RelatumError, match=message):
        relatum.train(**{"source": untrained(NAMED["train"])} | settings | QUIET)


@pytest.mark.parametrize("flows", [0, 2])
def test_the_flow_has_the_steps_that_are_asked_for(flows):
    assert len(relatum.train(NAMED, "gcn-vae", dim=DIM, flows=flows, steps=1, **QUIET).module.encoder.flow) == flows


def test_the_command_exports_codes_of_the_length_that_is_asked_for(cli, synthetic_folder):
    assert cli("train", "--source", synthetic_folder, "--bits", 24, "--steps", 1, "--out", "m", "--json").json
    assert cli("export", "m", "codes.npy", "--of", "codes", "--json").json
    assert np.load("codes.npy").shape[1] == 3
    assert "Try 16" in cli("train", "--model", "r-gae", "--bits", 12).error
    assert "Only a finished r-gae" in cli("export", synthetic_folder, "none.npy", "--of", "codes").error
