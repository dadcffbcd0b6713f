"""The hardware and the versions that the figures belong to."""

import platform
from contextlib import suppress
from importlib import metadata

import torch

from benchmarks.jobs import Job, Result
from relatum.api.comparing import hardware


def describe(job: Job) -> Result:
    if job.device == "cuda" and not torch.cuda.is_available():
        return Result(note=f"PyTorch {torch.__version__} finds no CUDA device.", status="failed")
    parts = [hardware(torch.device(name)) for name in dict.fromkeys(("cpu", job.device))]
    versions = [f"Python {platform.python_version()}"]
    for name in ("relatum", "pykeen", "torchkge", "torch-geometric", "torch", "numba", "triton", "pyarrow"):
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    memory = "PyTorch's peak allocation on the GPU" if job.device == "cuda" else "the process's peak resident size"
    lines = [
        f"- Hardware: {', '.join(parts)}; {platform.system()}",
        f"- Versions: {', '.join(versions)}",
        f"- Device: {job.device}; the memory of training and evaluation is {memory}",
    ]
    return Result(note="\n".join(lines))
