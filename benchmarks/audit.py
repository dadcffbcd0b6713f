"""Corrupt some of a graph's training facts, and measure how well `audit` finds them: `python -m benchmarks.audit`."""

import argparse
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

import relatum
from relatum.graph.graph import Facts

SHARE = 0.02
SWAPS = ("uniform", "frequency", "type")


def corrupted(
    graph: relatum.Graph, swap: str, random: np.random.Generator
) -> tuple[relatum.Graph, NDArray[np.bool_], list[tuple[str, str, str]]]:
    """The graph with a head or tail replaced in some training facts, which those are, and what each fact was.

    The new entity has that place in the relation, and is drawn evenly or by how often it has; or it shares a type.
    """
    train, stated = graph.ids("train"), set(map(tuple, graph.ids().tolist()))
    changed, wrong = train.copy(), np.zeros(len(train), np.bool_)
    peers = _peers(graph) if swap == "type" else {}
    for row in random.permutation(len(train)):
        place, fact = 2 * random.integers(2), train[row].copy()
        pool = peers.get(fact[place], [fact[place]]) if swap == "type" else train[train[:, 1] == fact[1], place]
        for fact[place] in random.choice(pool if swap == "frequency" else np.unique(pool), 20):
            if tuple(fact) not in stated and fact[0] != fact[2]:
                stated.add(tuple(fact))
                changed[row], wrong[row] = fact, True
                break
        if wrong.sum() >= SHARE * len(train):
            break
    return replace(graph, parts={**graph.parts, "train": Facts(changed)}), wrong, graph.triples("train")


def _peers(graph: relatum.Graph) -> dict[int, list[int]]:
    """For each entity, those that share a type with it."""
    if graph.types is None:
        raise SystemExit("Swaps by type need --types.")
    ids, members, peers = {name: at for at, name in enumerate(graph.entities)}, defaultdict(list), defaultdict(list)
    for row in graph.types.to_pylist():
        if row["entity"] in ids:
            members[row["type"]].append(ids[row["entity"]])
    for group in members.values():
        for entity in group:
            peers[entity] += group
    return peers


def auroc(scores: NDArray[np.float32], wrong: NDArray[np.bool_]) -> float:
    """The chance that a corrupted fact is listed before another. Those without a score come last."""
    scores = np.nan_to_num(scores, nan=np.inf)
    return float(mannwhitneyu(scores[~wrong], scores[wrong]).statistic / wrong.sum() / (~wrong).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="codex-s")
    parser.add_argument("--swap", choices=SWAPS, nargs="+", default=SWAPS[:2])
    parser.add_argument("--types", metavar="FILE", help="rows of an entity and one of its types")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    clean = relatum.read(args.data, types=args.types).split()
    print("| Swap | AUROC | Corrupted among the first 100 | Of those, with the original offered | CPU seconds |")
    print("|---|---|---|---|---|")
    for swap in args.swap:
        graph, wrong, originals = corrupted(clean, swap, np.random.default_rng(args.seed))
        model = relatum.train(
            graph, "complex", dim=8, steps=1, seed=args.seed, progress=False
        )  # Only its graph counts.
        started = time.process_time()
        frame = model.audit(top=None).set_index(["head", "relation", "tail"])
        seconds, facts = time.process_time() - started, graph.triples("train")
        was = {fact: original for fact, original in zip(facts, originals, strict=True) if fact != original}
        first = [row for row in frame[frame.index.isin(facts)][:100].itertuples() if row.Index in was]
        mended = sum(was[h, r, t] in ((head, r, t), (h, r, tail)) for (h, r, t), _, head, tail in first)
        area = auroc(frame.loc[facts, "score"].to_numpy(), wrong)
        print(f"| {swap} | {area:.3f} | {len(first)} | {mended} | {seconds:.0f} |")


if __name__ == "__main__":
    main()
