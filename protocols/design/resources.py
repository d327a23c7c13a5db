"""The memory and cores that this process may use, within a container's or batch job's limits."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

GROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# By version of Linux's control groups: the limit, and the entry for what cannot be given back.
MEMORY_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def _left_in_control_groups() -> Iterator[int]:
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, own = line.split(":", 2)
        for group in (Path(own), *Path(own).parents) if controller in MEMORY_FILES else ():
            folder = GROUPS / controller / group.relative_to("/")
            limit, held = MEMORY_FILES[controller]
            with suppress(OSError, ValueError):  # not mounted here, or "max"
                most = int((folder / limit).read_text())
                used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield most - int(used.get(held, 0))


def _allotted(name: str) -> int:
    return int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0


def free_memory() -> int:
    process = psutil.Process()
    limits = [psutil.virtual_memory().available, *_left_in_control_groups()]
    cores = _allotted("CPUS_ON_NODE") or _allotted("CPUS_PER_TASK") or 1
    if megabytes := _allotted("MEM_PER_NODE") or _allotted("MEM_PER_CPU") * cores:
        limits.append(megabytes * 2**20 - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS") and (most := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(most - process.memory_info().vms)
    return max(0, int(min(limits)))


def core_count() -> int:
    import loky

    allotted = _allotted("CPUS_PER_TASK") or _allotted("CPUS_ON_NODE")
    usable = int(loky.cpu_count())  # sees affinity and control groups
    return min(usable, allotted or usable)
