"""Evaluate a scorer on some triples, and say what the figures mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from relatum.errors import RelatumError
from relatum.evaluation.baseline import FrequencyBaseline
from relatum.evaluation.ranking import TIE_SHARE, Exam, Metrics, Ties
from relatum.graph.graph import Graph, Ids
from relatum.graph.names import counted
from relatum.models.base import Sizes
from relatum.models.scorer import Scorer
from relatum.models.vocabulary import trained_sizes, unseen_names

LITTLE = 0.03
"""A model learned little if its MRR is less than this above the baseline's."""

FEW = 100
"""Metrics from fewer triples than this are mostly chance."""

_TIE_RULES = {"mean": "the mean of its best and worst rank", "best": "its best rank", "worst": "its worst rank"}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Metrics):
    """Metrics over the head and the tail query of each triple, with their protocol."""

    protocol: dict[str, Any]
    remarks: tuple[str, ...]
    _baseline: Callable[[], Metrics]

    @property
    def tail(self) -> Metrics:
        """Of the tail queries alone."""
        return Metrics(self.ranks[:, :1])

    @property
    def head(self) -> Metrics:
        """Of the head queries alone."""
        return Metrics(self.ranks[:, 1:])

    @cached_property
    def baseline(self) -> Metrics:
        """What answering with a relation's most frequent entities achieves, under the same protocol."""
        return self._baseline()

    @property
    def learned_little(self) -> bool:
        return self.mrr < self.baseline.mrr + min(LITTLE, (1 - self.baseline.mrr) / 2)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the figures must know, as sentences."""
        little = (
            f"The model learned little: MRR {self.mrr:.3f}, against {self.baseline.mrr:.3f} for answering with each "
            "relation's most frequent entities. Train for longer or with the default settings; if that does not help, "
            "the graph has too few facts for each entity to predict from."
        )
        return (*self.remarks, little) if self.learned_little else self.remarks

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values. The figures stand under the name of the part."""
        return {
            self.protocol["part"]: self.figures(),
            "baseline": self.baseline.figures(),
            "sides": {"tail": self.tail.figures(), "head": self.head.figures()},
            "learned_little": self.learned_little,
            "protocol": self.protocol,
            "notes": list(self.notes),
        }


def evaluate(scorer: Scorer, graph: Graph, part: str, filtered: bool, ties: Ties, about: dict[str, Any]) -> Evaluation:
    """Rank one part of a graph that is numbered as the scorer's own. `about` joins the protocol."""
    if ties not in TIE_SHARE:
        raise RelatumError(f"ties must be one of {', '.join(TIE_SHARE)}, but it is {ties!r}.")
    triples, sizes = graph.ids(part), trained_sizes(graph)
    if not len(triples):
        raise RelatumError(f"This model's graph has no {part} triples. Give a file of facts to evaluate it on.")
    entities = len(graph.entity_names)
    exam = Exam(triples, graph.ids() if filtered else triples[:0], sizes, entities, len(graph.relation_names))
    unseen, names = int((~exam.seen).sum()), unseen_names(graph, triples, sizes)
    protocol = {
        "part": part,
        "triples": len(triples),
        "queries": "head and tail",
        "split": graph.split_by,
        "candidates": entities,
        "filter": "all known facts" if filtered else "none",
        "ties": _TIE_RULES[ties],
        "unseen": {"triples": unseen, "names": names[:20], "policy": "counted, and ranked last"},
    }
    remarks = []
    if unseen:
        remarks.append(
            f"Found a name unseen in training, such as {', '.join(map(repr, names[:3]))}, in {unseen:,} of "
            f"{len(triples):,} {part} triples. Such a triple counts as a miss, ranked last."
        )
    if leaked := graph.report.get(f"{part}_in_train"):
        remarks.append(f"The model was trained on {leaked:,} of the {len(triples):,} triples, which flatters it.")
    if part == "train":
        remarks.append("These are the training facts: the figures show what the model remembers, not what it predicts.")
    if len(triples) < FEW:
        remarks.append(f"The figures rest on only {counted(len(triples), 'triple')}, so they are rough.")
    baseline = partial(_baseline, exam, graph.ids("train"), sizes, ties)
    return Evaluation(exam.ranks(scorer.rank, ties), protocol | about, tuple(remarks), baseline)


def _baseline(exam: Exam, train: Ids, sizes: Sizes, ties: Ties) -> Metrics:
    return Metrics(exam.ranks(FrequencyBaseline(train, sizes).rank, ties))
