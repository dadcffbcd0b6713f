"""The commands `evaluate` and `classify`."""

from argparse import Namespace
from typing import Any

from relatum.cli import printing
from relatum.cli.common import delivery, model_of, rows_of
from relatum.cli.parser import options_in
from relatum.graph.layout import Layout


def evaluate(args: Namespace) -> None:
    asked = {name: getattr(args, name) for name in ("part", "task", "by", "sample", "ties")}
    result: Any = model_of(args).evaluate(args.data, filtered=not args.raw, **asked, **options_in(args, Layout))
    if args.json:
        printing.as_json(result.to_dict())
        return
    printers: dict[str, Any] = {"classification": printing.classification, "calibration": printing.calibration}
    printers.get(args.task, printing.evaluation)(result)
    for name in getattr(result, "groupings", ()):
        printing.breakdown(name, result.by(name))


def classify(args: Namespace) -> None:
    deliver, model, rows = delivery(args), model_of(args), rows_of(args.data, args)
    deliver(model.classify(rows, unknown=args.unknown))
