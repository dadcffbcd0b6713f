"""Whether `explain` cites the facts that a score depends on: take them away, or as many others, and score again.

python -m benchmarks.faithfulness MODEL [--queries N] [--top K] [--seed N]
"""

import argparse

import numpy as np
import pandas as pd
import torch

import relatum
from relatum.graph.keys import among_rows
from relatum.hybrid.module import Hybrid
from relatum.tasks.prediction import Predictor


def predictions(model: relatum.Model, count: int, random: np.random.Generator) -> list[tuple[str, str, str]]:
    """The best new tail for each of a sample of the test part's tail queries."""
    entities, relations = set(model.entities), set(model.relations)
    queries = sorted({(h, r) for h, r, _ in model.graph.triples("test") if h in entities and r in relations})
    chosen = [queries[place] for place in random.permutation(len(queries))[:count]]
    found = model.predict([h for h, _ in chosen], [r for _, r in chosen], top=1, probability=False)
    return list(found[["head", "relation", "tail"]].itertuples(index=False, name=None))


def drops(model: relatum.Model, count: int, top: int = 5, seed: int = 0) -> pd.DataFrame:
    """How far each prediction's score falls, in two rows: for the facts of its paths, and for all cited facts.

    Each is set beside as many facts drawn from all, and as many drawn from those that touch the head or the tail.
    A prediction that no rule supports has no rows.
    """
    random, facts, predictor = np.random.default_rng(seed), model.module.background.facts, Predictor(model.graph)
    entity, relation = ({name: at for at, name in enumerate(names)} for names in (model.entities, model.relations))

    def ids(named: list[tuple[str, str, str]]) -> np.ndarray:
        return np.array([(entity[h], relation[r], entity[t]) for h, r, t in named], np.int32)

    rows = []
    for prediction in predictions(model, count, random):
        explanation, triple = model.explain(*prediction, top=top), ids([prediction])
        if not explanation.rules:
            continue
        near = np.flatnonzero(np.isin(facts[:, ::2], triple[0, ::2]).any(1))
        paths = [fact for reason in explanation.rules for fact in reason.path]
        for name, named in (("paths", paths), ("paths and similar facts", explanation.facts)):
            cited, row = np.flatnonzero(among_rows(facts, ids(named))), {"removed": name}
            others = {"random": random.permutation(len(facts)), "nearby": random.permutation(near)}
            for kind, places in ({"cited": cited} | others).items():
                scorer = model.module.over(np.delete(facts, places[: len(cited)], 0)).scorer()
                row[kind] = explanation.score - float(predictor.score(scorer, torch.from_numpy(triple).long()))
            rows.append(row | {"facts": len(cited)})
    return pd.DataFrame(rows, columns=["removed", "facts", "cited", "random", "nearby"])


def summary(found: pd.DataFrame) -> pd.DataFrame:
    """Mean drops, and the share of predictions where the cited facts' drop is the larger."""
    wins = {f"beats {other}": found["cited"] > found[other] for other in ("random", "nearby")}
    groups = found.assign(**wins).groupby("removed")
    return groups.mean().assign(predictions=groups.size())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faithfulness", description=__doc__.partition("\n")[0])
    parser.add_argument("path", metavar="MODEL", help="the folder of a saved auto or rules model")
    parser.add_argument("--queries", type=int, default=200, help="how many test queries to sample (default: 200)")
    parser.add_argument("--top", type=int, default=5, help="as in explain (default: 5)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    try:
        model = relatum.load(args.path)
        if not isinstance(model.module, Hybrid) or not len(model.graph.ids("test")):
            parser.error("give an auto or rules model that has a test part; no other score depends on single facts")
        print(summary(drops(model, args.queries, args.top, args.seed)).round(3).to_string())
    except relatum.RelatumError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
