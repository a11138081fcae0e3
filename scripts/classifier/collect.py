"""Measures the cases on this machine, and writes kernels.csv and machine.json beside this file.

Finished measurements stay in BUILD/classifier/runs, so a run that was stopped goes on from there.
"""
import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

from cases import BUILDS, Case, cache_sizes, cases_of

HERE = Path(__file__).resolve().parent
ROUNDS = {"time": 5, "counts": 2}  # they lie minutes apart, and the fastest is kept
SECONDS = {"experiment": 0.03, "none": 0.03, "software": 0.25}
UNFINISHED = 75

Step = tuple[Path, Callable[[Path], None]]


def output_of(*command: object, env: dict[str, str] | None = None) -> str:
    done = subprocess.run([str(word) for word in command], env=env, text=True, capture_output=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed with status {done.returncode}: {done.stderr}")
    return done.stdout


def best_of(values: list[Any], key: str = "") -> Any:
    """Merges profiles: the highest of each rate, and the lowest of each latency."""
    first = values[0]
    if isinstance(first, dict):
        return {name: best_of([value[name] for value in values], f"{key}.{name}")
                for name in first if name not in ("curve", "name")}
    if isinstance(first, list):
        return [best_of(list(items), key) for items in zip(*values)]
    if isinstance(first, (bool, float)):
        return min(values) if "latency" in key or "busy" in key else max(values)
    return first


class Collection:
    def __init__(self, build: Path) -> None:
        self.build = build.resolve()
        self.runs = self.build / "classifier" / "runs"
        self.runs.mkdir(parents=True, exist_ok=True)

    def program(self, build: str) -> Path:
        return self.build / "classifier" / f"kernels-{build}"

    def cases(self) -> list[Case]:
        caches = cache_sizes(json.loads((self.runs / "roofs.0").read_text())["host"]["caches"])
        return [case for build in BUILDS for line in output_of(self.program(build)).splitlines()
                for case in cases_of(line.split()[0], line.split()[1], build, caches)]

    def speedup(self, case: Case) -> float:
        return float((self.runs / f"{case.name}.experiment").read_text())

    def confirmed_cases(self) -> list[Case]:
        return [case for case in self.cases() if case.is_confirmed_by(self.speedup(case))]

    def run(self, case: Case, *arguments: object, **settings: str) -> str:
        env = {"OMP_NUM_THREADS": str(case.threads), "OMP_PROC_BIND": "true",
               "OMP_WAIT_POLICY": case.wait_policy, **settings}
        return output_of(self.program(case.build), case.kernel, case.thread_bytes, case.batch,
                         *arguments, env=env)

    def measure_roofs(self, path: Path) -> None:
        output_of(self.build / "ucprof", "bench", "--quick", "--threads", 2, "-o", path,
                  env={**os.environ, "XDG_CACHE_HOME": str(self.runs)})

    def experiment(self, case: Case, path: Path) -> None:
        path.write_text(self.run(case, SECONDS["experiment"], case.change))

    def trace(self, case: Case, counters: str, path: Path) -> None:
        shutil.rmtree(path, ignore_errors=True)
        self.run(case, SECONDS[counters], LD_PRELOAD=str(self.build / "libucprof.so"),
                 UCPROF_COUNTERS=counters, UCPROF_OUTPUT=str(path), UCPROF_QUIET="1")

    def steps(self) -> Iterator[Step]:
        yield self.runs / "roofs.0", self.measure_roofs
        for case in self.cases():
            yield self.runs / f"{case.name}.experiment", partial(self.experiment, case)
        confirmed = self.confirmed_cases()
        for turn in range(ROUNDS["time"]):
            for case in confirmed:
                yield self.runs / f"{case.name}.time{turn}", partial(self.trace, case, "none")
            yield self.runs / f"roofs.{turn + 1}", self.measure_roofs
            for case in confirmed if turn < ROUNDS["counts"] else []:
                yield self.runs / f"{case.name}.counts{turn}", partial(self.trace, case, "software")

    def measure(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        for path, step in self.steps():
            if path.exists():
                continue
            if time.monotonic() > deadline:
                return False
            step(self.runs / "unfinished")
            (self.runs / "unfinished").rename(path)
        return True

    def region(self, case: Case, run: str) -> Any:
        report = output_of(self.build / "ucprof", "report", "--machine", self.runs / "roofs.0",
                           "--format", "json", self.runs / f"{case.name}.{run}")
        return next(one for one in json.loads(report)["regions"] if one["name"] == "measured")

    def fastest(self, case: Case, kind: str) -> Any:
        return min((self.region(case, f"{kind}{turn}") for turn in range(ROUNDS[kind])),
                   key=lambda region: float(region["seconds"] / region["calls"]))

    def row(self, case: Case) -> dict[str, object]:
        counted, timed = self.fastest(case, "counts"), self.fastest(case, "time")
        per_call = {
            "flops": counted["flops"],
            **{f"{precision}_{width}": counted["flops_by"][precision][width]
               for precision in ("dp", "sp") for width in ("scalar", "128", "256", "512")},
            "instructions": counted["instructions"],
            **{f"{level}_bytes": count for level, count in counted["bytes"].items()},
        }
        figures = {"speedup": self.speedup(case), **times_of(timed, ""),
                   **{key: count / counted["calls"] for key, count in per_call.items()},
                   **times_of(counted, "counted_")}
        return {"kernel": case.kernel, "build": case.build, "size": case.size, "label": case.label,
                "threads": case.threads, **{key: f"{value:.4g}" for key, value in figures.items()},
                "counted_source": counted["source"]["seconds"]}

    def write(self) -> None:
        rows = [self.row(case) for case in self.confirmed_cases()]
        with open(HERE / "kernels.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
        profiles = [json.loads(path.read_text()) for path in sorted(self.runs.glob("roofs.*"))]
        (HERE / "machine.json").write_text(json.dumps(best_of(profiles), indent=1) + "\n")
        print(f"The experiments confirm {len(rows)} of {len(self.cases())} cases.")


def times_of(region: Any, prefix: str) -> dict[str, float]:
    busy = [thread["busy_seconds"] for thread in region["per_thread"]]
    times = {"seconds": region["seconds"], "busiest": max(busy), "mean_busy": sum(busy) / len(busy)}
    return {prefix + key: seconds / region["calls"] for key, seconds in times.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=float, default=float("inf"),
                        help=f"stop measuring after so long, with status {UNFINISHED}")
    arguments = parser.parse_args()
    collection = Collection(arguments.build)
    if not collection.measure(arguments.seconds):
        return UNFINISHED
    collection.write()
    return 0


if __name__ == "__main__":
    sys.exit(main())
