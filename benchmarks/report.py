"""Results as Markdown."""

import statistics
from collections.abc import Iterable

from benchmarks.jobs import Result
from benchmarks.suites import PRODUCT, SYSTEMS, Row, Table

COLUMNS = {
    "queries_per_second": ("queries/s", ",.0f"),
    "seconds": ("seconds", ",.2f"),
    "median_ms": ("median ms", ",.2f"),
    "slow_ms": ("90th percentile", ",.2f"),
    "peak_mb": ("peak MB", ",.0f"),
    "steps": ("steps", ",.0f"),
    "epochs": ("epochs", ".1f"),
    "queries": ("queries", ",.0f"),
    "triples": ("triples", ",.0f"),
    "entities": ("entities", ",.0f"),
    "batch": ("batch", ",.0f"),
    "mrr": ("MRR", ".4f"),
    "relatum_mrr": ("relatum's MRR on these", ".4f"),
    "hits@1": ("Hits@1", ".4f"),
    "hits@10": ("Hits@10", ".4f"),
}


def heading(machine: str, smoke: bool) -> str:
    warning = "\n**A smoke run at tiny sizes: its figures mean nothing.**\n" if smoke else ""
    return f"# Benchmarks\n\n{machine}\n{warning}"


Cells = list[list[str]]
"""Titles, the rule, and then the rows."""


def markdown(table: Table, results: dict[Row, Result]) -> str:
    """A column that no row fills is left out."""
    cells = (_side_by_side if table.side_by_side else _one_by_one)(table, results)
    used = [index for index in range(len(cells[0])) if any(row[index] for row in cells[2:])]
    lines = [_line(row[index] for index in used) for row in cells]
    return "\n".join([f"## {table.title}", "", table.method, "", *lines, ""])


def _one_by_one(table: Table, results: dict[Row, Result]) -> Cells:
    """Each of relatum's rows gives the peers of the same work a ratio, in the order of those rows."""
    ours = {row: result for row, result in results.items() if row.system.startswith("relatum")}
    titles = ["work", "system", *(COLUMNS[name][0] for name in table.columns), "relatum's speed-up", "note"]
    rows = []
    for row, result in results.items():
        cells = [
            format(result.figures[name], COLUMNS[name][1]) if name in result.figures else "" for name in table.columns
        ]
        rivals = [] if row in ours or result.status != "ok" else [ours[each] for each in ours if each.work == row.work]
        ratios = " / ".join(_speed_up(table.columns[0], rival, result) for rival in rivals)
        rows.append([row.work, row.system, cells[0] or result.status, *cells[1:], ratios, result.note])
    return [titles, ["---", "---", *["---:"] * (len(titles) - 3), "---"], *rows]


def _side_by_side(table: Table, results: dict[Row, Result]) -> Cells:
    """relatum beside PyKEEN and the bare product, and then the least and the median of each speed-up."""
    found = {(row.work, row.system): result for row, result in results.items()}
    speed_ups: dict[str, list[float]] = {name: [] for name in table.columns}
    rows = []
    for work in dict.fromkeys(row.work for row in results):
        ours, theirs = both = found[work, SYSTEMS["relatum"]], found[work, SYSTEMS["pykeen"]]
        product, cells = found.get((work, PRODUCT), Result()), [work]
        for name in table.columns:
            mine, peer, bound = (each.figures.get(name) for each in (ours, theirs, product))
            speed_ups[name] += [mine / peer] if mine and peer else []
            cells += [f"{each.figures[name]:,.0f}" if each.figures else each.status for each in both]
            cells += [_speed_up(name, ours, theirs) if peer else "", f"{bound / mine:.2f}" if mine and bound else ""]
        triples = " / ".join(f"{each.figures['triples']:,.0f}" if each.figures else "-" for each in both)
        rows.append([*cells, triples, "; ".join(each.note for each in (*both, product) if each.note)])
    count = len(speed_ups[table.columns[0]])
    for title, summary in (("least", min), ("median", statistics.median)) if count else ():
        cells = [cell for each in speed_ups.values() for cell in ("", "", f"**{summary(each):,.1f}x**", "")]
        rows.append([f"**{title} of {count}**", *cells, "", ""])
    each_column = ("{}: relatum", "PyKEEN", "speed-up", "relatum's time over the product's")
    titles = ["work", *(title.format(name) for name in table.columns for title in each_column), "test triples", "note"]
    return [titles, ["---", *["---:"] * (len(titles) - 2), "---"], *rows]


def _speed_up(figure: str, ours: Result, theirs: Result) -> str:
    if ours.status != "ok":
        return "-"
    ratio = ours.figures[figure] / theirs.figures[figure]
    return f"{1 / ratio if figure in ('seconds', 'median_ms') else ratio:,.1f}x"


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
