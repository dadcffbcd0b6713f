"""The accuracy of `auto` over several seeds, with its parts, its calibration and its time.

    python -m benchmarks.auto fb15k-237 wn18rr --seeds 0 1 2 --out runs/auto

Each result is kept in the folder, so the same command resumes, and prints the table of all that are there.
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import relatum
from relatum.evaluation.calibrating import seen
from relatum.evaluation.ranking import Exam
from relatum.hybrid.background import Background
from relatum.hybrid.module import Hybrid, RuleScorer
from relatum.models.scorer import Scorer
from relatum.rules.reasoner import Rules
from relatum.tasks.results import Results, kept_in
from relatum.training import ranker_fit

COLUMNS = ("mrr", "hits@1", "hits@10", "seen", "embedding", "rules", "blend", "unjoined", "error", "first", "seconds")


def measure(data: str, seed: int, recipe: str | None, ablate: bool, save: Path | None) -> dict[str, Any]:
    """`seen` is the MRR of the test triples whose names all occur in training."""
    started = time.perf_counter()
    model = relatum.train(data, "auto", recipe=recipe, seed=seed, progress=False)
    seconds, graph, hybrid = time.perf_counter() - started, model.graph, model.module
    assert isinstance(hybrid, Hybrid)
    if save:
        model.save(save, overwrite=True)
    exam = Exam(graph.ids("test"), graph.ids(), hybrid.sizes, len(graph.entities), len(graph.relations))

    def mrr(scorer: Scorer) -> float:
        return float(np.mean(1 / exam.ranks(scorer.rank)))

    test, reliability = model.evaluate(), model.evaluate(task="calibration")
    found = test.figures() | {"seen": float(np.mean(1 / test.ranks[exam.seen]))}
    found |= {
        "error": reliability.error,
        "first": reliability.error_of_first,
        "embedding": mrr(hybrid.members[0].scorer()),
    }
    if ablate:
        blend = Hybrid(hybrid.background, hybrid.members, hybrid.shortlist)
        found |= {"rules": mrr(RuleScorer(hybrid.background)), "blend": mrr(blend.scorer())}
        found |= {"unjoined": mrr(unjoined(model, hybrid).scorer())}
    return found | {"seconds": seconds, "threads": torch.get_num_threads(), "stages": model.training.stages}


def unjoined(model: relatum.Model, hybrid: Hybrid) -> Hybrid:
    """With a new ranker that is not told whether two entities are joined, nor of any rule that would show it."""
    paths, constants = hybrid.background.rules
    apart = constants.head % 2**32 != constants.body % 2**32
    rules = Rules(paths.where((paths.body >= 0).sum(1) > 1), constants.of(*(each[apart] for each in constants[:4])))
    blind = Hybrid(Background(rules, hybrid.background.facts, hybrid.sizes), hybrid.members, hybrid.shortlist)
    scaling, column = blind.ranker.candidates, blind.ranker.figures.index("joined")
    for each in (scaling, blind.need.scaling):
        each.register_forward_pre_hook(lambda _, args: args[0].index_fill(-1, torch.tensor([column]), 0))
    held, record = seen(model.graph.ids("valid"), hybrid.sizes), model.training
    assert record.calibration is not None
    torch.manual_seed(0)
    half = model.settings.precision == "bfloat16"
    ranker_fit.fit(blind, held[record.calibration["triples"] :], held, half)
    return blind


def table(results: dict[str, dict[str, Any]]) -> str:
    """Each figure is the mean over the seeds that have it."""
    runs = defaultdict(list)
    for name, result in results.items():
        runs[name.rpartition(" ")[0]].append(result)
    lines = [["run", "seeds", "range", *COLUMNS], ["---"] * (3 + len(COLUMNS))]
    for name, some in runs.items():
        means = ([each[key] for each in some if each.get(key) is not None] for key in COLUMNS)
        reach = f"{min(each['mrr'] for each in some):.4f}-{max(each['mrr'] for each in some):.4f}"
        lines.append([name, str(len(some)), reach, *(f"{np.mean(each):.4f}" if each else "" for each in means)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.auto", description=__doc__.partition("\n")[0])
    parser.add_argument("data", nargs="*", help="data sets that come split")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--recipe")
    parser.add_argument("--ablate", action="store_true", help="also test the rules, a fixed blend and a blind ranker")
    parser.add_argument("--save", action="store_true", help="keep the models in the folder too")
    parser.add_argument("--out", type=Path, default=Path("runs/auto"))
    given = parser.parse_args()
    runs = {f"{data} {given.recipe or 'default'} {seed}": (data, seed) for data in given.data for seed in given.seeds}
    kept = Results(given.out, {"command": "auto"}, {name: {} for name in runs})
    for name, (data, seed) in runs.items():
        save = given.out / name.replace(" ", "-") if given.save else None
        print(name, kept.of(name, partial(measure, data, seed, given.recipe, given.ablate, save)), flush=True)
    print(table(kept_in(given.out)))


if __name__ == "__main__":
    main()
