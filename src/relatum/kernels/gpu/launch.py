"""Generate a Triton kernel when it is first used, and launch it on its tensors' device.

Nothing here waits for the device or tunes itself, so a kernel that has run once can be captured in a CUDA graph.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import triton
from torch import Tensor

from relatum.kernels.cache import load

PROGRAMS = 2048
"""Enough programs to fill a large GPU. A loop is split among programs only when there would be fewer."""


@cache
def kernels(template: str, **values: Any) -> ModuleType:
    """The kernels that one of this folder's templates gives for `values`."""
    return load(Path(__file__).with_name(f"{template}.py.jinja"), triton.__version__, **values)


def run(kernel: Any, programs: int, *args: Tensor | int, fuse: bool = True, **options: int) -> None:
    """Run `programs` programs, along the one axis of a grid that has room for more than 65,535.

    `fuse` lets the compiler round a product and a sum as one operation.
    """
    if programs:
        with torch.cuda.device_of(args[0]):
            kernel[(programs,)](*args, enable_fp_fusion=fuse, **options)


def strided(matrices: Iterable[Tensor]) -> list[Any]:
    """The matrices as a kernel takes them: each is followed by the stride of its rows."""
    return [each for matrix in matrices for each in (matrix, matrix.stride(0))]


def pieces(total: int, size: int) -> int:
    """How many pieces of `size` cover `total`."""
    return -(-total // size)


def lanes(total: int, most: int) -> int:
    """The side of a tile, a power of two, that covers `total` if `most` allows."""
    return min(most, 1 << max(0, total - 1).bit_length())


def splits(programs: int, most: int) -> int:
    """Among how many programs, up to `most`, each of `programs` should split its loop."""
    return max(1, min(most, PROGRAMS // max(1, programs)))
