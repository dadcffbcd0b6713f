"""One function for each command."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import relatum
from relatum.cli import printing
from relatum.cli.parser import options_in
from relatum.errors import RelatumError
from relatum.graph.layout import Layout
from relatum.places import as_path
from relatum.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from relatum.graph.reading import Rows


def train(args: Namespace) -> None:
    from relatum.store.folder import holds_model

    out = as_path(args.out) if args.out else _default_out(args)
    try:
        model = relatum.train(
            args.data,
            recipe=args.recipe,
            out=out,
            resume=args.resume,
            overwrite=args.overwrite,
            device=args.device,
            progress=not args.quiet,
            **options_in(args, Settings),
            **options_in(args, Layout),
        )
    except KeyboardInterrupt:
        raise KeyboardInterrupt(_how_to_resume(out) if holds_model(out) else "") from None

    part = next((part for part in ("test", "valid") if len(model.graph.ids(part))), None)
    result = model.evaluate(part=part) if part else None
    examples = model.examples()
    if args.json:
        run = {"model": model.settings.model, "out": str(out), "settings": model.settings.given()}
        run |= {"data": _described(model.graph), "training": asdict(model.training)}
        tested = result.to_dict() if result else {}
        notes = [*model.graph.notes, *tested.get("notes", [])]
        printing.as_json({"test": None} | tested | run | {"predictions": printing.records(examples), "notes": notes})
    else:
        printing.run(model, result, examples, out, args.quiet)


def _default_out(args: Namespace) -> Path:
    """The first free folder of a numbered series; when resuming, the last that is taken."""
    source = re.sub(r"[^\w-]+", "-", Path(args.data or "synthetic").resolve().name.split(".")[0]).strip("-")
    names = (Path("runs", f"{source or 'model'}{f'-{number}' if number > 1 else ''}") for number in count(1))
    last = next(names)
    if not last.exists():
        return last
    while (following := next(names)).exists():
        last = following
    return last if args.resume else following


def evaluate(args: Namespace) -> None:
    result = _model(args).evaluate(
        args.data, part=args.part, filtered=not args.raw, ties=args.ties, **options_in(args, Layout)
    )
    printing.as_json(result.to_dict()) if args.json else printing.evaluation(result)


def predict(args: Namespace) -> None:
    from relatum.graph.files import read_names

    deliver, candidates = _delivery(args), args.candidate
    if args.candidates is not None:
        candidates = [*(candidates or []), *read_names(Path(args.candidates), _layout(args))]
    limit = {} if args.limit is None else {"limit": args.limit}
    frame = _model(args).predict(
        args.head,
        args.relation,
        args.tail,
        top=args.top,
        known=args.known,
        loops=args.loops,
        candidates=candidates,
        queries=None if args.queries is None else _rows(args.queries, args, blanks=True),
        **limit,
    )
    deliver(frame)
    if frame.empty and not args.known:
        printing.notes(["There are no new answers. Pass --known to see the known facts."], stderr=True)


def score(args: Namespace) -> None:
    from relatum.tasks.questions import scored_frame

    deliver, model, rows = _delivery(args), _model(args), _rows(args.data, args)
    scores = model.score(rows, side=args.side, unknown=args.unknown)
    deliver(scored_frame((rows.head, rows.relation, rows.tail), scores))


def vectors(args: Namespace) -> None:
    deliver, frame = _delivery(args), _model(args).vectors(args.names or None, of=args.of)
    if args.json and not args.out:
        printing.as_json(dict(zip(frame.index, frame.to_numpy().tolist(), strict=True)))
    elif sys.stdout.isatty() and not args.out:
        printing.vectors(frame)
    else:
        deliver(frame.reset_index())


def export(args: Namespace) -> None:
    notes = _model(args).export(
        args.file, of=args.of, format=args.format, overwrite=args.overwrite, exact_names=args.exact_names
    )
    printing.written(args.file, f"the vectors of the {args.of}", notes, args.json)


def read(args: Namespace) -> None:
    graph = relatum.read(args.data, **options_in(args, Layout))
    if args.json:
        printing.as_json(_described(graph) | {"first": graph.first(5)})
    else:
        printing.graph(graph)
        printing.table(["head", "relation", "tail"], graph.first(5))


def models(args: Namespace) -> None:
    from relatum.models import MODELS

    listed = [
        {"name": name, "kind": "embedding", "citation": kind.citation, "score": (kind.__doc__ or "").splitlines()[0]}
        for name, kind in MODELS.items()
    ]
    printing.as_json(listed) if args.json else printing.table(list(listed[0]), [each.values() for each in listed])


def _model(args: Namespace) -> "relatum.Model":
    model = relatum.load(args.path, device=args.device)
    if model.training.stopped_by is None:
        printing.notes(["This model's training has not finished."], stderr=True)
        printing.say(_how_to_resume(args.path), stderr=True, whole=True)
    return model


def _how_to_resume(out: str | Path) -> str:
    return f"To continue from the last checkpoint: relatum train {printing.flag('out', str(out))} --resume"


def _layout(args: Namespace) -> Layout:
    return Layout.of(options_in(args, Layout))


def _rows(source: str, args: Namespace, blanks: bool = False) -> "Rows":
    from relatum.graph.reading import read_rows

    rows = read_rows(source, _layout(args), blanks=blanks)
    printing.notes(rows.notes, stderr=True)
    if not len(rows):
        raise RelatumError(f"{source} has no rows. Give rows of head, relation and tail.")
    return rows


def _described(graph: "relatum.Graph") -> dict[str, Any]:
    names = {"source": graph.source, "entities": len(graph.entity_names), "relations": len(graph.relation_names)}
    parts = {"facts": {name: len(facts) for name, facts in graph.parts.items()}, "split_by": graph.split_by}
    return names | parts | dict(graph.report) | {"notes": list(graph.notes)}


def _delivery(args: Namespace) -> Callable[["pd.DataFrame"], None]:
    """What sends a table to a file, or prints it. A file that cannot be used is refused now, before the work."""
    from relatum.graph.names import counted
    from relatum.tasks.export import TABLE_FORMATS, writable_format, write_table

    format = args.out and writable_format(as_path(args.out), None, TABLE_FORMATS, args.overwrite)

    def deliver(frame: "pd.DataFrame") -> None:
        if format:
            notes = write_table(frame, as_path(args.out), format, args.exact_names)
            printing.written(args.out, counted(len(frame), "row"), notes, args.json)
        elif args.json:
            printing.as_json(printing.records(frame))
        else:
            printing.frame(frame, args.exact_names)

    return deliver
