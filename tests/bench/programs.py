#!/usr/bin/env python3
"""The software source on whole programs, start to exit: what it costs, and how close it comes.

A list has a command line of bash on each line, and may name it in a comment at the end. It can use
$SCALE, $BENCH (this folder), $PROGRAMS (what is built from it), $CONDA, and `workload NAME ...` for
those of tests/apps/workloads.bash. Commands run in a scratch folder."""

import argparse
import os
import statistics
import subprocess
import sys
from collections import defaultdict, namedtuple
from pathlib import Path

from measure import (
    ALONE,
    BUILD,
    ENVIRONMENT,
    PAIRS,
    PROGRAMS,
    ROOT,
    TRACES,
    peak_megabytes,
    preload,
    profiled,
    regions,
    run,
    run_abreast,
)

BENCH = ROOT / "tests/bench"
FIGURES = ["slowdown", "seconds", "flops", "bytes", "memory"]
UNCOUNTED_TRACES = TRACES.with_name("uncounted")
LEAST_SHARE = 0.03
# Below this many bytes of DRAM traffic for each byte loaded or stored, data stays in the caches.
CACHE_RESIDENT = 0.002
PREPARE = """source "$0" && workload() { prepare_workload "$@"; }
if [[ $1 == "workload "* ]]; then eval "$1"; else eval "WORKLOAD=($1)"; fi &&
printf '%s\\0' "${WORKLOAD[@]}" '' && env -0"""

Comparison = namedtuple("Comparison", "error margin label matters")


def read_list(path):
    for line in Path(path).read_text(encoding="utf-8-sig").splitlines():
        command, _, name = line.strip().partition(" # ")
        if command and not command.startswith("#"):
            yield name.strip() or command, command


def choose_programs(words):
    own = dict([*read_list(BENCH / "fit.list"), *read_list(BENCH / "quote.list")])
    for word in words:
        if word in own:
            yield word, own[word]
        elif word in ("fit", "quote"):
            yield from read_list(BENCH / f"{word}.list")
        elif os.path.exists(word):
            yield from read_list(word)
        else:
            sys.exit(f"{word} is neither a list nor one of fit, quote, {', '.join(own)}")


def prepare(line, options):
    """Returns the words of the command, and its environment."""
    output = run(
        ["bash", "-c", PREPARE, ROOT / "tests/apps/workloads.bash", line],
        {**ENVIRONMENT, **ALONE, "WORKLOAD_THREADS": "1"} if options.abreast else ENVIRONMENT,
        BUILD=str(BUILD),
        BENCH=str(BENCH),
        PROGRAMS=str(PROGRAMS),
        CONDA=os.environ.get("CONDA") or str(PROGRAMS / "conda"),
        SCALE=str(options.scale),
    )[0]
    words, _, variables = output.rpartition("\0\0")
    environment = dict(item.split("=", 1) for item in variables.split("\0")[:-1])
    return words.split("\0"), environment


def rows(traces=TRACES):
    """The regions of the last profiled run, and their phases where they have several."""
    found = {}
    for region in regions(traces):
        key = region["name"], region["line"], region["offset"]
        found[key] = region
        if len(region["phases"] or []) > 1:
            found.update({(*key, row["name"], row["line"]): row for row in region["phases"]})
    return found


def large_keys(report):
    seconds = sum(row["seconds"] for row in report.values() if "phases" in row)
    return [key for key, row in report.items() if row["seconds"] >= LEAST_SHARE * seconds]


def compare(figure, row, true_value, matters=True):
    value = row["bytes"]["dram"] if figure == "dram" else row[figure]
    label = row["source"]["bytes" if figure == "dram" else figure]
    if value is None:
        return Comparison(None, None, "unknown", matters)
    error = value / true_value - 1 if true_value else float(value > 0)
    return Comparison(error, row["margin"][figure], label, matters)


def is_within(comparison):
    """A margin is a share of the figure, and the error one of the true value."""
    return abs(comparison.error) <= comparison.margin * (1 + comparison.error) + 1e-9


def compare_times(reports, timed):
    """Of each row, the pair of runs with the median error."""
    for key in large_keys(timed[0]):
        pairs = [
            compare("seconds", counted[key], uncounted[key]["seconds"])
            for counted, uncounted in zip(reports, timed)
            if key in counted and key in uncounted
        ]
        if pairs:
            yield key, sorted(pairs, key=lambda each: each.error)[(len(pairs) - 1) // 2]


def compare_counts(figure, reports, whole):
    for report in reports:
        for key in (key for key in large_keys(report) if key in whole):
            dram, l1 = (whole[key]["bytes"][level] for level in ("dram", "l1"))
            if figure == "dram":
                yield key, compare(figure, report[key], dram, dram > CACHE_RESIDENT * l1)
            elif whole[key]["flops"]:
                yield key, compare(figure, report[key], whole[key]["flops"])


def run_pair(command, abreast, number, *environments):
    """Returns their wall times. Which starts first is worth a percent, so they take turns."""
    order = slice(None, None, -1 if number % 2 else 1)
    if abreast:
        return run_abreast(command, *environments[order])[order]
    return [run(command, environment)[1] for environment in environments[order]][order]


def measure(line, options):
    """Returns the slowdown, some words on the run, and the comparisons of each figure."""
    command, environment = prepare(line, options)
    budget = {"UCPROF_BUDGET": options.budget} if options.budget else {}
    walls, reports, timed, comparisons = [], [], [], {}

    def counting():
        return {**environment, **preload(TRACES), **budget}

    for number in range(options.pairs):
        if "slowdown" in options.figures:
            walls.append(run_pair(command, options.abreast, number, environment, counting()))
        if "seconds" in options.figures:
            timing = {**environment, **preload(UNCOUNTED_TRACES), "UCPROF_COUNTERS": "none"}
            run_pair(command, options.abreast, number, timing, counting())
            timed.append(rows(UNCOUNTED_TRACES))
        elif not walls:
            run(command, counting())
        if options.figures != ["slowdown"]:
            reports.append(rows())
    if timed:
        comparisons["seconds"] = list(compare_times(reports, timed))
    if "bytes" in options.figures or (budget and "flops" in options.figures):
        sampling = "sets" if "bytes" in options.figures else "time"
        profiled(command, environment, UCPROF_SAMPLING=sampling)
        whole = rows()
        for figure in ["dram"] * ("bytes" in options.figures) + ["flops"] * bool(budget):
            comparisons[figure] = list(compare_counts(figure, reports, whole))
    slowdown, words = None, ""
    if walls:
        slowdown = statistics.median(counted / native for native, counted in walls)
        seconds = statistics.median(native for native, _ in walls)
        words = f"{seconds:.1f} s natively, slowdown {slowdown:.3f}"
    if "memory" in options.figures:
        added = peak_megabytes(profiled, command, environment, **budget)
        words += f" {added - peak_megabytes(run, command, environment):.0f} MB added"
    return slowdown, words, comparisons


def percent(share, sign=""):
    return "-" if share is None else f"{100 * share:{sign}.1f}%"


def summarize(title, comparisons):
    """A bound is right if it is not too low, and has no error to speak of."""
    bounds = [each for each in comparisons if each.label == "instrumented"]
    known = [each for each in comparisons if each.error is not None and each not in bounds]
    errors = [abs(each.error) for each in known if each.matters]
    margined = [each for each in known if each.margin is not None]
    parts = [f"{len(comparisons)} rows"]
    if errors:
        parts.append(f"median error {percent(statistics.median(errors))}")
        parts.append(f"worst {percent(max(errors))}")
    if margined:
        parts.append(f"{percent(sum(map(is_within, margined)) / len(margined))} within margins")
    widths = [each.margin for each in margined if each.matters]
    if widths:
        parts.append(f"median margin {percent(statistics.median(widths))}")
    for count, what in (
        (len(known) - len(errors), "in the caches"),
        (len(known) - len(margined), "without a margin"),
        (len(bounds), "only bounds"),
        (len(comparisons) - len(known) - len(bounds), "unknown"),
    ):
        parts += [f"{count} {what}"] * (count > 0)
    print(f"{title}: {', '.join(parts)}", flush=True)


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", nargs="*", default=["quote"], help="fit, quote, a name, a list")
    parser.add_argument("--pairs", type=int, default=PAIRS, help="how often each run is made")
    parser.add_argument("--scale", type=int, default=1, help="$SCALE, which lengthens the runs")
    parser.add_argument("--budget", help="UCPROF_BUDGET")
    parser.add_argument(
        "--figures",
        type=lambda text: text.split(","),
        default=FIGURES,
        help=f"some of {','.join(FIGURES)}; bytes takes a run under UCPROF_SAMPLING=sets",
    )
    parser.add_argument(
        "--abreast",
        action="store_true",
        help="one thread, with both runs of a pair at once: far steadier on a shared host",
    )
    parser.add_argument("--rows", action="store_true", help="print every row")
    options = parser.parse_args()
    if not set(options.figures) <= set(FIGURES) or options.pairs < 1:
        parser.error("there must be a pair, and only known figures")
    return options


def main():
    options = parse_options()
    slowdowns, totals = [], defaultdict(list)
    for name, line in list(choose_programs(options.programs)):
        try:
            slowdown, words, comparisons = measure(line, options)
        except subprocess.CalledProcessError as error:
            sys.exit(f"{name} failed with status {error.returncode}:\n{error.stderr[-2000:]}")
        print(f"{name}: {words}", flush=True)
        slowdowns += [slowdown] if slowdown else []
        for figure, compared in comparisons.items():
            summarize(f"  {figure}", [each for _, each in compared])
            totals[figure] += [each for _, each in compared]
            for key, each in compared if options.rows else []:
                error, margin = percent(each.error, "+"), percent(each.margin)
                print(f"    {error:>8} margin {margin:>7} {each.label:<12} {key[-3:]}"[:120])
    if slowdowns:
        mean = statistics.geometric_mean(slowdowns)
        print(f"Slowdown: geometric mean {mean:.3f}, worst {max(slowdowns):.3f}")
    for figure, comparisons in totals.items():
        summarize(f"All {figure}", comparisons)


main()
