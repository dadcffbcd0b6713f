"""What a measuring process is asked, and what it answers."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

MARGIN = 9.0
"""Added to the scores in the self-adversarial loss."""

LEARNING_RATE = 0.002
"""Adam's, in every system."""

BASES, BLOCK = 2, 2
"""R-GCN's number of bases, and the side of its blocks."""

TOP = 10
"""How many answers a prediction gives."""


@dataclass(frozen=True)
class Sizes:
    data: tuple[str, ...]
    """The quality suite uses them all, and the others use the first."""
    dim: int
    """Real numbers for each entity."""
    batch: int
    negatives: int
    seconds: float
    """The least time for which a peer's pace is taken."""
    rows: int
    """Of the file to load."""
    starts: int
    """How often each command is started."""
    queries: int = 300
    """How many calls of `predict` are timed."""
    sample: int | None = None
    """How many test triples relatum ranks in the suite `models`; all by default."""


FULL = Sizes(("fb15k-237", "wn18rr", "umls", "kinships"), 256, 1024, 256, seconds=1.0, rows=5_000_000, starts=3)
SMOKE = Sizes(("umls",), 16, 128, 8, seconds=0.02, rows=5_000, starts=1, queries=10)


@dataclass(frozen=True)
class Job:
    """A call of the function `task` in the module `benchmarks.<module>`, with this job as its argument."""

    folder: Path
    """Where the inputs of this run are."""
    device: str
    data: str
    smoke: bool
    sizes: Sizes
    module: str = ""
    task: str = ""
    model: str = ""
    """A name; or in the suite `predict`, the folder of the saved model if one was given."""
    options: tuple[tuple[str, Any], ...] = ()
    """More keywords for `relatum.train`, or for the call that is timed."""
    shares_process: bool = False
    """Whether it runs in the process of its module's earlier jobs. That saves the imports, and spoils peak memory."""

    def to(self, module: str, task: str, model: str = "", **options: Any) -> Self:
        """Another call, on the same data and device."""
        return replace(self, module=module, task=task, model=model, options=tuple(options.items()))


@dataclass(frozen=True)
class Result:
    figures: dict[str, float] = field(default_factory=dict)
    note: str = ""
    status: Literal["ok", "not installed", "not offered", "out of memory", "failed"] = "ok"
