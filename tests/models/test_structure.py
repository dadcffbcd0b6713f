"""What models take from the graph or learn without gradients, their constraints, and that all of it resumes."""

from itertools import product

import numpy as np
import pytest
import torch
from models.forms import FACTS, TYPES, trained
from numpy.linalg import norm

from relatum.models.clusters import WARM_UP
from relatum.models.known import Known
from relatum.models.typed import ALLOWED, LEVELS
from relatum.training.trainer import REVISE_EVERY

CLUSTERED_AT = WARM_UP * REVISE_EVERY


def known_of(model):
    return Known(model.graph, model.module.sizes, model.settings.reciprocal)


def block(frame, name):
    columns = frame.filter(regex=rf"^{name}_\d+$")
    assert columns.size
    return columns.to_numpy()


def test_transm_counts_distinct_heads_and_tails(triples):
    model = trained("transm", triples("a one b; c one d; a many b; a many c; a many d"), None)
    weights = model.vectors(["one", "many"], of="relations")["weight_0"]
    np.testing.assert_allclose(weights, 1 / np.log([1 + 1, 3 + 1]), rtol=1e-6)


@pytest.mark.parametrize(
    ("variant", "free"),
    [
        ("separate", {"eats": (3 / 5, 4 / 5), "near": (5 / 5, 3 / 5), "likes": (2 / 5, 2 / 5)}),
        ("share", {"eats": (7 / 7, 7 / 7), "near": (5 / 7, 5 / 7), "likes": (3 / 7, 3 / 7)}),
    ],
)
def test_transparse_keeps_its_share_of_zeros_outside_a_band(variant, free):
    relations = trained("transparse", variant=variant, dim=10, steps=10).vectors(list(free), of="relations")
    from_diagonal = abs(np.arange(10)[:, None] - np.arange(10)).ravel()
    for side, name in enumerate(("on_head", "on_tail")):
        for shares, entries in zip(free.values(), block(relations, name), strict=True):
            assert np.mean(entries != 0) == pytest.approx(shares[side], abs=0.01)
            assert from_diagonal[entries != 0].max() <= from_diagonal[entries == 0].min(initial=9)


def test_transa_learns_symmetric_non_negative_weights():
    model = trained("transa", dim=8, steps=REVISE_EVERY + 1, average=False)
    for weights in block(model.vectors(of="relations"), "weights").reshape(-1, 8, 8):
        np.testing.assert_allclose(weights, weights.T, atol=1e-6)
        assert weights.min() >= 0
        assert weights[~np.eye(8, dtype=bool)].std() > 0


def test_transa_weighs_the_axes_on_which_only_false_facts_err():
    model = trained("transa", [(f"a{i}", "r", f"b{i}") for i in range(100)], None, dim=3, reciprocal=False)
    pair, is_tail = torch.arange(200) // 2, torch.arange(200) % 2
    entities = torch.stack([pair % 2, is_tail, 0 * pair], 1).float()  # True facts err by (0, 1, 0).
    torch.manual_seed(0)
    model.module.model.revise(1, known_of(model), entities, torch.zeros(1, 3))
    closed = np.array([[1 / 2, 1 / 4, 0], [1 / 4, 0, 0], [0, 0, 0]])  # The middle would be 1/2 - 1.
    np.testing.assert_allclose(model.module.model.weights[0], (closed / closed.mean() + np.eye(3)) / 3, atol=0.25)


@torch.no_grad()
def test_hrs_clusters_relations_and_then_offsets():
    facts = [(f"a{i}", f"r{r}", f"b{i}") for r, i in product(range(4), range(6))]
    model = trained("hrs", facts, None, dim=2, slices=2, reciprocal=False)
    hrs, (entities, relations) = model.module.model, model.module.encoder()
    entities.zero_()[1::2, 1] = torch.tensor([1.0, 1.1, 0.9, -1.0, -1.1, -0.9])
    shifts, subs = hrs.unpack(relations.zero_())
    shifts[:, 0] = torch.tensor([5.0, -5.0, 5.1, -5.1])
    torch.manual_seed(0)
    revised = [hrs.revise(number, known_of(model), entities, relations) for number in range(1, WARM_UP + 3)]
    assert revised == [number == WARM_UP for number in range(1, WARM_UP + 3)]
    first, second, third, fourth = hrs.cluster_of.tolist()
    assert first == third != second == fourth
    np.testing.assert_allclose(subs[..., 1].sort().values, [[-1, 1]] * 4, atol=1e-5)


def test_hce_draws_categories_by_their_mean_number_of_steps():
    """From cat, `animal` is 2 steps through `pet` and 3 through `feline`."""
    types = [("cat", "pet"), ("cat", "feline"), ("pet", "animal"), ("feline", "mammal"), ("mammal", "animal")]
    model = trained("hce", types=[*types, ("oak", "tree")])
    hce, names = model.module.model, [*known_of(model).types.names, "untyped"]
    hce.categories.data[:, 0] = torch.arange(len(names))
    steps = {"cat": {"pet": 1, "feline": 1, "mammal": 2, "animal": 2.5}, "oak": {"tree": 1}, "Ann": {"untyped": 1}}
    torch.manual_seed(0)
    for entity, to in steps.items():
        drawn = hce.stand_ins(torch.full((20_000,), model.entities.index(entity)))[:, 0].long()
        weights = np.array([1 / to.get(name, np.inf) for name in names])
        np.testing.assert_allclose(drawn.bincount(minlength=len(names)) / 20_000, weights / weights.sum(), atol=0.015)
        assert {names[at] for at in drawn.unique()} == set(to)


def test_hce_categories_learn_what_their_members_do():
    model = trained("hce", steps=60, lr=0.3, penalty="none")
    hce, names = model.module.model, known_of(model).types.names
    contexts, eats = block(model.vectors(), "context"), model.vectors("eats", of="relations").to_numpy()[0]
    scores = contexts @ (hce.categories[names.index("/life/animal/mammal")].detach().numpy() * eats)
    assert {model.entities[at] for at in scores.argsort()[-2:]} == {"oak", "fern"}


def type_matrices(types, variant="whe", facts=FACTS):
    """TKRL's matrix for each relation and side, when every type's own is random."""
    model = trained("tkrl", facts, types, variant=variant, dim=4, reciprocal=False)
    model.module.model.nodes.data.normal_(generator=torch.Generator().manual_seed(0))
    frame = model.vectors(of="relations")
    return {
        (relation, side): row.reshape(4, 4)
        for side in ("head", "tail")
        for relation, row in zip(frame.index, block(frame, f"on_{side}"), strict=True)
    }


@pytest.mark.parametrize("variant", ["whe", "rhe"])
@pytest.mark.parametrize("above", ["", "/a" * (LEVELS + 2) + "/"], ids=["flat", "deep"])
def test_tkrl_gives_sides_of_the_same_types_the_same_matrix(variant, above, tmp_path):
    types = {"cat": "beast", "dog": "beast", "fox": "beast", "wood": "place", "hill": "place"}
    (tmp_path / "types.tsv").write_text("".join(f"{entity}\t{above}{name}\n" for entity, name in types.items()))
    found = type_matrices(tmp_path / "types.tsv", variant)
    np.testing.assert_allclose(found["eats", "head"], found["likes", "tail"], atol=1e-6)
    np.testing.assert_allclose(found["near", "head"], found["near", "tail"], atol=1e-6)
    assert norm(found["eats", "head"] - found["near", "head"]) > 0.01
    np.testing.assert_allclose(found["likes", "head"], np.eye(4), atol=1e-6)


def test_tkrl_allows_the_types_that_tell_most_about_a_side():
    """Every entity is a thing, and one tail of `wide` is odd."""
    usual = [(f"e{kind}.{at}", f"kind{kind}") for kind, at in product(range(ALLOWED), range(3))]
    others = [f"other{at}" for at in range(60)]
    facts = [("other0", relation, name) for relation, (name, _) in product(["wide", "narrow"], usual)]
    facts += [("other0", "wide", "other1"), *((name, "rest", "other0") for name in others)]
    things = [(name, "thing") for name in [*others, *dict(usual)]]
    found = type_matrices([*usual, *things, ("other1", "odd")], facts=facts)
    np.testing.assert_allclose(found["wide", "tail"], found["narrow", "tail"], atol=1e-6)
    assert norm(found["wide", "tail"] - found["rest", "head"]) > 0.01


@pytest.mark.parametrize("name", ["hce", "tkrl"])
def test_given_types_change_the_model_and_others_are_inferred(name):
    given, other, inferred = (trained(name, types=types, steps=5) for types in (TYPES, {"Ann": "person"}, None))
    assert [each.graph.report["types"]["inferred"] for each in (given, other, inferred)] == [False, False, True]
    assert not np.allclose(given.score(FACTS), other.score(FACTS), rtol=1e-3)


def test_interacte_lays_out_each_coordinate_once_on_its_own_colour():
    boards = trained("interacte", permutations=2).module.model.boards.numpy()
    is_black = np.indices(boards.shape[1:]).sum(0) % 2 == 0
    assert all([*sorted(board[is_black]), *sorted(board[~is_black])] == [*range(48)] for board in boards)
    assert (boards[0] != boards[1]).any()


def lengths(frame, *names):
    return np.array([norm(block(frame, name), axis=1) for name in names])


def moduli(frame, *names):
    """Of each of the numbers whose components have these names."""
    return norm([block(frame, name) for name in names], axis=0)


def is_one(values):
    return np.allclose(values, 1, atol=1e-4)


def is_zero(values):
    return np.allclose(values, 0, atol=1e-4)


def is_clipped(values):
    return is_one(values.max())


QUATERNION = ("re", "i", "j", "k")
CONSTRAINTS = {
    **dict.fromkeys(["transf", "hole", "stranse", "transparse", "tkrl"], lambda e, r: is_clipped(lengths(e, "x"))),
    **dict.fromkeys(["pairre", "triplere", "sme", "compounde"], lambda e, r: is_one(norm(e, axis=1))),
    **dict.fromkeys(["poincare", "murp"], lambda e, r: lengths(e, "x").max() < 1),
    "trans": lambda e, r: is_one(lengths(e, "x", "aux")) and is_one(lengths(r, "on_head", "on_tail")),
    "transh": lambda e, r: is_one(lengths(r, "normal")) and is_zero((block(r, "normal") * block(r, "shift")).sum(1)),
    "kg2e": lambda e, r: all(
        is_clipped(lengths(each, "mean")) and 0.05 <= block(each, "variance").min() < block(each, "variance").max() <= 5
        for each in (e, r)
    ),
    "rotate": lambda e, r: is_one(moduli(r, "re", "im")),
    "quate": lambda e, r: is_one(moduli(r, *QUATERNION)),
    "duale": lambda e, r: (
        is_one(moduli(r, *QUATERNION))
        and is_zero(sum(block(r, part) * block(r, f"dual_{part}") for part in QUATERNION))
    ),
    "dihedral": lambda e, r: is_one(moduli(r, "cosine", "sine")) and set(r.to_numpy().ravel()) == {-1, 0, 1},
    "ultrae": lambda e, r: is_one(lengths(e, "time") / np.hypot(1, lengths(e, "space"))),
    "hake": lambda e, r: min(block(r, "on_head").min(), block(r, "on_tail").min()) >= 0,
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_constraints_hold_after_training_that_pushes_against_them(name):
    model = trained(name, steps=20, optimizer="adam", lr=0.5, penalty="none")
    assert CONSTRAINTS[name](model.vectors(), model.vectors(of="relations"))


@pytest.mark.parametrize("name", ["poincare", "murp"])
def test_huge_rows_stay_inside_the_ball(name):
    model = trained(name)
    model.module.encoder()[0].data.mul_(1e5)
    assert 0.99 < lengths(model.vectors(), "x").min() <= lengths(model.vectors(), "x").max() < 1 - 1e-5


@pytest.mark.parametrize(
    ("name", "stop"),
    [("transr", 7), ("conve", 7), ("hce", 7), ("transa", REVISE_EVERY - 3), ("transa", REVISE_EVERY + 3)]
    + [("compgcn", 7), ("kbgat", 7), ("gcn-vae", 7)]
    + [("hrs", CLUSTERED_AT + offset) for offset in (-3, 0, 3)],
)
def test_resuming_equals_an_unbroken_run(name, stop, tmp_path):
    settings = {"dim": 8, "batch_size": 8, "sampling": "shared", "negatives": 4}
    whole = trained(name, steps=stop + 9, **settings)
    trained(name, steps=stop, out=tmp_path, **settings)
    resumed = trained(name, steps=stop + 9, out=tmp_path, resume=True, **settings)
    torch.testing.assert_close(resumed.module.state_dict(), whole.module.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["conv-transe", "interacte", "compgcn"])
def test_a_convolution_starts_near_the_product_of_head_and_relation(name):
    """InteractE pairs each of the head's coordinates with another one of the relation, so all of those are alike."""
    chain, options = [(f"e{at}", "next", f"e{at + 1}") for at in range(1001)], {"filters": 4, "dropout": 0, "lr": 0}
    options |= {"permutations": 1} if name == "interacte" else {}
    model = trained(name, chain, None, **options).module.model
    generator = torch.Generator().manual_seed(0)
    heads, relations = (
        torch.randn(500, 25, generator=generator),
        torch.randn(500, 1, generator=generator).expand(-1, 24),
    )
    (queries,) = model.train().query(heads, relations)
    assert np.corrcoef(queries.detach().flatten(), (heads[:, :24] * relations).flatten())[0, 1] > 0.8
