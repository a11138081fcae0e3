#!/usr/bin/env python3
"""Usage: slowdown.py [KERNEL...]. The software source on the kernels: its cost, and how close the
same run's time and counts come to the native time and to the exact cache model."""

import itertools
import os
import statistics
import sys

from measure import PAIRS, PROGRAMS, printed_number, profiled, regions, run, verdict

KERNELS = [
    "stream",
    "reduction",
    "dense",
    "stencil2d",
    "stencil3d",
    "columns",
    "sparse",
    "gather",
    "short_loops",
    "libm",
    "tasks",
]
SECONDS = float(os.environ.get("KERNEL_SECONDS", 0.5))
# Below this many bytes of DRAM traffic for each byte loaded or stored, data stays in the caches.
CACHE_RESIDENT = 0.002


def percent_off(value, expected):
    return 100 * (value / expected - 1)


def measure(kernel, level, calls):
    trial_steps = 1 if calls == "once" else 300
    command = [PROGRAMS / f"kernels-{level}", kernel, calls]
    trial_seconds = min(printed_number(run([*command, trial_steps])) for _ in range(3))
    command.append(max(1, round(SECONDS * trial_steps / trial_seconds)))
    slowdowns, time_errors, reports = [], [], []
    for _ in range(PAIRS):
        native = printed_number(run(command))
        slowdowns.append(printed_number(profiled(command)) / native)
        reports.append(regions()[0])
        time_errors.append(percent_off(reports[-1]["seconds"], native))
    row = {
        "slowdown": statistics.median(slowdowns),
        "time": statistics.median(time_errors),
        "label": reports[-1]["source"]["seconds"],
        "steps": command[-1],
        "flops": 0,
        "dram": None,
    }
    if not os.environ.get("SKIP_EXACT"):
        profiled(command, UCPROF_SAMPLING="off")
        exact = regions()[0]
        row["flops"] = max(abs(percent_off(report["flops"], exact["flops"])) for report in reports)
        if exact["bytes"]["dram"] > CACHE_RESIDENT * exact["bytes"]["l1"]:
            row["dram"] = max(
                (
                    percent_off(report["bytes"]["dram"], exact["bytes"]["dram"])
                    for report in reports
                ),
                key=abs,
            )
    return row


def main():
    print("kernel       level calls  steps slowdown  time error                worst DRAM error")
    rows = []
    for kernel, level, calls in itertools.product(
        sys.argv[1:] or KERNELS, ["O2", "O3"], ["once", "many"]
    ):
        row = measure(kernel, level, calls)
        dram = "-" if row["dram"] is None else f"{row['dram']:+.1f}%"
        print(
            f"{kernel:<12} {level:<5} {calls:<5} {row['steps']:6} {row['slowdown']:8.2f} "
            f"{row['time']:+10.1f}% {row['label']:<14} {dram:>16}",
            flush=True,
        )
        rows.append(row)
    slowdowns = [row["slowdown"] for row in rows]
    time_errors = [abs(row["time"]) for row in rows]
    verdict("Slowdown of the kernels, geometric mean", statistics.geometric_mean(slowdowns), 1.25)
    verdict("Slowdown of the kernels, worst", max(slowdowns), 5)
    verdict("Error of region seconds, median", statistics.median(time_errors), 4, "%")
    verdict("Error of region seconds, worst", max(time_errors), 25, "%")
    if not os.environ.get("SKIP_EXACT"):
        verdict(
            "FLOPs against the run that records everything, worst",
            max(row["flops"] for row in rows),
            0.1,
            "%",
        )
        verdict(
            "DRAM bytes against the exact model, worst",
            max(abs(row["dram"] or 0) for row in rows),
            10,
            "%",
        )


main()
