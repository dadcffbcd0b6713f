"""The command line. Tables go to standard output, and progress to standard error."""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks import report
from benchmarks.common_models import WORK
from benchmarks.jobs import FULL, SMOKE, Job
from benchmarks.processes import run
from benchmarks.suites import DEFAULT, SUITES, WIDTH, Choice


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time relatum beside PyKEEN, TorchKGE, PyTorch Geometric and plain PyTorch.",
    )
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; by default {', '.join(DEFAULT)}"
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--data", metavar="NAME", help=f"a data set, file or folder; by default {FULL.data[0]}")
    parser.add_argument("--models", nargs="+", metavar="NAME", help="of the suite models; by default all")
    parser.add_argument("--saved", metavar="DIR", help="a saved auto model for the suite predict, which uses its graph")
    parser.add_argument("--dim", type=int, metavar="N", help=f"of the suites encoders and layers; by default {WIDTH}")
    parser.add_argument("--compile", action="store_true", help="add torch.compile of a peer to the suite encoders")
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write every figure to this file")
    parser.add_argument("--smoke", action="store_true", help="check every path at tiny sizes")
    given = parser.parse_args()
    if unknown := [name for name in given.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if given.models and "models" not in given.suites:
        parser.error("--models needs the suite models, named before it")
    if given.saved and "predict" not in given.suites:
        parser.error("--saved needs the suite predict")
    if given.compile and "encoders" not in given.suites:
        parser.error("--compile needs the suite encoders")
    if given.dim is not None and (given.dim < 8 or given.dim % 8 or not {"encoders", "layers"} & set(given.suites)):
        parser.error("--dim takes a multiple of 8, and needs the suite encoders or layers")
    given.models = tuple(dict.fromkeys(" ".join(given.models or WORK).lower().replace(",", " ").split()))
    if not given.models or not WORK.keys() >= set(given.models):
        parser.error(f"--models takes the models that both libraries have: {', '.join(WORK)}")
    if given.json and (given.json.is_dir() or not given.json.parent.is_dir()):
        parser.error(f"cannot write a file at {given.json}")
    return given


def main() -> int:
    """Returns 1 if a measurement failed. A peer that is absent, lacks a model or runs out of memory has not."""
    given = arguments()
    with tempfile.TemporaryDirectory(prefix="relatum-benchmarks-") as folder:
        sizes = SMOKE if given.smoke else FULL
        data, dim = (given.data,) if given.data else sizes.data, given.dim or min(WIDTH, sizes.dim)
        choice = Choice(data, given.models, given.saved, dim, given.compile)
        base = Job(Path(folder), given.device, choice.data[0], given.smoke, sizes)
        machine = run(base.to("machine", "describe"))
        if machine.status != "ok":
            sys.exit(f"The benchmarks cannot run here: {machine.note}")
        print(report.heading(machine.note, given.smoke), flush=True)

        rows, failed = [], False
        for name in dict.fromkeys(given.suites or DEFAULT):
            for table in SUITES[name](base, choice):
                for job in table.inputs:
                    if (made := run(job)).status != "ok":
                        sys.exit(f"The input of the suite {name} cannot be made: {made.note}")
                results = {row: run(row.job) for row in table.rows}
                print(report.markdown(table, results), flush=True)
                failed |= any(result.status == "failed" for result in results.values())
                rows += [
                    {"suite": name, "work": row.work, "system": row.system, "data": row.job.data, **asdict(result)}
                    for row, result in results.items()
                ]
                if given.json:
                    record = {"machine": machine.note, "device": given.device, "smoke": given.smoke, "results": rows}
                    given.json.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
