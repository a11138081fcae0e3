#!/usr/bin/env python3
"""The ECM model against streaming kernels here, and against the Broadwell measurements in $DATA."""

import csv
import json
import os
import statistics
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "bench")]
sys.dont_write_bytecode = True

import traces  # noqa: E402
from measure import BUILD, SCRATCH, TRACES, profiled, run, verdict  # noqa: E402

PROFILE = Path(SCRATCH.name) / "machine.json"
LINE_UPDATES = 8
# Hornich and Hammer's analysis of star7 on their Xeon E5-2697 v4. Their two in-core terms are put
# in as FLOPs and L1 bytes that take just those cycles.
CLOCK_GHZ, CORE_CYCLES, L1_CYCLES = 2.3, 12.5, 7.4
BROADWELL = {
    "threads": 1,
    "peak_gflops": {"dp": CLOCK_GHZ, "sp": CLOCK_GHZ},
    "bandwidth_gbs": {"l1": None, "l2": None, "llc": None, "dram": 13.5 * CLOCK_GHZ},
    "latency_ns": dict.fromkeys(["l1", "l2", "llc", "dram"]),
    "ecm": {
        "serial_from": "l1",
        "clock_ghz": CLOCK_GHZ,
        "bytes_per_cycle": {"l1": 64, "l2": 32, "llc": 32, "dram": 13.5},
    },
}
DOMAIN_CORES = 9


def report(*paths):
    command = [BUILD / "ucprof", "report", "--machine", PROFILE, "--format", "json", *paths]
    return json.loads(run(command)[0])["regions"]


def star7_rows(name):
    with open(Path(os.environ["DATA"]) / name) as file:
        return [row for row in csv.DictReader(file) if row["stencil"] == "star7"]


def broadwell_models(rows):
    """By size: cycles for 8 updates, and cores to saturate, from the measured bytes."""
    lines = 10**6
    work = {
        traces.DP_SCALAR: int(CORE_CYCLES * lines),
        traces.L1_BYTES: int(64 * L1_CYCLES * lines),
    }
    trace = traces.Trace("software")
    for row in rows:
        region = trace.region(row["n"])
        trace.call(region, 1, 1, work)
        per_update = (float(row[f"{level}_bytes_per_update"]) for level in ("l2", "llc", "dram"))
        trace.traffic(region, *(int(each * LINE_UPDATES * lines) for each in per_update), 0, 0)
    trace.end()
    path = Path(SCRATCH.name) / "broadwell.ucprof.gz"
    path.write_bytes(b"".join(trace.members))
    PROFILE.write_text(json.dumps(BROADWELL))
    # Without a loop, the report's unit is 64 bytes at L1.
    models = {int(region["name"]): region["ecm"] for region in report(path)}
    return {n: (ecm["cycles"] * L1_CYCLES, ecm["saturation_cores"]) for n, ecm in models.items()}


def check_broadwell():
    rows = [row for row in star7_rows("broadwell-stencil-traffic.csv") if int(row["n"]) >= 200]
    models = broadwell_models(rows)
    errors = [100 * abs(models[int(row["n"])][0] / float(row["cycles_per_8_updates"]) - 1)
              for row in rows]
    median = statistics.median(errors)
    verdict(f"Broadwell star7, median error of {len(errors)} sizes", median, 20, "%")
    print(f"  worst: {max(errors):.1f}%")

    scaling = star7_rows("broadwell-stencil-scaling.csv")[:DOMAIN_CORES]
    speeds = [float(row["million_updates_per_second"]) for row in scaling]
    predicted = models[min(models, key=lambda n: abs(n - int(scaling[0]["n"])))][1]
    reached = {share: 1 + [speed >= share * max(speeds) for speed in speeds].index(True)
               for share in (0.9, 0.98)}
    verdict("Broadwell star7, cores to saturate: error", abs(predicted - reached[0.9]), 1)
    print(f"  predicted {predicted}; measured {reached[0.9]} for 90% of the most and "
          f"{reached[0.98]} for 98%; the most is {max(speeds) / speeds[0]:.1f} times one core's")
    return median <= 20 and abs(predicted - reached[0.9]) <= 1


def stream_error(kernel, arrays, level, data_bytes, threads):
    n = int(data_bytes * threads / arrays / 8 / 40)
    sweeps = max(4, int(1e9 / data_bytes))
    command = [BUILD / "tests/programs/gcc/loops-vector", kernel, n, 0, sweeps]
    timed = Path(SCRATCH.name) / f"{kernel}-{level}-{threads}"
    team = {"OMP_NUM_THREADS": str(threads)}
    profiled(command, **team, UCPROF_COUNTERS="none", UCPROF_OUTPUT=str(timed))
    profiled(command, **team)
    ecm = report(TRACES, timed)[0]["ecm"]
    error = 100 * (ecm["team_cycles"] / ecm["measured_cycles"] - 1)
    print(f"  {kernel:<7} in {level:<5} threads {threads}: model {ecm['team_cycles']:5.1f} cycles, "
          f"measured {ecm['measured_cycles']:5.1f}, {error:+4.0f}%", flush=True)
    return abs(error)


def check_streams():
    run([BUILD / "ucprof", "bench", "--quick", "-o", PROFILE], XDG_CACHE_HOME=SCRATCH.name)
    profile = json.loads(PROFILE.read_text())
    if profile["busy"]:
        sys.exit("Other work is running, so times would tell nothing; run this on an idle machine.")
    sizes = [int(level.split(":")[0][:-1]) << {"K": 10, "M": 20}[level.split(":")[0][-1]]
             for level in profile["host"]["caches"].split(",")]
    cases = [("L2", sizes[-2] / 2, 1), ("LLC", min(8 * sizes[-2], sizes[-1] / 2), 1),
             ("DRAM", 6 * sizes[-1], 1), ("DRAM", 3 * sizes[-1], 2)]
    errors = [stream_error(kernel, arrays, *case)
              for case in cases for kernel, arrays in (("update", 2), ("copy", 2), ("triad", 3))]
    print(f"Streaming kernels here: median error {statistics.median(errors):.0f}%, "
          f"worst {max(errors):.0f}%")


def main():
    if not os.environ.get("DATA"):
        check_streams()
    elif not check_broadwell():
        sys.exit(1)


main()
