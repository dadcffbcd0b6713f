"""Which labels teach and which test, and what a user should know about them."""

from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import torch

from relatum.errors import RelatumError
from relatum.graph.names import case_twins, counted, shown
from relatum.graph.node_labels import ADVICE, Labels
from relatum.tasks.committee import dealt
from relatum.tasks.node_settings import NodeSettings

TEST_SHARE = 0.2


class Labelling(NamedTuple):
    """Rows as `Labels` has them. Only those of `test` may be about nodes that the graph lacks."""

    train: pd.DataFrame
    test: pd.DataFrame
    classes: list[str]
    """Those of `train`, sorted."""
    split: str | None
    """Where the test labels come from, in words; None if there are none."""
    notes: list[str]


def labelling(labels: Labels, test: Labels | None, names: pa.Array, settings: NodeSettings) -> Labelling:
    notes = [*labels.notes, *_unknown(labels, names, "Skipped")]
    rows = labels.rows[labels.rows["id"] >= 0]
    classes = _classes(labels.origin, rows, notes)
    if test is not None:
        return Labelling(rows, _tested(test, rows, names, notes), classes, f"the labels of {test.origin}", notes)
    share = TEST_SHARE if settings.test_share is None else settings.test_share
    order = dealt(torch.tensor(pd.factorize(rows["label"], sort=True)[0])).numpy()
    spaced = rows.iloc[order[[int((at + 1) * share + 0.5) > int(at * share + 0.5) for at in range(len(order))]]]
    left = rows["label"].value_counts()[spaced["label"]].to_numpy() - spaced.groupby("label").cumcount()
    if (held := spaced[left > 1].sort_index()).empty:  # Every class keeps a label to learn from.
        return Labelling(rows, held, classes, None, [*notes, "No labels were held out, so the classes are untested."])
    split = f"{len(held):,} of the {len(rows):,} labels, held out at random within each class"
    return Labelling(rows.drop(held.index), held, classes, split, notes)


def _unknown(labels: Labels, names: pa.Array, fate: str) -> list[str]:
    unknown = labels.rows["node"][labels.rows["id"] < 0]
    if len(unknown) == len(labels.rows):
        raise RelatumError(
            f"{labels.origin} names no node of the graph: it starts with {unknown.iloc[0]!r:.200}, and the graph has "
            f"names such as {names[0].as_py()!r:.200}. {ADVICE}"
        )
    which = f"{len(unknown):,} of {counted(len(labels.rows), 'label')}"
    return [
        f"{labels.origin}: {fate} {which}, about nodes that no training fact names, such as {name!r:.200}."
        for name in unknown[:1]
    ]


def _classes(origin: str, rows: pd.DataFrame, notes: list[str]) -> list[str]:
    sizes = rows["label"].value_counts().sort_index()
    if len(sizes) == 1:
        raise RelatumError(
            f"{origin}: every labelled node of the graph has the class {shown(sizes.index[0])}. "
            "Label some nodes of another class too."
        )
    lone = sizes.index[sizes == 1]
    if len(lone) > max(10, len(rows) / 2):
        raise RelatumError(
            f"{origin}: {len(lone):,} of {len(rows):,} nodes are alone in their class, such as {shown(lone[0])}, so "
            f"these seem to be names or measurements. {ADVICE}"
        )
    notes += [f"{origin}: {len(lone):,} of the classes, such as {shown(name)}, have one label." for name in lone[:1]]
    for twins in case_twins(pa.array(sizes.index.tolist()))[:1]:
        notes.append(f"{origin}: {' and '.join(map(shown, twins))} differ only in case, and are separate classes.")
    return sizes.index.tolist()


def _tested(test: Labels, train: pd.DataFrame, names: pa.Array, notes: list[str]) -> pd.DataFrame:
    notes += [*test.notes, *_unknown(test, names, "Counted as wrong")]
    is_taught = test.rows["node"].isin(train["node"])
    rows = test.rows[~is_taught]
    if rows.empty:
        raise RelatumError(f"Every node of {test.origin} is among the training labels. Test on other nodes.")
    for name in test.rows["node"][is_taught][:1]:
        taught = counted(int(is_taught.sum()), "node")
        notes.append(f"{test.origin}: Left out {taught} that the training labels have too, such as {name!r:.200}.")
    strange = rows["label"][~rows["label"].isin(train["label"])]
    if len(strange) == len(rows):
        raise RelatumError(
            f"{test.origin} has classes such as {shown(strange.iloc[0])}, and the training labels have only others, "
            f"such as {shown(train['label'].iloc[0])}. Spell them alike."
        )
    for name in strange[:1]:
        wrong = counted(len(strange), "label")
        notes.append(f"{test.origin}: Counted as wrong {wrong} of classes that were not taught, such as {shown(name)}.")
    return rows
