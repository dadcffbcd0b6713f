"""The figures of the graph autoencoders.

python -m benchmarks.autoencoders gravity EDGES [--seeds N] [--part valid]
python -m benchmarks.autoencoders codes [DATA] [--source MODEL] [--steps N] [--part valid]
python -m benchmarks.autoencoders flow [DATA] [--seeds N] [--part valid]
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import relatum

Triples = list[tuple[str, str, str]]
Rows = Iterator[dict[str, Any]]

SHARES = {"test": 0.10, "valid": 0.05}


def paper_split(graph: relatum.Graph, seed: int) -> tuple[Triples, dict[str, tuple[Triples, Triples]]]:
    """Training edges, and for each held-out part its edges and as many random pairs that are no edge.

    Edges are drawn without regard to what they leave behind. A node that loses all its edges gets a loop, so that it
    has a row, as it has in the paper's A + I.
    """
    random, nodes = np.random.default_rng(seed), graph.entities
    edges = [edge for edge in graph.triples() if edge[0] != edge[2]]
    relation, taken, held = edges[0][1], set(edges), {}
    rest = [edges[at] for at in random.permutation(len(edges))]
    for part, share in SHARES.items():
        count, false = int(share * len(edges)), []
        while len(false) < count:
            head, tail = random.choice(len(nodes), 2, replace=False)
            if (pair := (nodes[head], relation, nodes[tail])) not in taken:
                taken.add(pair)
                false.append(pair)
        held[part], rest = (rest[:count], false), rest[count:]
    linked = {name for head, _, tail in rest for name in (head, tail)}
    return rest + [(name, relation, name) for name in nodes if name not in linked], held


def auc(model: relatum.Model, true: Triples, false: Triples) -> float:
    return float(mannwhitneyu(model.score(true), model.score(false)).statistic) / (len(true) * len(false))


def timed(data: Any, name: str, **settings: Any) -> tuple[relatum.Model, float]:
    started = time.process_time()
    return relatum.train(data, name, progress=False, **settings), time.process_time() - started


def stored_bytes(model: relatum.Model) -> int:
    """Of all the tensors that prediction reads."""
    return sum(tensor.nbytes for tensor in model.module.state_dict().values())


def gravity(args: argparse.Namespace) -> Rows:
    graph = relatum.read(args.data)
    for seed in range(args.seeds):
        train, held = paper_split(graph, seed)
        for name in ("gravity-gae", "gravity-vae"):
            model, seconds = timed({"train": train}, name, seed=seed, epochs=args.epochs)
            yield {"model": name, "auc": auc(model, *held[args.part]), "cpu seconds": seconds}


def codes(args: argparse.Namespace) -> Rows:
    source = relatum.load(args.source) if args.source else timed(args.data, "complex", dim=512, epochs=5)[0]
    coded, seconds = timed(None, "r-gae", source=source, steps=args.steps)
    for model, spent in ((source, None), (coded, seconds)):
        figures = {"mrr": model.evaluate(part=args.part).mrr, "bytes": stored_bytes(model), "cpu seconds": spent}
        yield {"model": model.settings.model, **figures}


def flow(args: argparse.Namespace) -> Rows:
    for seed in range(args.seeds):
        for name in ("distmult", "r-gcn", "gcn-vae"):
            model, seconds = timed(args.data, name, seed=seed, dim=128, epochs=args.epochs)
            yield {"model": name, "mrr": model.evaluate(part=args.part).mrr, "cpu seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.autoencoders", description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(required=True)

    def command(run: Any, doc: str, data: str | None, **counts: int) -> argparse.ArgumentParser:
        sub = commands.add_parser(run.__name__, help=doc)
        sub.set_defaults(run=run)
        sub.add_argument("data", metavar="DATA", nargs="?" if data else None, default=data)
        sub.add_argument("--part", choices=SHARES, default="test")
        for name, count in counts.items():
            sub.add_argument(f"--{name}", type=int, default=count, help=f"default: {count}")
        return sub

    command(gravity, "AUC on a directed graph such as Cora", None, seeds=5, epochs=50)
    command(flow, "GCN-VAE beside R-GCN and DistMult", "codex-s", seeds=1, epochs=10)
    command(codes, "R-GAE beside its source", "fb15k-237", steps=200).add_argument("--source", metavar="MODEL")
    args = parser.parse_args()
    try:
        found = pd.DataFrame(args.run(args)).groupby("model", sort=False)
        print(found.agg(["mean", "std"]).dropna(axis="columns", how="all").round(4).to_string())
    except relatum.RelatumError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
