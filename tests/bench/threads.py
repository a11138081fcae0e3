#!/usr/bin/env python3
"""What a call costs each thread as teams grow, as counted by callgrind."""

import re
from pathlib import Path

from measure import PROGRAMS, SCRATCH, profiled, run, verdict

FEW, MANY = 200, 700
COUNTS = Path(SCRATCH.name) / "callgrind.out"


def counted(runner, threads, calls, **settings):
    """Returns the instructions and the atomic operations of the whole process."""
    runner(
        [
            "valgrind",
            "--tool=callgrind",
            "--collect-bus=yes",
            "--smc-check=all-non-file",
            f"--callgrind-out-file={COUNTS}",
            PROGRAMS / "empty-gcc",
            calls,
        ],
        OMP_NUM_THREADS=str(threads),
        OMP_WAIT_POLICY="passive",
        **settings,
    )
    return [
        int(count) for count in re.search(r"^totals: (.*)", COUNTS.read_text(), re.M)[1].split()
    ]


def per_thread_and_call(runner, threads, **settings):
    few, many = (counted(runner, threads, calls, **settings) for calls in (FEW, MANY))
    return [(more - less) / (MANY - FEW) / threads for less, more in zip(few, many)]


def main():
    native = {threads: per_thread_and_call(run, threads) for threads in (2, 16, 64)}
    for source in ("none", "software"):
        added = {}
        for threads, (instructions, atomics) in native.items():
            cost = per_thread_and_call(
                profiled, threads, UCPROF_COUNTERS=source, UCPROF_SAMPLING="sets"
            )
            added[threads] = cost[0] - instructions
            print(
                f"{source}, {threads} threads: {added[threads]:.0f} instructions and "
                f"{cost[1] - atomics:.2f} atomic operations added to a thread's call"
            )
        verdict(f"  {source}, 64 threads against 2", added[64] / added[2], 1.1)


main()
