#!/usr/bin/env python3
"""Usage: applications.py [NAME...]. The software source on real programs, start to exit."""

import sys

from measure import BUILD, ENVIRONMENT, ROOT, medians, peak_megabytes, profiled, run, verdict

PREPARE = 'source "$0" && prepare_workload "$1" && printf "%s\\0" "${WORKLOAD[@]}" && env -0'


def prepare(name):
    output = run(
        ["bash", "-c", PREPARE, ROOT / "tests/apps/workloads.bash", name], BUILD=str(BUILD)
    )[0]
    words = output.split("\0")[:-1]
    ENVIRONMENT.update(word.split("=", 1) for word in words if "=" in word)
    # GROMACS pins its threads itself.
    ENVIRONMENT.pop("OMP_PROC_BIND", None)
    return [word for word in words if "=" not in word]


def main():
    for name in sys.argv[1:] or ["gromacs", "graphicsmagick", "openblas"]:
        command = prepare(name)
        native, counted = medians(lambda: run(command)[1], lambda: profiled(command)[1])
        verdict(f"Slowdown of {name} ({native:.1f} s natively)", counted / native, 2)
        added = peak_megabytes(profiled, command) - peak_megabytes(run, command)
        verdict("  memory added", added, 32 + 4 * 2, " MB")


main()
