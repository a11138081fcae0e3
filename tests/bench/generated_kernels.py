"""Usage: generated_kernels.py NAME. Prints the seconds of a loop whose code is made at run time."""

import math
import sys
import time


def convolution():
    import torch

    torch.set_grad_enabled(False)
    layer, batch = torch.nn.Conv2d(48, 64, 3), torch.randn(32, 48, 40, 40)
    return 100, lambda: layer(batch)


def with_numba(steps, loop):
    import numba
    import numpy

    source, target = numpy.linspace(0, 3, 2_000_000), numpy.ones(2_000_000)
    compiled = numba.njit("void(f8[::1], f8[::1])", parallel=True)(loop(numba.prange))
    return steps, lambda: compiled(source, target)


def stencil(prange):
    def loop(source, target):
        for i in prange(1, source.size - 1):
            target[i] = 0.25 * (source[i - 1] + source[i + 1]) + 0.5 * source[i]

    return loop


def escape(prange):
    def loop(source, target):
        for i in prange(source.size):
            x, turns = 0.0, 0
            while x < 4 and turns < 20:
                x, turns = x * x + source[i], turns + 1
            target[i] = turns

    return loop


def exponential(prange):
    def loop(source, target):
        for i in prange(source.size):
            target[i] = math.exp(-source[i] * source[i])

    return loop


CASES = {
    "convolution": convolution,
    "stencil": lambda: with_numba(1000, stencil),
    "escape": lambda: with_numba(400, escape),
    "exponential": lambda: with_numba(300, exponential),
}
steps, step = CASES[sys.argv[1]]()
start = time.perf_counter()
for _ in range(steps):
    step()
print(time.perf_counter() - start)
