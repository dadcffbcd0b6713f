"""The hardware and the versions that the figures belong to."""

import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import torch

from benchmarks.jobs import Job, Result


def describe(job: Job) -> Result:
    if job.device == "cuda" and not torch.cuda.is_available():
        return Result(note=f"PyTorch {torch.__version__} finds no CUDA device.", status="failed")
    hardware = [_processor(), *([torch.cuda.get_device_name()] if job.device == "cuda" else [])]
    versions = [f"Python {platform.python_version()}"]
    for name in ("relatum", "pykeen", "torchkge", "torch", "numba", "triton", "pyarrow"):
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    memory = "PyTorch's peak allocation on the GPU" if job.device == "cuda" else "the process's peak resident size"
    lines = [
        f"- Hardware: {', '.join(hardware)}; {platform.system()}",
        f"- Threads: {torch.get_num_threads()}",
        f"- Versions: {', '.join(versions)}",
        f"- Device: {job.device}; the memory of training and evaluation is {memory}",
    ]
    return Result(note="\n".join(lines))


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()
