#!/usr/bin/env python3
"""Simulated traffic against Hornich and Hammer's measurements on a Xeon E5-2697 v4, in $DATA."""

import csv
import os
import statistics
import sys
from pathlib import Path

from measure import PROGRAMS, profiled, regions, verdict

CACHES = "32K:8,256K:8,23040K:20"
UPDATES = 60_000_000
# Below this many bytes an update, a level is idle, and the counters show only their noise.
NOISE = 1


def simulate(stencil, n):
    interior = (n - 2) ** 3
    sweeps = max(1, UPDATES // interior)
    profiled([PROGRAMS / "stencils", stencil, n, sweeps], UCPROF_CACHE=CACHES)
    region = next(region for region in regions() if region["name"] == "sweep")
    return {level: count / (sweeps * interior) for level, count in region["bytes"].items()}


def main():
    if not os.environ.get("DATA"):
        print("Left out: DATA does not name the folder with broadwell-stencil-traffic.csv.")
        return
    errors = {"l2": [], "llc": [], "dram": []}
    with open(Path(os.environ["DATA"]) / "broadwell-stencil-traffic.csv") as file:
        rows = [row for row in csv.DictReader(file) if 40 <= int(row["n"]) <= 500]
    for row in rows[:: int(sys.argv[1]) if sys.argv[1:] else 1]:
        simulated = simulate(row["stencil"], int(row["n"]))
        case = f"{row['stencil']} n={row['n']}"
        for level, found in errors.items():
            measured = float(row[f"{level}_bytes_per_update"])
            if max(measured, simulated[level]) >= NOISE:
                found.append(
                    (
                        100 * abs(simulated[level] - measured) / max(measured, NOISE),
                        f"{case}, {simulated[level]:.1f} against {measured:.1f}",
                    )
                )
    for level, found in errors.items():
        verdict(
            f"Bytes at {level}, median error of {len(found)} sizes",
            statistics.median(e for e, _ in found),
            5,
            "%",
        )
        print("  worst: {:.0f}% ({} bytes an update)".format(*max(found)))


main()
