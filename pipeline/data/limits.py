"""The sizes past which data is refused, before it is allocated."""

import os

from kernels.errors import InputError

MAX_FEATURES = 100_000_000
MAX_CLASSES = 1_000
SAMPLE_IT = "use a sample of its rows"


def check_memory(size: float, what: str, remedy: str) -> None:
    """Refuse `size` bytes beyond a third of the machine's memory: training needs two more copies."""
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 3
    if size > limit:
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, and the limit is a third of this machine's memory "
            f"({limit / 1e9:,.1f} GB): {remedy}."
        )
