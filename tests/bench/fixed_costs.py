#!/usr/bin/env python3
"""What ucprof adds to an empty region or barrier, to start-up and to memory, beside EZTrace."""

import shutil
import statistics

from measure import (
    BUILD,
    PROGRAMS,
    TRACES,
    medians,
    peak_megabytes,
    printed_number,
    profiled,
    run,
    verdict,
)

CALLS = 200_000
ROUNDS = 21


def added_microseconds(native, *others):
    """Returns the native time, and what each of the others adds to the native run of its round.

    The time between two cores of a guest changes by the second, and is mostly the same in a round.
    """
    rounds = [[1e6 * measure() for measure in (native, *others)] for _ in range(ROUNDS)]
    rows = [[first, *(time - first for time in rest)] for first, *rest in rounds]
    return [statistics.median(column) for column in zip(*rows)]


def empty_regions(compiler, eztrace_module):
    command = [PROGRAMS / f"empty-{compiler}", CALLS]
    native, uncounted, software, eztrace = added_microseconds(
        lambda: printed_number(run(command)),
        lambda: printed_number(profiled(command, UCPROF_COUNTERS="none")),
        lambda: printed_number(profiled(command)),
        lambda: eztrace_seconds(eztrace_module, command),
    )
    print(
        f"Empty region, {compiler}: {native:.2f} us; added: no counters {uncounted:.2f}, "
        f"by software {software:.2f}, by EZTrace {eztrace:.2f}"
    )
    verdict("  no counters, against what EZTrace adds", uncounted / eztrace, 0.25)
    verdict("  software source, against what EZTrace adds", software / eztrace, 2)
    profiled(command, UCPROF_COUNTERS="none")
    verdict("  trace bytes a call", next(TRACES.iterdir()).stat().st_size / CALLS, 16)


def empty_barriers(compiler):
    command = [PROGRAMS / f"empty-{compiler}", CALLS // 2, "barriers"]
    native, uncounted, software = added_microseconds(
        lambda: printed_number(run(command)),
        lambda: printed_number(profiled(command, UCPROF_COUNTERS="none")),
        lambda: printed_number(profiled(command)),
    )
    print(f"Empty barrier, {compiler}: {native:.2f} us; added by software {software:.2f}")
    verdict("  added without counters", uncounted, 0.1, " us")


def eztrace_seconds(module, command):
    shutil.rmtree(TRACES, ignore_errors=True)
    TRACES.mkdir()
    return printed_number(run(["eztrace", "-o", TRACES, "-t", module, *command]))


def start_up():
    preload = {"LD_PRELOAD": str(BUILD / "libucprof.so")}
    native, preloaded = medians(
        lambda: run(["true"])[1], lambda: run(["true"], **preload)[1], pairs=301
    )
    verdict("Start-up added to a program with no region", 1e3 * (preloaded - native), 2, " ms")


def memory(name, command, threads, **settings):
    settings["OMP_NUM_THREADS"] = str(threads)
    added = peak_megabytes(profiled, command, **settings) - peak_megabytes(run, command, **settings)
    verdict(f"Memory added, {name}, {threads} threads", added, 32 + 4 * threads, " MB")


def main():
    empty_regions("gcc", "openmp")
    empty_regions("clang", "ompt")
    empty_barriers("gcc")
    empty_barriers("clang")
    start_up()
    memory("a million calls", [PROGRAMS / "empty-gcc", 1_000_000], 2)
    memory("5 million calls", [PROGRAMS / "empty-gcc", 5_000_000], 2)
    memory(
        "a stream", [PROGRAMS / "kernels-O3", "stream", "once", 10], 64, OMP_WAIT_POLICY="passive"
    )


main()
