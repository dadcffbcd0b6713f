"""Signs, in a whole file, that reading its columns in order or its first row as a fact would be wrong."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from relatum.graph.columns import which_columns
from relatum.graph.layout import Layout
from relatum.graph.names import shown
from relatum.graph.rows import Rows
from relatum.graph.table import Table

_SAMPLE = 5000
_DECIMAL = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?")
_ENOUGH = 10
"""In fewer rows than this, anything could be chance."""


def check_guesses(table: Table, rows: Rows, layout: Layout) -> None:
    """Stop if a file in which no header was recognised seems to have one, or to have another order of columns."""
    if not table.guessed or len(rows) < _ENOUGH:
        return
    if _starts_with_strangers(rows):
        first = ", ".join(shown(column[0].as_py()) for column in (rows.head, rows.relation, rows.tail))
        raise table.error(
            0,
            f"{first} looks like a header, as none of these names occurs again. "
            "Pass --header to skip it, or --no-header if it is a fact.",
        )
    if layout.columns is None:
        _check_order(table, rows)


def _check_order(table: Table, rows: Rows) -> None:
    """Stop if the middle column shares its names with one neighbour, and the other holds relations or weights."""
    first, middle, last = (set(column[:_SAMPLE].to_pylist()) for column in (rows.head, rows.relation, rows.tail))
    for entities, others, order in ((first, last, "1,3,2"), (last, first, "2,1,3")):
        if len(middle) <= _ENOUGH or 4 * len(middle & entities) <= len(middle):
            continue
        if all(map(_DECIMAL.fullmatch, others)) and not all(map(str.isdecimal, others)):
            raise which_columns(table, "this seems to be pairs of entities with a weight. Add a column of relations.")
        if len(others) < len(middle) and others.isdisjoint(middle | entities):
            raise which_columns(table, "the second column seems to hold entities, not relations.", order)


def _starts_with_strangers(rows: Rows) -> bool:
    """Whether the first row's names occur nowhere else, in a file where a relation that occurs once is rare."""

    def occurrences(name: pa.Scalar, *columns: pa.ChunkedArray) -> int:
        return sum(pc.sum(pc.equal(column, name)).as_py() for column in columns)

    if occurrences(rows.relation[0], rows.relation) > 1:
        return False
    if any(occurrences(column[0], rows.head, rows.tail) > 1 for column in (rows.head, rows.tail)):
        return False
    single = pc.sum(pc.equal(pc.value_counts(rows.relation).field("counts"), 1)).as_py()
    return bool(single - 1 <= len(rows) / 20)
