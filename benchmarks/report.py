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
    "step_seconds": ("seconds", ",.4f"),
    "added_mb": ("MB above idle", ",.0f"),
    "edges": ("edges", ",.0f"),
    "heads": ("heads", ".0f"),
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
    cells = LAYOUTS[table.layout](table, results)
    used = [index for index in range(len(cells[0])) if any(row[index] for row in cells[2:])]
    lines = [line(row[index] for index in used) for row in cells]
    return "\n".join([f"## {table.title}", "", table.method, "", *lines, ""])


def _one_by_one(table: Table, results: dict[Row, Result]) -> Cells:
    """Each of relatum's rows gives the peers of the same work a ratio, in the order of those rows."""
    ours = {row: result for row, result in results.items() if row.system.startswith("relatum")}
    rows = []
    for row, result in results.items():
        rivals = [] if row in ours or result.status != "ok" else [ours[each] for each in ours if each.work == row.work]
        ratios = " / ".join(_speed_up(table.columns[0], rival, result) for rival in rivals)
        rows.append([row.work, row.system, *_figures(table, result), ratios, result.note])
    return [*_top(table, ("work", "system"), "relatum's speed-up"), *rows]


def _against_the_best(table: Table, results: dict[Row, Result]) -> Cells:
    """relatum's rows get the least time and the least memory among the peers that finished, each over its own."""
    peers, rows = {row: result for row, result in results.items() if row.system != SYSTEMS["relatum"]}, []
    for row, result in results.items():
        rivals = [] if row in peers else [peers[each] for each in peers if each.work == row.work]
        ratios = (_times(name, rivals, result) for name in table.columns[:2])
        rows.append([row.work, row.system, *_figures(table, result), *ratios, result.note])
    return [*_top(table, ("work", "system"), "fastest peer's time", "leanest peer's memory"), *rows]


def _against_the_first(table: Table, results: dict[Row, Result]) -> Cells:
    first = next(iter(results))
    rows = [
        [row.work, row.system, *_figures(table, each), _times(table.columns[0], [each], results[first]), each.note]
        for row, each in results.items()
    ]
    return [*_top(table, ("encoder", "variant"), f"over {first.work}'s"), *rows]


def _top(table: Table, labels: tuple[str, str], *ratios: str) -> Cells:
    numbers = [*(COLUMNS[name][0] for name in table.columns), *ratios]
    return [[*labels, *numbers, "note"], ["---", "---", *["---:"] * len(numbers), "---"]]


def _figures(table: Table, result: Result) -> list[str]:
    cells = [format(result.figures[name], COLUMNS[name][1]) if name in result.figures else "" for name in table.columns]
    return [cells[0] or result.status, *cells[1:]]


def _times(figure: str, results: list[Result], unit: Result) -> str:
    """The least of some results, as a multiple of another."""
    found = [each.figures[figure] for each in results if each.status == "ok"]
    return f"{min(found) / unit.figures[figure]:,.1f}x" if found and unit.figures.get(figure) else ""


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


LAYOUTS = {
    "one by one": _one_by_one,
    "side by side": _side_by_side,
    "against the best": _against_the_best,
    "against the first": _against_the_first,
}


def _speed_up(figure: str, ours: Result, theirs: Result) -> str:
    if ours.status != "ok":
        return "-"
    ratio = ours.figures[figure] / theirs.figures[figure]
    return f"{1 / ratio if figure in ('seconds', 'median_ms') else ratio:,.1f}x"


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
