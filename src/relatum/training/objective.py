"""What a training step minimises."""

from collections.abc import Callable

import torch
from torch import Tensor

from relatum.evaluation.answers import Answers
from relatum.graph.graph import Facts
from relatum.kernels.plan import Parts
from relatum.kernels.rowwise import hide_targets
from relatum.models.embedding import Embedding
from relatum.models.scorer import Queries
from relatum.settings import Settings
from relatum.training import losses
from relatum.training.negatives import Drawn, Negatives, bernoulli_weights

Lookup = Callable[[Tensor, Tensor], Tensor]
"""Takes the rows with these ids from a matrix."""


class Objective:
    """The loss of a batch of examples. An example is a training triple asked in one direction."""

    def __init__(self, embedding: Embedding, facts: Facts, settings: Settings, device: torch.device) -> None:
        self.embedding, self.model, self.settings = embedding, embedding.model, settings
        self.half, self.margin = settings.precision == "bfloat16", settings.margin or 0
        self.queries, self.targets = Queries.both_ways(torch.from_numpy(facts.ids).to(device))
        self.weights = torch.ones(len(self.targets), device=device)
        if facts.weights is not None:
            self.weights *= torch.tensor(facts.weights, device=device).repeat(2)
        if settings.sampler == "bernoulli":
            self.weights *= bernoulli_weights(self.queries, embedding.sizes)
        self.largest_weight = float(self.weights.max())
        self.negatives = Negatives(settings, embedding.sizes, self.queries, self.targets)
        if settings.loss == "multi-label":
            answers = Answers(facts.ids, embedding.sizes.entities, embedding.sizes.relations)
            self.answers = answers.of(self.queries.to(torch.device("cpu"))).to(device)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def is_static(self) -> bool:
        """Whether every batch of one size makes tensors of the same shapes."""
        return self.settings.loss != "multi-label"

    def __call__(self, examples: Tensor, lookup: Lookup) -> Tensor:
        """The weighted loss of each example."""
        settings, model = self.settings, self.model
        queries, targets = self.queries.rows(examples), self.targets[examples]
        relation_ids = self.embedding.relation_ids(queries)
        entities, relations = self.embedding.encoder()
        entity, target = lookup(entities, queries.entity), lookup(entities, targets)
        relation = lookup(relations, relation_ids)
        query = self.embedding.query(entity, relation, queries.for_head)
        positive = model.metric.paired(query, model.key(target))

        drawn = self.negatives.draw(queries)
        negative = self._against(query, entities, drawn.ids, lookup)
        if settings.loss == "multi-label":
            loss = losses.multi_label(negative, self.answers.rows(examples), self.margin, settings.smoothing or 0)
        else:
            loss = self._contrast(positive, negative, drawn, targets)

        head, tail = entity, target
        if not self.embedding.reciprocal:
            for_head = queries.for_head[:, None]
            head, tail = torch.where(for_head, target, entity), torch.where(for_head, entity, target)
        if settings.relation_weight:
            others = model.metric.shared(model.relation_query(head, tail), (relations,), self.half)
            hide_targets(others, None, relation_ids)
            loss = loss + settings.relation_weight * losses.softmax(positive, others)
        if settings.penalty_weight:
            loss = loss + settings.penalty_weight * self._penalty(head, relation, tail)
        return loss * self.weights[examples]

    def _against(self, query: Parts, entities: Tensor, ids: Tensor | None, lookup: Lookup) -> Tensor:
        """The scores of the negatives."""
        model = self.model
        if ids is None or ids.dim() == 1:
            return model.metric.shared(query, model.key(entities if ids is None else lookup(entities, ids)), self.half)
        if ids.is_cpu and len(entities) > ids.numel():  # Most of the table takes no part in this step.
            used, ids = ids.unique(return_inverse=True)
            entities = lookup(entities, used)
        return model.metric.own(query, model.key(entities), ids)

    def _contrast(self, positive: Tensor, negative: Tensor, drawn: Drawn, targets: Tensor) -> Tensor:
        hide_targets(negative, drawn.ids, targets)
        match self.settings.loss:
            case "margin":
                return losses.margin(positive, negative, self.margin)
            case "logistic":
                return losses.logistic(positive, negative, self.margin)
            case "self-adversarial":
                return losses.self_adversarial(positive, negative, self.margin, self.settings.temperature or 0)
        if drawn.log_weights is not None:  # So weighted, the sample's sum estimates the sum over all entities.
            negative = negative + drawn.log_weights.to(negative.dtype)
        return losses.softmax(positive, negative)

    def _penalty(self, head: Tensor, relation: Tensor, tail: Tensor) -> Tensor:
        model = self.model
        if self.settings.penalty == "dura":
            moved = *model.query(head, relation), *model.head_query(tail, relation)
            return 0.5 * _squares(head, tail) + 1.5 * _squares(*moved)
        rows = model.penalised(head, relation, tail)
        return _squares(*rows) if self.settings.penalty == "l2" else torch.stack([*map(model.cubes, rows)]).sum(0)


def _squares(*matrices: Tensor) -> Tensor:
    return torch.stack([matrix.square().sum(-1) for matrix in matrices]).sum(0)
