"""Build the docs' table of every model without an encoder. Each run's result is kept, so the same command resumes."""

import argparse
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import relatum
from relatum.api.series import chosen_models
from relatum.graph.datasets import locate
from relatum.models import MODELS
from relatum.places import as_path
from relatum.store.atomic import replacing
from relatum.tasks.results import Json, kept_in

ROOT = Path(__file__).parents[1]
START, END = "<!-- benchmarks.table: start -->", "<!-- benchmarks.table: end -->"
PAGE = "docs/model-results.md"
DATA = ("fb15k-237", "wn18rr")
SAMPLED = dict.fromkeys(("transa", "convkb", "capse"), 1000)
"""These score each pair on its own, so they are tested on this many triples."""
TYPED = ("hce", "tkrl")
PLAIN = [name for name, kind in MODELS.items() if not kind.encoder]


def common_arguments(script: str, description: str, models: str, out: Path) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{script}", description=description)
    parser.add_argument("--time", default="2m", help="for each run (default: 2m)")
    parser.add_argument("--data", nargs="+", default=DATA, metavar="NAME", help=f"default: {' '.join(DATA)}")
    parser.add_argument("--models", nargs="+", default=["all"], metavar="NAME", help=f"default: {models}")
    parser.add_argument("--device", help="auto (the default), cpu or cuda")
    parser.add_argument("--out", type=as_path, default=out, metavar="DIR", help=f"default: {out.relative_to(ROOT)}")
    return parser


def arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = common_arguments("table", __doc__, "all but auto, rules and those with an encoder", ROOT / "runs/table")
    parser.add_argument("--page", type=as_path, default=ROOT / PAGE, help=f"default: {PAGE}")
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> int:
    """The page is rewritten after each run. Returns 1 if a model failed."""
    given, failed = arguments(argv), False
    names = chosen_models(PLAIN if given.models == ["all"] else given.models, None, "all", hybrids=False)
    if encoded := [name for name in names if name not in PLAIN]:
        raise relatum.RelatumError(f"{encoded[0]} has an encoder. Measure it with python -m benchmarks.encoder_table.")
    around(given.page)
    graphs = {data: relatum.read(data) for data in given.data}
    for data, graph in graphs.items():
        for name in names:
            types = types_of(data) if name in TYPED else None
            options = {"time": given.time, "sample": SAMPLED.get(name), "types": types, "device": given.device}
            failed |= not relatum.compare(graph, name, out=given.out / graph.source, **options).finished
            before, after = around(given.page)
            with replacing(given.page) as draft:
                table = markdown(given.out, [graph.source for graph in graphs.values()])
                draft.write_text(f"{before}{START}\n{table}\n{END}{after}", encoding="utf-8")
    return int(failed)


def types_of(data: str) -> Path | None:
    """The file NAME-side/types.tsv beside a data set's folder, if there is one."""
    folder = as_path(data).resolve() if as_path(data).exists() else locate(data)
    path = folder and folder.with_name(f"{folder.name}-side") / "types.tsv"
    return path if path and path.is_file() else None


def around(page: Path) -> tuple[str, str]:
    """The page's text before and after the table."""
    before, _, rest = (page.read_text(encoding="utf-8") if page.is_file() else "").partition(START)
    _, found, after = rest.partition(END)
    if not found:
        raise relatum.RelatumError(f"{page} has no place for the table. Add the lines {START} and {END} to it.")
    return before, after


def markdown(out: Path, asked: list[str]) -> str:
    """Of the data sets that were asked for and of those with results, so that a run of one keeps the others."""
    kept = {folder.name: found for folder in sorted(out.iterdir()) if (found := kept_in(folder))}
    results = {data: kept.get(data, {}) for data in sorted({*asked, *kept})}
    titles = ["Model", *(title for data in results for title in (f"{data} MRR", "Hits@10", "Budget", "Epochs"))]
    rows = [[name, *(cell for found in results.values() for cell in _cells(found.get(name)))] for name in PLAIN]
    baselines = [cell for found in results.values() for cell in _baseline(found.values())]
    lines = [titles, ["---", *["---:"] * (len(titles) - 1)], *rows, ["frequency baseline", *baselines]]
    table = ["| " + " | ".join(line) + " |" for line in lines]
    return "\n".join([*table, "", *(conditions(data, found) for data, found in kept.items())])


def _cells(result: Json | None) -> list[str]:
    if result is None:
        return ["not measured", "", "", ""]
    return [*figures(result), f"{result['settings']['time']:g} s", f"{result['epochs']:.1f}"]


def _baseline(results: Iterable[Json]) -> list[str]:
    whole = next((result for result in results if not result["protocol"]["sample"]), None)
    return [*_figures(whole["baseline"]["test"]), "", ""] if whole else _cells(None)


def figures(result: Json) -> list[str]:
    """MRR and Hits@10, marked if they are of a sample."""
    return [each + ("\\*" if result["protocol"]["sample"] else "") for each in _figures(result["test"])]


def _figures(test: Json) -> list[str]:
    return [f"{test[key]:.3f}" for key in ("mrr", "hits@10")]


def conditions(data: str, results: dict[str, Json]) -> str:
    settings = next(iter(results.values()))["settings"]
    hardware = " or ".join(sorted({result["hardware"] for result in results.values()}))
    sizes = {f"{result['protocol']['triples']:,}" for result in results.values() if result["protocol"]["sample"]}
    sample = f" \\* On a sample of {' or '.join(sorted(sizes))} test triples." if sizes else ""
    limit = f"at most {settings['time']:g} s" if settings.get("time") else f"{settings['epochs']} epochs"
    return (
        f"- {data}: filtered test figures of each model's defaults, trained for {limit} with "
        f"seed {settings['seed']} on {hardware}.{sample}"
    )


def run_script(main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except relatum.RelatumError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command resumes.")


if __name__ == "__main__":
    run_script(main)
