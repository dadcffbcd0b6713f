"""Compile a generated kernel when it is first used, and run it on tensors over PyTorch's number of threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from relatum.kernels.cache import folder, folder_digest, load
from relatum.kernels.cpu.lanes import WIDTH

helper = numba.njit(forceinline=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
routine = numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""Neither counts references to arrays, which threads would contend for, and so neither can allocate."""

_one_at_a_time = Lock()  # Numba's fallback thread pool aborts when two Python threads enter it.


class Kernel:
    """Decorates a function `(count, tasks, ...)` that shares `count` independent rows of work among `tasks` threads.

    A row's result never depends on how the rows are shared, and so not on the number of threads. A function that was
    not generated names the folder of its `sources`.
    """

    def __init__(self, function: Callable[..., None], sources: Path | None = None) -> None:
        self.function, self.sources = function, sources
        self.compiled: dict[tuple[Any, ...], Callable[..., None]] = {}

    @staticmethod
    def tasks() -> int:
        return min(torch.get_num_threads(), _start_threads())

    def __call__(self, count: int, *args: Tensor | np.ndarray[Any, Any] | tuple[Any, ...] | int) -> None:
        values = [_array(arg) if isinstance(arg, Tensor) else arg for arg in args]
        with _one_at_a_time:
            tasks = self.tasks()
            kinds = tasks > 1, *(getattr(value, "dtype", None) for value in values)
            if kinds not in self.compiled:
                self.compiled[kinds] = self._compile(values, parallel=tasks > 1)
            numba.set_num_threads(tasks)
            self.compiled[kinds](count, tasks, *values)

    def _compile(self, values: list[Any], parallel: bool) -> Callable[..., None]:
        """Code for one thread compiles in half the time. Numba's cache tells the two apart by the signature alone."""
        signature = numba.void(numba.int64, numba.int64 if parallel else numba.int32, *map(_any_strides, values))
        compile_it = numba.njit(signature, parallel=parallel, cache=True, nogil=True, no_cfunc_wrapper=True)
        with _cached_for(self.sources):
            compiled: Callable[..., None] = compile_it(self.function)
        return compiled


@contextmanager
def _cached_for(sources: Path | None) -> Iterator[None]:
    """Have Numba keep its code in the user's cache, and not beside the installed files."""
    before = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = before if sources is None else str(folder() / folder_digest(sources))
    try:
        yield
    finally:
        numba.config.CACHE_DIR = before


def _array(tensor: Tensor) -> np.ndarray[Any, Any]:
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def _any_strides(value: Any) -> Any:
    kind = numba.typeof(value)
    return kind.copy(layout="A") if isinstance(value, np.ndarray) else kind


@cache
def _start_threads() -> int:
    """Start Numba's pool, and return its size. Under OpenMP it is PyTorch's pool too, whose setting is put back."""
    wanted = torch.get_num_threads()
    available: int = numba.get_num_threads()
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)
    return available


@cache
def kernels(template: str, **values: Any) -> ModuleType:
    """The kernels that one of this folder's templates gives for `values`."""
    return load(Path(__file__).with_name(f"{template}.py.jinja"), f"{numba.__version__} {WIDTH}", **values)
