"""Finds the cards that work, or says what is missing and how to get it."""

import numpy as np

from kernels.backends import cuda
from kernels.errors import InputError
from kernels.portable import Array, member, members, team, team_kernel, team_sum, teams

INSTALL = 'pip install "cupy-cuda13x[ctk]<15" (or "cupy-cuda12x[ctk]<15" with a driver older than 580)'
INSTALL_12 = 'pip uninstall cupy-cuda13x, then pip install "cupy-cuda12x[ctk]<15"'
NO_DEVICE = 100  # cudaErrorNoDevice


class NoGpu(InputError):
    """No card can be used. The message is one line: what is missing, then the remedy."""


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def count_cards() -> int:
    """How many cards are visible, which is at least one."""
    try:
        xp = cuda.library()
    except (ImportError, OSError) as error:
        is_absent = isinstance(error, ModuleNotFoundError) and str(error.name).partition(".")[0] == "cupy"
        state = "is not installed" if is_absent else f"does not load ({_first_line(error)})"
        raise NoGpu(f"CuPy {state}: {INSTALL}.") from error
    runtime = xp.cuda.runtime
    if runtime.driverGetVersion() == 0:
        raise NoGpu(
            "no NVIDIA driver was found: install one from nvidia.com/drivers, or start the container "
            f"with --gpus all. The rest comes with {INSTALL}."
        )
    try:
        count = runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        if error.status != NO_DEVICE:
            raise NoGpu(
                f"the NVIDIA driver, for CUDA {runtime.driverGetVersion() // 1000}, does not work with this "
                f"CuPy ({_first_line(error)}): update the driver, or {INSTALL_12}."
            ) from error
        count = 0
    if count == 0:
        raise NoGpu("no CUDA device is visible: check nvidia-smi and CUDA_VISIBLE_DEVICES.")
    try:
        xp.cuda.nvrtc.getVersion()
    except Exception as error:  # the loader's error type differs between CuPy's versions
        raise NoGpu(f"NVRTC, the kernel compiler, is missing ({_first_line(error)}): {INSTALL}.") from error
    return count


@team_kernel
def add_up_rows(count: int, table: Array, sums: Array) -> None:
    for row in range(team(), count, teams()):
        part = np.float32(0)
        for column in range(member(), table.shape[1], members()):
            part += table[row, column]
        total = team_sum(part)
        if member() == 0:
            sums[row] = total


def working_card(index: int) -> cuda.Cuda:
    """The card's backend, once a matrix product and a kernel of ours have given the right answer on it."""
    count_cards()
    table = np.arange(5 * 37, dtype=np.float32).reshape(5, 37) % 7
    try:
        backend = cuda.card(index)
        with backend.active():
            on_card, sums = backend.xp.asarray(table), backend.xp.zeros(37, np.float32)
            backend.bind(add_up_rows)(37, on_card.T @ on_card, sums)
            answer = backend.to_host(sums)
    except Exception as error:  # whatever stops the probe would stop the run
        raise NoGpu(
            f"a test kernel failed on cuda:{index} ({_first_line(error)}): check nvidia-smi, then {INSTALL}. "
            "Cards older than sm_75 need the cuda12 extra."
        ) from error
    if not np.array_equal(answer, (table.T @ table).sum(axis=1)):
        raise NoGpu(f"a test kernel gave a wrong answer on cuda:{index}: check the card with nvidia-smi.")
    return backend


def working_cards() -> list[cuda.Cuda]:
    """Every visible card, tried."""
    return [working_card(index) for index in range(count_cards())]
