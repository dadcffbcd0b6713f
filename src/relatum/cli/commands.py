"""One function for each command."""

import re
import shlex
from argparse import Namespace
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import relatum
from relatum.cli import printing
from relatum.cli.parser import options_in
from relatum.graph.layout import Layout
from relatum.settings import Settings

if TYPE_CHECKING:
    import pandas as pd


def train(args: Namespace) -> None:
    from relatum.store.folder import holds_model

    out = Path(args.out) if args.out else _default_out(args)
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
        resume = f"To continue from the last checkpoint: relatum train --out {shlex.quote(str(out))} --resume"
        raise KeyboardInterrupt(resume if holds_model(out) else "") from None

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
        printing.run(model, result, examples, out)


def _default_out(args: Namespace) -> Path:
    """The first free folder of a numbered series; when resuming, the last that is taken."""
    source = re.sub(r"[^\w-]+", "-", Path(args.data or "synthetic").resolve().name.split(".")[0]).strip("-")
    names = (Path("runs", f"{source or 'model'}{f'-{number}' if number > 1 else ''}") for number in count(1))
    last = next(names)
    if args.overwrite or not last.exists():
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

    layout = options_in(args, Layout)
    candidates = args.candidate
    if args.candidates:
        candidates = [*(candidates or []), *read_names(Path(args.candidates), Layout.of(layout))]
    limit = {} if args.limit is None else {"limit": args.limit}
    frame = _model(args).predict(
        args.head,
        args.relation,
        args.tail,
        top=args.top,
        known=args.known,
        candidates=candidates,
        queries=args.queries,
        **limit,
        **layout,
    )
    _deliver(frame, args)


def score(args: Namespace) -> None:
    from relatum.graph.reading import read_rows
    from relatum.tasks.questions import scored_frame

    model = _model(args)
    rows = read_rows(args.data, Layout.of(options_in(args, Layout)))
    printing.notes(rows.notes, stderr=True)
    scores = model.score(rows, side=args.side, unknown=args.unknown)
    _deliver(scored_frame((rows.head, rows.relation, rows.tail), scores), args)


def vectors(args: Namespace) -> None:
    frame = _model(args).vectors(args.names or None, of=args.of)
    if args.json and not args.out:
        printing.as_json(dict(zip(frame.index, frame.to_numpy().tolist(), strict=True)))
    else:
        _deliver(frame.reset_index(), args)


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
    return relatum.load(args.path, device=args.device)


def _described(graph: "relatum.Graph") -> dict[str, Any]:
    names = {"source": graph.source, "entities": len(graph.entity_names), "relations": len(graph.relation_names)}
    parts = {"facts": {name: len(facts) for name, facts in graph.parts.items()}, "split_by": graph.split_by}
    return names | parts | dict(graph.report) | {"notes": list(graph.notes)}


def _deliver(frame: "pd.DataFrame", args: Namespace) -> None:
    """To a file, as JSON, as a table in a terminal, or as TSV into a pipe."""
    from relatum.tasks.export import write_table

    if args.out:
        notes = write_table(frame, Path(args.out), overwrite=args.overwrite, exact=args.exact_names)
        printing.written(args.out, f"{len(frame):,} rows", notes, args.json)
    elif args.json:
        printing.as_json(printing.records(frame))
    else:
        printing.frame(frame, args.exact_names)
