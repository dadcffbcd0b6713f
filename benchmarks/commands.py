"""Time how long an installed command takes to answer."""

import resource
import shutil
import statistics
import subprocess
import sysconfig

from benchmarks.jobs import Job, Result
from benchmarks.meters import peak_mb, timed


def show_help(job: Job) -> Result:
    """`job.model` names the command, which is looked for beside this Python's own."""
    command = shutil.which(job.model, path=sysconfig.get_path("scripts"))
    if command is None:
        return Result(status="not installed")
    seconds = statistics.median(
        timed("cpu", lambda: subprocess.run([command, "--help"], check=True, capture_output=True))[1]
        for _ in range(job.sizes.starts)
    )
    return Result({"seconds": seconds, "peak_mb": peak_mb("cpu", resource.RUSAGE_CHILDREN)})
