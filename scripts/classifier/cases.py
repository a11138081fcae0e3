"""The cases of the data set: what each is built to be limited by, and the experiment on it."""
from dataclasses import dataclass
from typing import Iterator

KIB = 1 << 10
MIB = 1 << 20
LONG_CALL = 1 << 18  # units of work that make forking and joining negligible

# The threads of each build. Limits that only a team has always get two.
BUILDS = {"gcc-scalar": 2, "gcc-native": 2, "clang-native": 1}
TEAM_LIMITS = ("imbalance", "overhead")
SHORT_CALL_KERNELS = ("update", "daxpy", "triad", "dot", "leapfrog", "wave_1d", "serial_sum")

# For each limit: the change that would lift it, and the range of speed-ups that confirms it.
EXPERIMENTS = {
    "compute": ("shrink", 0.8, 1.15),
    "dependency": ("interleave", 1.6, float("inf")),
    "cache-bandwidth": ("shrink", 1.3, float("inf")),
    "dram-bandwidth": ("shrink", 1.6, float("inf")),
    "memory-latency": ("order", 1.6, float("inf")),
    "imbalance": ("balance", 1.25, float("inf")),
    "overhead": ("batch", 2.0, float("inf")),
}


@dataclass(frozen=True)
class Case:
    kernel: str
    build: str
    size: str
    label: str
    thread_bytes: int
    batch: int = LONG_CALL
    wait_policy: str = "active"

    @property
    def name(self) -> str:
        return f"{self.kernel}.{self.build}.{self.size}"

    @property
    def threads(self) -> int:
        return 2 if self.label in TEAM_LIMITS else BUILDS[self.build]

    @property
    def change(self) -> str:
        return EXPERIMENTS[self.label][0]

    def is_confirmed_by(self, speedup: float) -> bool:
        _, least, most = EXPERIMENTS[self.label]
        return least <= speedup <= most


def cache_sizes(caches: str) -> list[int]:
    """Reads a profile's "32K:8,512K:8,32M:16"."""
    sizes = (level.split(":")[0] for level in caches.split(","))
    return [int(size[:-1]) * {"K": KIB, "M": MIB}[size[-1]] for size in sizes]


def cases_of(kernel: str, family: str, build: str, caches: list[int]) -> Iterator[Case]:
    sizes = {"l1": caches[0] * 3 // 4, "l2": caches[1] // 2, "llc": caches[-1] // 4,
             "dram": caches[-1] * 12 // BUILDS[build]}
    labels = {
        "streaming": {"l2": "cache-bandwidth", "llc": "cache-bandwidth", "dram": "dram-bandwidth"},
        "scattered": {"llc": "memory-latency", "dram": "memory-latency"},
        "arithmetic": {"l2": "compute", "llc": "compute"},
        "recurrence": {"l1": "dependency", "llc": "dependency"},
        "uneven": {"l1": "imbalance", "l2": "imbalance"},
    }[family]
    batch = LONG_CALL if family in ("streaming", "recurrence") else LONG_CALL // 8
    for size, label in labels.items():
        yield Case(kernel, build, size, label, sizes[size], batch)
    if kernel in SHORT_CALL_KERNELS:
        yield Case(kernel, build, "tiny", "overhead", 2 * KIB, 1)
        yield Case(kernel, build, "small", "overhead", sizes["l1"], 1, "passive")
