"""Turns the `device` setting into the devices of this machine that will do the work."""

from kernels.backends import cuda
from kernels.backends.base import Backend
from kernels.backends.cpu import CPU
from kernels.backends.cuda_probe import NoGpu, working_cards
from kernels.errors import InputError

# Starting CUDA and loading kernels takes seconds, and a card is fast only across many models.
MIN_CPU_SECONDS = 10
MIN_WIDTH = 256


def backend_of(device: str) -> Backend:
    """The backend for "cpu" or "cuda:N"."""
    return CPU if device == "cpu" else cuda.card(int(device.removeprefix("cuda:")))


def too_small(core_seconds: float, cores: int, width: int | None = None) -> str | None:
    """Why a GPU would not pay for a job of `width` models or trials, or None if it would."""
    if core_seconds / cores < MIN_CPU_SECONDS:
        return f"the job is too small to gain from a GPU (under {MIN_CPU_SECONDS} s)"
    if width is not None and width < MIN_WIDTH:
        return f"a GPU gains only with {MIN_WIDTH} or more models at once, and this job has {width}"
    return None


def choose(device: str, core_seconds: float, cores: int, width: int | None = None) -> tuple[list[str], str]:
    """["cpu"] or every card as "cuda:N", and a line that says why. `device=cuda` never falls back."""
    if device == "cpu":
        return ["cpu"], "Using the CPU: device=cpu."
    if device == "auto" and (reason := too_small(core_seconds, cores, width)):
        return ["cpu"], f"Using the CPU: {reason}."
    try:
        cards = working_cards()
    except NoGpu as missing:
        if device == "auto":
            return ["cpu"], f"Using the CPU: {missing}"
        raise InputError(f"device=cuda cannot run, because {missing} Or use device=cpu.") from missing
    names = [f"cuda:{card.index}" for card in cards]
    listing = ", ".join(
        card.describe().replace("cuda", name, 1) for name, card in zip(names, cards, strict=True)
    )
    return names, f"Using {listing}."
