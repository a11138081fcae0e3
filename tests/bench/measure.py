"""What the benchmarks share: running a command natively and profiled, and printing verdicts."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
PROGRAMS = BUILD / "tests/bench"
PAIRS = int(os.environ.get("PAIRS", 5))
SCRATCH = tempfile.TemporaryDirectory()
TRACES = Path(SCRATCH.name) / "traces"
TURN_SECONDS = 0.05
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("UCPROF_")},
    "OMP_NUM_THREADS": "2",
    "OMP_PROC_BIND": "true",
}
ALONE = {"OMP_NUM_THREADS": "1", "OMP_PROC_BIND": "false"}


def run(command, environment=ENVIRONMENT, **settings):
    """Returns the command's output and its wall time."""
    start = time.perf_counter()
    done = subprocess.run(
        [str(word) for word in command],
        env={**environment, **settings},
        text=True,
        cwd=SCRATCH.name,
        capture_output=True,
        check=True,
    )
    return done.stdout, time.perf_counter() - start


def preload(traces):
    """The variables for a profiled run, whose folder is emptied."""
    shutil.rmtree(traces, ignore_errors=True)
    return {
        "LD_PRELOAD": str(BUILD / "libucprof.so"),
        "UCPROF_OUTPUT": str(traces),
        "UCPROF_COUNTERS": "software",
    }


def profiled(command, environment=ENVIRONMENT, **settings):
    return run(command, environment, **{**preload(TRACES), **settings})


def move_to_cpu(process, cpu):
    with suppress(ProcessLookupError, FileNotFoundError):
        for thread in os.listdir(f"/proc/{process.pid}/task"):
            os.sched_setaffinity(int(thread), {cpu})


def run_abreast(command, *environments):
    """Runs it once in each, at the same time, and returns the wall times. The runs keep trading
    their CPUs, so whatever else slows one of those slows all runs alike."""
    cpus = deque(sorted(os.sched_getaffinity(0))[: len(environments)])
    words, start = [str(word) for word in command], time.perf_counter()

    def finish(process):
        errors = process.communicate()[1]
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, words, stderr=errors)
        return time.perf_counter() - start

    options = dict(text=True, cwd=SCRATCH.name, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    processes = [subprocess.Popen(words, env=each, **options) for each in environments]
    with ThreadPoolExecutor(len(processes)) as pool:
        ends = [pool.submit(finish, process) for process in processes]
        while wait(ends, timeout=TURN_SECONDS).not_done:
            cpus.rotate()
            for process, cpu in zip(processes, cpus):
                move_to_cpu(process, cpu)
    return [end.result() for end in ends]


def regions(traces=TRACES):
    """Those of the last profiled run."""
    command = [BUILD / "ucprof", "report", "--machine", "icelake-sp", "--format", "json", traces]
    return json.loads(run(command)[0])["regions"]


def printed_number(result):
    return float(result[0].split()[-1])


def peak_megabytes(runner, command, environment=ENVIRONMENT, **settings):
    peak = Path(SCRATCH.name) / "peak"
    runner(["time", "-f", "%M", "-o", peak, *command], environment, **settings)
    return int(peak.read_text()) * 1024 / 1e6


def medians(*measurements, pairs=PAIRS):
    """Takes turns between the measurements, so that drift hits them alike."""
    rounds = [[measure() for measure in measurements] for _ in range(pairs)]
    return [statistics.median(column) for column in zip(*rounds)]


def verdict(figure, value, limit, unit=""):
    outcome = "met" if value <= limit else "MISSED"
    print(f"{figure:<66} {value:8.3f}{unit:<3} at most {limit:g}{unit}: {outcome}", flush=True)
