"""Run a job in a fresh process.

A child's peak resident size starts from its parent's, so the parent imports nothing heavy and holds no data.
"""

import logging
import multiprocessing
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from benchmarks.jobs import Job, Result

PEERS = ("pykeen", "torchkge")


@cache
def run(job: Job) -> Result:
    """A job that is asked for twice, as an input may be, runs once."""
    print(job.module, job.task, job.model, *dict(job.options).values(), file=sys.stderr, flush=True)
    if (library := job.module.removeprefix("systems.")) in PEERS and not find_spec(library):
        return Result(status="not installed")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_perform, job).result()
        except BrokenProcessPool:
            return Result(note="the process died, perhaps for lack of memory", status="failed")


def _perform(job: Job) -> Result:
    logging.disable(logging.WARNING)
    try:
        with redirect_stdout(sys.stderr):
            result: Result = getattr(import_module(f"benchmarks.{job.module}"), job.task)(job)
    except Exception as error:
        traceback.print_exc()
        first_line = str(error).partition("\n")[0]
        return Result(note=f"{type(error).__name__}: {first_line}", status="failed")
    return result
