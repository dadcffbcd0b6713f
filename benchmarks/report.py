"""Results as Markdown."""

from collections.abc import Iterable

from benchmarks.jobs import Result
from benchmarks.suites import Row, Table

COLUMNS = {
    "queries_per_second": ("queries/s", ",.0f"),
    "seconds": ("seconds", ",.2f"),
    "peak_mb": ("peak MB", ",.0f"),
    "steps": ("steps", ",.0f"),
    "epochs": ("epochs", ".1f"),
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


def markdown(table: Table, results: dict[Row, Result]) -> str:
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
    used = [index for index in range(len(titles)) if any(row[index] for row in rows)]
    rule = ["---", "---", *["---:"] * (len(titles) - 3), "---"]
    lines = [_line(row[index] for index in used) for row in (titles, rule, *rows)]
    return "\n".join([f"## {table.title}", "", table.method, "", *lines, ""])


def _speed_up(figure: str, ours: Result, theirs: Result) -> str:
    if ours.status != "ok":
        return "-"
    ratio = ours.figures[figure] / theirs.figures[figure]
    return f"{1 / ratio if figure == 'seconds' else ratio:,.1f}x"


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
