"""The work: which jobs make up each table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from benchmarks.common_models import WORK
from benchmarks.jobs import BASES, BLOCK, TOP, Job
from benchmarks.processes import run

MODELS = {"transe": "TransE (L1)", "rotate": "RotatE", "complex": "ComplEx"}
SYSTEMS = {"relatum": "relatum", "pykeen": "PyKEEN", "torchkge": "TorchKGE", "plain": "plain PyTorch"}
PRODUCT = "the bare product"

ENCODERS = {
    ("compgcn", "mult"): "CompGCN",
    ("r-gcn", "basis"): f"R-GCN, {BASES} bases",
    ("r-gcn", "block"): f"R-GCN, {BLOCK} x {BLOCK} blocks",
}
WIDTH = 128
"""Of the graph encoders. Some peers hold relations x entities x width numbers, several times over."""


@dataclass(frozen=True)
class Choice:
    """What the command line picked."""

    data: tuple[str, ...]
    models: tuple[str, ...]
    saved: str | None
    """The folder of a trained `auto`."""
    dim: int
    """Of the graph encoders."""
    compiled: bool
    """Whether PyTorch Geometric also runs under `torch.compile`."""


@dataclass(frozen=True)
class Row:
    work: str
    system: str
    job: Job


@dataclass(frozen=True)
class Table:
    title: str
    method: str
    columns: tuple[str, ...]
    """Names of figures. Systems are compared by the first."""
    rows: list[Row]
    inputs: tuple[Job, ...] = ()
    """Jobs that write the files which the rows read."""
    layout: Literal["one by one", "side by side", "against the best", "against the first"] = "one by one"
    """Which rows are compared, and how. `report` has a function for each."""


def _row(base: Job, work: str, system: str, task: str, model: str = "", **options: str) -> Row:
    return Row(
        work, ", ".join([SYSTEMS[system], *options.values()]), base.to(f"systems.{system}", task, model, **options)
    )


def _each_model(base: Job, task: str) -> list[Row]:
    return [_row(base, work, system, task, model) for model, work in MODELS.items() for system in SYSTEMS]


def _training(base: Job, title: str, loss: str, rows: list[Row]) -> Table:
    method = (
        f"{base.data}, batch {base.sizes.batch}, {base.sizes.dim} reals an entity, Adam, no penalty, {loss}. "
        "relatum: one whole call of `train` for an epoch, after a warm-up call, with no validation triples and so no "
        "calibration. Peers: steady steps, without set-up."
    )
    return Table(title, method, ("queries_per_second", "peak_mb", "steps"), rows, (base.to("inputs", "write_ids"),))


def train(base: Job, _: Choice) -> Iterator[Table]:
    loss = f"self-adversarial loss on {base.sizes.negatives} uniform negatives for each query"
    yield _training(base, "Training with own negatives", loss, _each_model(base, "train_own"))


def train_all(base: Job, _: Choice) -> Iterator[Table]:
    rows = [_row(base, "ComplEx", system, "train_all", "complex") for system in SYSTEMS]
    rows.insert(1, _row(base, "ComplEx", "relatum", "train_all", "complex", precision="float32"))
    yield _training(base, "Training against all entities", "cross-entropy", rows)


def evaluate(base: Job, _: Choice) -> Iterator[Table]:
    method = (
        f"{base.data}, {base.sizes.dim} reals an entity, head and tail queries, filtered by all known facts. Every "
        "system has the same briefly trained weights. relatum: one whole call of `evaluate` on the test set, after one "
        "on the validation set. Peers: a random sample of the test set at their best batch size, with the filter built "
        "beforehand."
    )
    columns = ("queries_per_second", "peak_mb", "triples", "batch", "mrr", "relatum_mrr")
    inputs = tuple(base.to("inputs", "write_model", model) for model in MODELS)
    yield Table("Filtered evaluation", method, columns, _each_model(base, "evaluate"), inputs)


def models(base: Job, choice: Choice) -> Iterator[Table]:
    method = (
        f"{base.data}, in queries a second. Both have reciprocal relations, float32, Adam and no penalty. The loss is "
        "self-adversarial on each query's own uniform negatives, and cross-entropy against all entities. Training: "
        "steady steps, without set-up. Evaluation: filtered head and tail ranks, by one whole call of relatum's "
        "`evaluate`, and by PyKEEN on a random sample with the filter built beforehand. Trials choose PyKEEN's pieces."
    )
    rows = []
    for name in choice.models:
        work = WORK[name]
        job = work.given(base)
        rivals = f"{job.sizes.negatives} negatives" if job.sizes.negatives else "all entities"
        own = (f"{option} {value}" for option, value in work.options.items())
        title = f"{work.title}: " + ", ".join([f"{job.sizes.dim} reals", *own, f"batch {job.sizes.batch}", rivals])
        for system in ("relatum", "pykeen"):
            rows.append(
                Row(title, SYSTEMS[system], job.to(f"systems.{system}", "train_and_rank", name, **work.options))
            )
        if work.is_dot:
            rows.append(Row(title, PRODUCT, job.to("systems.product", "multiply", name)))
    inputs = (base.to("inputs", "write_ids"),)
    yield Table(
        "Every model that PyKEEN also has", method, ("training", "evaluation"), rows, inputs, layout="side by side"
    )


def encoders(base: Job, choice: Choice) -> Iterator[Table]:
    drawn = base.sizes.batch
    for rivals, negatives, scope in (
        (f"{drawn:,} shared negatives", drawn, "PyTorch Geometric, and relatum on a CPU, encode only the rows in use"),
        ("all entities", 0, "Every system encodes the whole graph"),
    ):
        sizes = replace(base.sizes, dim=choice.dim, negatives=negatives, seconds=3 * base.sizes.seconds)
        job, rows = replace(base, sizes=sizes), []
        for (name, variant), work in ENCODERS.items():
            step = partial(job.to, task="encoder_step", model=name, variant=variant)
            rows += [Row(work, SYSTEMS[each], step(f"systems.{each}_encoders")) for each in ("relatum", "pykeen")]
            for layer in ("MessagePassing",) if name == "compgcn" else ("RGCNConv", "FastRGCNConv"):
                peer = partial(step, "systems.torch_geometric", layer=layer)
                rows.append(Row(work, f"PyG, {layer}", peer()))
                if choice.compiled and layer != "RGCNConv":  # Its loop would be unrolled over all relations.
                    rows.append(Row(work, f"PyG, {layer}, compiled", peer(compiled=True)))
        method = (
            f"{base.data}, one layer of width {choice.dim} with no edge sampled or dropped, DistMult, cross-entropy, "
            f"Adam, float32, batch {base.sizes.batch:,}. {scope}. The median of whole steps, after one for warming up. "
            "Memory is the peak above the idle process with its libraries and data loaded."
        )
        columns, inputs = ("step_seconds", "added_mb", "steps"), (base.to("inputs", "write_ids"),)
        yield Table(f"A graph encoder's step against {rivals}", method, columns, rows, inputs, "against the best")


def layers(base: Job, choice: Choice) -> Iterator[Table]:
    sizes = replace(base.sizes, dim=choice.dim)
    job = partial(replace(base, sizes=sizes, shares_process=True).to, "systems.relatum_encoders")
    if (listed := run(job("list_forms"))).status != "ok":
        raise SystemExit(f"The encoders cannot be listed: {listed.note}")
    forms = [form.partition(" ")[::2] for form in listed.note.splitlines()]
    forms.sort(key=lambda form: form[0] != "compgcn")
    rows = [Row(name, variant, job("layer_step", name, variant=variant or None)) for name, variant in forms]
    method = (
        f"{base.data}, forward and backward through one layer of width {choice.dim} for all entities, with its edge "
        "weights and its default heads, in float32 and without dropout. The median of passes after one for warming up."
    )
    yield Table("One layer", method, ("step_seconds", "edges", "heads"), rows, layout="against the first")


def load(base: Job, _: Choice) -> Iterator[Table]:
    base = replace(base, device="cpu", data="generated")
    method = "A generated TSV file to ids, on the CPU: the first call in a fresh process, imports excluded."
    rows = [_row(base, f"{base.sizes.rows:,} rows", system, "load") for system in ("relatum", "pykeen")]
    columns = ("seconds", "peak_mb", "triples", "entities")
    yield Table("Loading", method, columns, rows, (base.to("inputs", "write_table"),))


def start(base: Job, _: Choice) -> Iterator[Table]:
    base = replace(base, data="none")
    rows = [Row("`--help`", SYSTEMS[name], base.to("commands", "show_help", name)) for name in ("relatum", "pykeen")]
    yield Table("Starting", f"The installed command; the median of {base.sizes.starts}.", ("seconds", "peak_mb"), rows)


def predict(base: Job, choice: Choice) -> Iterator[Table]:
    base, work = replace(base, data=choice.saved or base.data), f"the best {TOP} tails"
    method = (
        f"{base.data}: one warm call for each of some random test queries, from two names to a data frame of names. "
        "relatum: `predict` of `auto`, with its rules and ranker, leaving known facts out. PyKEEN: `predict_target` "
        "of a ComplEx of its default size, with no filter, and then the first rows."
    )
    ours = partial(base.to, "systems.relatum", "predict", choice.saved or "")
    rows = [
        Row(work, "relatum, with probabilities", ours(probability=True)),
        Row(work, "relatum, without probabilities", ours(probability=False)),
        _row(base, work, "pykeen", "predict"),
    ]
    inputs = (base.to("inputs", "write_questions", choice.saved or ""),)
    yield Table("One prediction", method, ("median_ms", "slow_ms", "peak_mb", "queries"), rows, inputs)


def quality(base: Job, choice: Choice) -> Iterator[Table]:
    columns = ("seconds", "peak_mb", "epochs", "mrr", "hits@1", "hits@10")
    protocol = (
        "Filtered head and tail ranks of the whole test set, seed 0. Seconds leave out the test. relatum's are those "
        "of a whole call of `train`, with any validation and the calibration"
    )
    rows = [
        Row(name, f"relatum, {model}", replace(base, data=name).to("systems.relatum", "quality", model))
        for name in choice.data
        for model in ("auto", "complex")
    ]
    yield Table("Quality with defaults", f"{protocol}. The ranker of `auto` learns from validation.", columns, rows)

    rows = [_row(base, base.data, "relatum", "quality", recipe="quick"), _row(base, base.data, "plain", "quality")]
    if base.device == "cuda":
        rows.append(_row(base, f"{base.data}, 30 s", "relatum", "quality", recipe="wide", time="30s"))
    yield Table("Time to quality", f"{protocol}.", columns, rows, (base.to("inputs", "write_ids"),))


SUITES: dict[str, Callable[[Job, Choice], Iterator[Table]]] = {
    "train": train,
    "all": train_all,
    "evaluate": evaluate,
    "load": load,
    "start": start,
    "models": models,
    "encoders": encoders,
    "layers": layers,
    "predict": predict,
    "quality": quality,
}
DEFAULT = ["train", "all", "evaluate", "load", "start"]
