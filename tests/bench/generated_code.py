#!/usr/bin/env python3
"""The slowdown of code that oneDNN and Numba generate, from its first call to its last."""

import os
import statistics

from measure import PAIRS, ROOT, printed_number, profiled, run, verdict

COMMAND = [f"{os.environ['CONDA']}/bin/python", ROOT / "tests/bench/generated_kernels.py"]
CASES = {
    "convolution": "oneDNN, a convolution",
    "stencil": "Numba, a stencil",
    "escape": "Numba, a short loop with two ways out",
    "exponential": "Numba, a call of exp for each element",
}


def seconds(runner, name):
    return printed_number(runner([*COMMAND, name], NUMBA_THREADING_LAYER="omp"))


def main():
    for name, title in CASES.items():
        pairs = [(seconds(run, name), seconds(profiled, name)) for _ in range(PAIRS)]
        native = statistics.median(native for native, _ in pairs)
        slowdown = statistics.median(counted / native for native, counted in pairs)
        verdict(f"{title} ({native:.1f} s)", slowdown, 1.3)


main()
