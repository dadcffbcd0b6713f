"""Measure node classification on public data, as in docs/nodes.md: `python -m benchmarks.nodes FOLDER`."""

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import relatum

SETS = ("aifb", "mutag", "cora")
FOLDS = 4


def tasks(folder: Path, seed: int, cross_validate: bool) -> Iterator[dict[str, Any]]:
    """The labels of each run. Cora has no test labels, so `classify` holds some out."""
    if (folder / "labels.tsv").exists():
        yield {"labels": folder / "labels.tsv"}
    elif not cross_validate:
        yield {"labels": folder / "labels_train.tsv", "test": folder / "labels_test.tsv"}
    else:
        labels = pd.read_csv(folder / "labels_train.tsv", sep="\t", header=None, dtype=str)
        fold = np.random.default_rng(seed).permutation(len(labels)) % FOLDS
        yield from ({"labels": labels[fold != each], "test": labels[fold == each]} for each in range(FOLDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=os.environ.get("RELATUM_DATA", "."))
    parser.add_argument("--data", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cross-validate", action="store_true", help="on the training labels, to choose settings")
    parser.add_argument("--vectors", metavar="MODEL", help="train this model, and classify its vectors")
    parser.add_argument("--encoder")
    parser.add_argument("--layers", type=int)
    parser.add_argument("--test-share", type=float, help="for Cora")
    args = parser.parse_args()
    settings = {"encoder": args.encoder, "layers": args.layers, "test_share": args.test_share, "device": "cpu"}
    print("| Data | Accuracy | Lowest to highest | Macro-F1 | Majority | CPU seconds a run |")
    print("|---|---|---|---|---|---|")
    for name in args.data:
        folder = args.folder / name
        source: Any = relatum.read(folder / ("edges.tsv" if name == "cora" else "graph.tsv"))
        if args.vectors:
            source = relatum.train(source, args.vectors, device="cpu", progress=False)
        classify, started = relatum.classify, time.process_time()
        results = [
            classify(source, **labels, seed=seed, progress=False, **settings)
            for seed in range(args.seeds)
            for labels in tasks(folder, seed, args.cross_validate)
        ]
        seconds = (time.process_time() - started) / len(results)
        right, f1, usual = np.array([(each.accuracy, each.macro_f1, each.baseline["accuracy"]) for each in results]).T
        spread = f"{right.min():.3f} to {right.max():.3f}"
        print(f"| {name} | {right.mean():.3f} | {spread} | {f1.mean():.3f} | {usual.mean():.3f} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
