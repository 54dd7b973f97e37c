"""The sizes past which data is refused, before it is allocated."""

import contextlib
import functools
import os
from pathlib import Path

from kernels.errors import InputError

MAX_FEATURES = 100_000_000
MAX_CLASSES = 1_000
SAMPLE_IT = "use a sample of its rows"
_LIMIT_FILES = {  # control groups of version 2 and of version 1
    "": ("sys/fs/cgroup", "memory.max"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
}


@functools.cache
def usable_memory(root: Path = Path("/")) -> int:
    """The machine's bytes, or the tightest limit of the control groups that a container or job is in."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in _LIMIT_FILES:
                mount, name = _LIMIT_FILES[controllers]
                group = Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    with contextlib.suppress(OSError, ValueError):  # no such file, or a limit of "max"
                        limits.append(int((root / mount / folder / name).read_text()))
    return min(limits)


def check_memory(size: float, what: str, remedy: str) -> None:
    """Refuse `size` bytes beyond a third of the usable memory: training needs two more copies."""
    limit = usable_memory() / 3
    if size > limit:
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, and the limit is a third of the usable memory "
            f"({limit / 1e9:,.1f} GB): {remedy}."
        )
