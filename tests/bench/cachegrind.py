#!/usr/bin/env python3
"""The software source beside cachegrind, the one peer here that simulates caches."""

from measure import PROGRAMS, medians, printed_number, profiled, run

CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null"]
# Cachegrind runs one thread at a time, so all three get one.
ALONE = {"OMP_NUM_THREADS": "1"}


def main():
    for kernel, steps in (("stream", 400), ("stencil3d", 200), ("sparse", 300)):
        command = [PROGRAMS / "kernels-O2", kernel, "many", steps]
        native, counted, simulated = medians(
            lambda: printed_number(run(command, **ALONE)),
            lambda: printed_number(profiled(command, **ALONE)),
            lambda: printed_number(run([*CACHEGRIND, *command], **ALONE)),
            pairs=1,
        )
        print(f"{kernel}: ucprof {counted / native:.1f}, cachegrind {simulated / native:.0f} times")


main()
