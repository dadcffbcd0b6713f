"""Reading the rows that give a node its class."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from relatum.errors import RelatumError
from relatum.graph.headers import roles_named, type_columns
from relatum.graph.layout import Layout, TypesLayout
from relatum.graph.names import counted, shown
from relatum.graph.table import Table
from relatum.graph.type_rows import named_table

ADVICE = "Give rows of a node and its class, or name two columns node and class."


class Labels(NamedTuple):
    origin: str
    rows: pd.DataFrame
    """One for each node: its name as node, its class as label, and its id, which is -1 if the graph lacks it."""
    notes: list[str]


def read_labels(source: Any, role: str, names: pa.Array, layout: Layout) -> Labels:
    """The labels in a file, a data frame, a dict or pairs. `names` are the graph's, and `role` is the argument's."""
    table = _table_of(source, role, layout)
    if not len(table):
        raise RelatumError(f"{table.origin} has no labels. {ADVICE}")
    (node, label), notes = _columns(table, names), list(table.notes)
    if len(_filled(table)) > 2:
        notes.append(f"Read columns {table.title(node)} and {table.title(label)}, and ignored the others.")
    ids = pc.index_in(nodes := table.texts(node), names).fill_null(-1).to_numpy().astype("int64")
    rows = pd.DataFrame({"node": nodes.to_pandas(), "label": table.texts(label).to_pandas(), "id": ids})
    if table.guessed and len(rows) > 1 and ids[0] < 0 and (rows["label"] == rows["label"][0]).sum() == 1:
        notes.append(f"Took {shown(rows['node'][0])}, {shown(rows['label'][0])} for a header.")
        rows = rows[1:]
    complete = rows[(rows["node"] != "") & (rows["label"] != "")]
    distinct = complete.drop_duplicates()
    for count, why in (
        (len(rows) - len(complete), "with an empty node or class"),
        (len(complete) - len(distinct), "that repeat an earlier one"),
    ):
        notes += [f"Skipped {counted(count, 'row')} {why}."] * bool(count)
    if distinct.empty:
        raise RelatumError(f"{table.origin} has no row with both a node and a class. {ADVICE}")
    _refuse_conflicts(table, distinct)
    return Labels(table.origin, distinct.reset_index(drop=True), [f"{table.origin}: {note}" for note in notes])


def holds_labels(path: str, layout: Layout) -> bool:
    """Whether a file is one of labels rather than of triples."""
    with suppress(RelatumError):
        table = _table_of(path, "labels", layout)
        is_named = bool(table.header and type_columns(table.header) and roles_named(table.header) < 2)
        return layout.columns is None and (is_named or len(_filled(table)) == 2)
    return False


def _table_of(source: Any, role: str, layout: Layout) -> Table:
    is_file = isinstance(source, str | os.PathLike)
    if not (is_file or isinstance(source, Iterable) or hasattr(source, "columns")):
        raise RelatumError(f"{role} must be a file, a data frame, a dict or a list of pairs, but it is {source!r:.60}.")
    if isinstance(source, pd.DataFrame) and source.shape[1] == 1 and not isinstance(source.index, pd.RangeIndex):
        source = source.iloc[:, 0]  # Its index holds the nodes.
    table = named_table(source, TypesLayout(**layout.given()))
    return table if is_file else replace(table, origin=role)


def _filled(table: Table) -> list[int]:
    return [at for at in range(len(table.columns)) if not table.is_nested(at) and pc.max(table.texts(at)).as_py()]


def _columns(table: Table, names: pa.Array) -> list[int]:
    """Of the node and of its class. Without usual names, the nodes are where more of the graph's names stand."""
    if table.header and (named := type_columns(table.header)):
        return named
    used = _filled(table)
    if len(used) == 3:  # Row numbers, or the one relation of some triples.
        used = [at for at in used if not (_counts_rows(table) if at == 0 else at == 1 and _is_constant(table, at))]
    if len(used) != 2:
        raise table.error(0, f"found {counted(len(used), 'column')}, and cannot tell a node and a class. {ADVICE}")
    return sorted(used, key=lambda at: -pc.is_in(pc.unique(table.texts(at)), names).true_count)


def _counts_rows(table: Table) -> bool:
    """Whether the first column has no name but others have, as when a data frame is saved with its index."""
    return not table.name(0) if table.header else not table.texts(0, 1)[0].as_py()


def _is_constant(table: Table, column: int) -> bool:
    return len(pc.unique(table.texts(column))) == 1


def _refuse_conflicts(table: Table, rows: pd.DataFrame) -> None:
    again = rows[rows["node"].duplicated()]
    if len(again):
        node, count = again["node"].iloc[0], again["node"].nunique()
        first, second = rows["label"][rows["node"] == node][:2]
        others = f" In all, {count:,} nodes have several." if count > 1 else ""
        raise table.error(
            again.index[0],
            f"{node!r:.200} has the class {second!r:.200}, but earlier {first!r:.200}.{others} Keep one for each node.",
        )
