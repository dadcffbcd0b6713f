"""Write what the systems share. Peers read plain tensors, so that their processes hold nothing of relatum's."""

from random import Random
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import torch

import relatum
from benchmarks.jobs import Job, Result
from benchmarks.peers import WARM_QUERIES, Exam, Ids, Questions

RELATIONS, ROWS_PER_ENTITY = 500, 5


def write_ids(job: Job) -> Result:
    graph = relatum.read(job.data).split()
    parts = (torch.tensor(graph.ids(part)).long() for part in ("train", "test", None))
    torch.save(Ids(len(graph.entities), len(graph.relations), *parts), job.folder / "ids.pt")
    return Result()


def write_model(job: Job) -> Result:
    """Train just enough for ranks to differ from chance, with one vector for each relation as the peers have."""
    model = relatum.train(
        job.data, job.model, dim=job.sizes.dim, reciprocal=False, epochs=1, steps=100, device=job.device, progress=False
    )
    model.save(job.folder / job.model)
    entities, relations = (
        torch.tensor(model.vectors().to_numpy()),
        torch.tensor(model.vectors(of="relations").to_numpy()),
    )
    test, known = (torch.tensor(model.graph.ids(part)).long() for part in ("test", None))
    limits = torch.tensor([len(entities), len(relations), len(entities)])
    order = torch.randperm(len(test), generator=torch.Generator().manual_seed(0))
    order = order[(test[order] < limits).all(1)]  # Peers cannot rank a name that has no vector.
    ranks = torch.tensor(model.evaluate().ranks)
    exam = Exam(entities, relations, test[order], known[(known < limits).all(1)], ranks[order])
    torch.save(exam, job.folder / f"{job.model}.pt")
    return Result()


def write_questions(job: Job) -> Result:
    """With no saved model, `auto` trains for one epoch. A time limit would shrink its vectors, rules and shortlist."""
    if job.model:
        model = relatum.load(job.model, device=job.device)
    else:
        small: dict[str, Any] = {"dim": job.sizes.dim, "effort": 0.05} if job.smoke else {}
        model = relatum.train(job.data, "auto", epochs=1, device=job.device, progress=False, **small)
        model.save(job.folder / "auto")
    if model.settings.model != "auto" or model.training.calibration is None:
        raise RuntimeError("the model must be a finished `auto` with probabilities")
    entities, relations = set(model.entities), set(model.relations)
    asked = sorted({(h, r) for h, r, _ in model.graph.triples("test") if h in entities and r in relations})
    if len(asked) <= WARM_QUERIES:
        raise RuntimeError(f"the graph has only {len(asked)} test queries")
    asked = Random(0).sample(asked, min(len(asked), WARM_QUERIES + job.sizes.queries))
    train = torch.tensor(model.graph.ids("train")).long()
    torch.save(Questions(model.entities, model.relations, train, asked), job.folder / "questions.pt")
    return Result()


def write_table(job: Job) -> Result:
    random, rows = np.random.default_rng(0), job.sizes.rows

    def names(prefix: str, count: int) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(random.integers(count, size=rows)).cast(pa.string()), "")

    entities = rows // ROWS_PER_ENTITY
    table = pa.table({"head": names("Q", entities), "relation": names("P", RELATIONS), "tail": names("Q", entities)})
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(table, job.folder / "facts.tsv", options)
    return Result()
