"""The checks of the contract. Each compares two ways to the same number, so none needs to know a model's formula."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from relatum.api.runs import load
from relatum.api.trial import LONG_RUN, Trial
from relatum.evaluation.answers import Answers
from relatum.kernels.metric import pick
from relatum.kernels.pairwise import Pairwise
from relatum.kernels.plan import Parts
from relatum.models.embedding import Embedding, EmbeddingScorer
from relatum.models.scorer import Queries
from relatum.training.objective import Objective

TOLERANCE = 1e-3
"""As a share of the largest number compared. The root of a float32 square that is nearly zero errs by about so much."""

LEARNED = 0.4
"""The MRR to reach. Frequencies give about 0.02, and knowing the teams but not the roles about 0.2."""


class Breach(Exception):
    """Says what disagrees."""


def kernels(trial: Trial) -> None:
    """The kernels give the values and the gradients of the metric's own function."""
    module = trial.shaken(True)
    metric, (query, key) = module.model.metric, _parts(module, trial.triples)
    everything = torch.arange(len(key[0]), device=trial.device).expand(len(query[0]), -1)
    candidates = torch.randint(len(key[0]), (len(query[0]), 7), device=trial.device)
    names = [f"{side}[{index}]" for side, parts in (("query", query), ("key", key)) for index in range(len(parts))]
    for call, columns in (("shared", everything), ("own", candidates)):
        exact = _leaves(query + key, double=not isinstance(metric, Pairwise))  # That may use float32 weights.
        asked, offered = exact[: len(query)], exact[len(query) :]
        table = metric.function(tuple(part[:, None] for part in asked), tuple(part[None] for part in offered))
        if table.shape != everything.shape:
            raise Breach(f"The metric gives the shape {tuple(table.shape)}, not one score for each query and key.")
        expected = table.gather(1, columns.to(table.device))

        leaves = _leaves(query + key, double=False)
        sides = leaves[: len(query)], leaves[len(query) :]
        found = metric.shared(*sides) if call == "shared" else metric.own(*sides, columns)
        _agree(f"The kernel for {call} candidates", found, "the metric's function", expected)

        upstream = torch.randn_like(found)
        found.backward(upstream)
        expected.backward(upstream.to(expected))
        for name, leaf, twin in zip(names, leaves, exact, strict=True):
            if twin.grad is not None:
                gradient = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad
                _agree(f"The gradient of {name} for {call} candidates", gradient, "autograd", twin.grad)


def calls(trial: Trial) -> None:
    """One triple, a batch, own and shared candidates, the best few and a rank all come from the same scores."""
    (queries, targets), sizes = Queries.both_ways(trial.triples), trial.sizes
    known = Answers(trial.graph.ids("train"), sizes.entities, sizes.relations).of(queries)
    for reciprocal in (True, False):
        scorer = EmbeddingScorer(trial.shaken(reciprocal))
        table = scorer.shared(queries, torch.arange(sizes.entities))
        every = f"the scores of all entities (reciprocal={reciprocal})"
        right, own = table.gather(1, targets[:, None]), torch.randint(sizes.entities, (len(targets), 9))
        alone = [scorer.own(queries.rows(slice(at, at + 1)), targets[at, None, None]) for at in (0, len(targets) - 1)]
        _agree("A batch of triples", scorer.own(queries, targets[:, None]), every, right)
        _agree("One triple alone", torch.cat(alone), every, right[[0, -1]])
        _agree("A query's own candidates", scorer.own(queries, own), every, table.gather(1, own))
        _agree("A few shared candidates", scorer.shared(queries, own[0]), every, table[:, own[0]])

        slack = _slack(table)
        table[known.pairs()] = -torch.inf
        best, standing = scorer.top(queries, 5, known), scorer.rank(queries, targets, known)
        _agree("The top scores", best.scores, every, table.topk(5).values)
        _agree("The top entities", best.scores, every, table.gather(1, best.ids))
        least, most = (table > right + slack).sum(1), (table >= right - slack).sum(1)
        if not (standing.finite & (least <= standing.higher) & (standing.higher + standing.tied <= most)).all():
            raise Breach(f"A rank and {every} disagree.")


def sides(trial: Trial) -> None:
    """Without reciprocal rows, a triple has one score: among tails, among heads and among relations."""
    module, (queries, targets) = trial.shaken(False), Queries.both_ways(trial.triples)
    model, scorer = module.model, EmbeddingScorer(module)
    if scorer.focus:  # The encoder then answers each query in its own way.
        return
    as_tail, as_head = scorer.own(queries, targets[:, None])[:, 0].chunk(2)
    _agree("head_query" if hasattr(model, "head_query") else "A triple among heads", as_head, "query", as_tail)
    if hasattr(model, "relation_query"):
        heads, relations, tails = trial.triples.to(trial.device).T
        query = model.relation_query(scorer.entities[heads], scorer.entities[tails])
        key = model.relation(relations, *model.unpack(scorer.relations[relations]))
        _agree("relation_query", model.metric.paired(query, key), "query", as_tail)


def gradients(trial: Trial) -> None:
    """The training loss and its gradients are finite where roots, norms and balls tend to break."""
    examples = torch.randperm(2 * len(trial.facts), device=trial.device)[:16]
    for reciprocal in (True, False):
        module = trial.shaken(reciprocal).train()
        objective = Objective(module, trial.graph.parts["train"], trial.settings, trial.device)
        tables = module.encoder.entities, module.encoder.relations
        entities, relations = (table.detach().clone() for table in tables)
        for case, rows in {
            "all rows zero": (0 * entities, 0 * relations),
            "the head equal to the tail": (entities[0], relations),
            "the head equal to the tail, and relations zero": (entities[0], 0 * relations),
            "huge rows": (1000 * entities, 10 * relations.sign()),
        }.items():
            for table, values in zip(tables, rows, strict=True):
                table.data.copy_(values)
            module.zero_grad()
            loss = objective(examples, pick).sum()
            loss.backward()
            results = {f"gradient of {name}": weight.grad for name, weight in module.named_parameters()}
            for name, result in {"loss": loss, **results}.items():
                if result is not None and not result.isfinite().all():
                    raise Breach(f"With {case}, the {name} is not finite (reciprocal={reciprocal}).")


def learning(trial: Trial) -> None:
    """With its own loss and rate, it finds held-out facts that frequencies cannot."""
    if trial.briefly_trained.evaluate().mrr < LEARNED:
        model = trial.trained(LONG_RUN)
        if (result := model.evaluate()).mrr < LEARNED:
            raise Breach(
                f"After {model.training.step} steps its MRR is {result.mrr:.3f}, beside a frequency baseline of "
                f"{result.baseline.mrr:.3f}. It should reach {LEARNED}. Try another lr, loss or scale in `prefers`."
            )


def saving(trial: Trial) -> None:
    """It gives the same scores once it has been saved and loaded."""
    model = trial.briefly_trained
    with TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        loaded = load(Path(folder, "model"), trial.kind, device=str(trial.device))
        queries, targets = Queries.both_ways(torch.from_numpy(model.graph.ids("test")))
        before, after = (each.scorer.own(queries, targets[:, None]) for each in (model, loaded))
    _agree("The loaded model", after, "the one that was saved", before, tolerance=1e-6)


CHECKS = kernels, calls, sides, gradients, learning, saving


@torch.no_grad()
def _parts(module: Embedding, triples: Tensor) -> tuple[Parts, Parts]:
    """The query and the key of each triple."""
    model, scorer = module.model, EmbeddingScorer(module)
    heads, ids, tails = triples.to(scorer.device).T
    relations = module.relations(scorer.relations, ids)
    relation = relations.spread(relations.which)
    query = model.query(scorer.entities[heads], *relation)
    key = model.key(scorer.entities[tails], *(relation if model.per_relation else ()))
    for hook, parts in (("query", query), ("key", key)):
        if not isinstance(parts, tuple) or any(len(part) != len(triples) for part in parts):
            raise Breach(f"{hook} must return a tuple of tensors, each with a row for every row that it was given.")
    return query, key


def _leaves(parts: Parts, double: bool) -> Parts:
    """Copies that collect their gradients. Ids stay as they are."""
    copies = (part.cpu().double() if double and part.is_floating_point() else part for part in parts)
    return tuple(part.detach().clone().requires_grad_(part.is_floating_point()) for part in copies)


def _slack(expected: Tensor, tolerance: float = TOLERANCE) -> float:
    return tolerance * max(float(expected.abs().max()), 0.01)


def _agree(one: str, found: Tensor, other: str, expected: Tensor, tolerance: float = TOLERANCE) -> None:
    found, expected = (each.detach().cpu().double().flatten() for each in (found, expected))
    worst = (found - expected).abs().nan_to_num(torch.inf).argmax()
    if not abs(found[worst] - expected[worst]) <= _slack(expected, tolerance) < torch.inf:
        raise Breach(f"{one} and {other} disagree: {found[worst]:.6g} against {expected[worst]:.6g}.")
