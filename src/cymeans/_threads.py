"""How many threads a call may use. Limits can change at any time, so none is cached."""

from __future__ import annotations

import math
import os

from cymeans._kernels import runtime

_MEMBERSHIP = "/proc/self/cgroup"
_CGROUP_ROOT = "/sys/fs/cgroup"

# OpenMP ends the process when it cannot start a thread, so a mistyped n_threads must not reach it.
_MOST_THREADS_PER_CPU = 4


def thread_limit(requested: int | None = None) -> int:
    """`requested` if given; otherwise the least of OpenMP's limit, the affinity and the quota."""
    if not runtime.OPENMP:
        return 1
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if requested is not None:
        return min(requested, _MOST_THREADS_PER_CPU * cpus)
    limit = min(runtime.openmp_threads(), cpus)
    return limit if limit == 1 else math.ceil(min(limit, _cpu_quota()))


def _cpu_quota() -> float:
    """The CPUs' worth of time that this process's control group, and those above it, allow."""
    quota = math.inf
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, files = _CGROUP_ROOT, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, files = f"{_CGROUP_ROOT}/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        parts = group.rstrip("/").split("/")
        for depth in range(len(parts)):
            folder = root + "/".join(parts[: depth + 1])
            words = " ".join(_read(f"{folder}/{name}") for name in files).split()
            if len(words) == 2 and words[0].isdigit():  # "max" and "-1" mean no limit
                quota = min(quota, int(words[0]) / int(words[1]))
    return quota


def _read(path: str) -> str:
    # The os module takes half the time of open(), which a fit of 300 microseconds notices.
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.fsdecode(os.read(descriptor, 65536))
        finally:
            os.close(descriptor)
    except OSError:
        return ""
