"""What a run changes in the whole process for as long as it lasts: signals, the allocator and the random generators."""

import ctypes
import platform
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

import pyarrow as pa
import torch

_MMAP_THRESHOLD, _TRIM_THRESHOLD = -3, -1  # From glibc's malloc.h.
_MEBIBYTE = 1 << 20


@dataclass
class Stop:
    asked: bool = False

    def obey(self) -> None:
        if self.asked:
            raise KeyboardInterrupt


@contextmanager
def deferred_stop(enabled: bool) -> Iterator[Stop]:
    """Hold Ctrl-C and SIGTERM until the run has written a checkpoint and obeys. A second signal stops it at once."""
    stop = Stop()

    def ask(number: int, frame: FrameType | None) -> None:
        stop.obey()
        stop.asked = True

    numbers = (
        (signal.SIGINT, signal.SIGTERM) if enabled and threading.current_thread() is threading.main_thread() else ()
    )
    before = {number: signal.signal(number, ask) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    stop.obey()


@contextmanager
def reused_memory() -> Iterator[None]:
    """Have glibc keep what a step frees. Otherwise it hands the pages back, and every step faults them in again."""
    pa.default_memory_pool().release_unused()  # What reading left behind.
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    library = ctypes.CDLL(None)
    library.mallopt(_MMAP_THRESHOLD, 32 * _MEBIBYTE)
    library.mallopt(_TRIM_THRESHOLD, 1024 * _MEBIBYTE)
    try:
        yield
    finally:
        library.mallopt(_TRIM_THRESHOLD, 64 * _MEBIBYTE)  # With the 32 above, where glibc's own tuning ends up.


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the generators of the CPU and the device, and give the caller's own states back afterwards."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if devices:
            torch.get_device_module(device).manual_seed(seed)
        yield
