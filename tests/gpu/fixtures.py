"""The devices that tests run on."""

import contextlib
import functools
import shutil

import pytest

from kernels.backends import cuda, cuda_probe
from kernels.backends.cpu import CPU


@contextlib.contextmanager
def emulation(cards=1, capacity=1 << 34):
    """Puts emulated cards in CuPy's place. On leaving, NVRTC compiles every kernel that ran on them."""
    pytest.importorskip("cupy")
    from tests.gpu import nvrtc
    from tests.gpu.emulator import kernels, library

    if not shutil.which(kernels.COMPILER):
        pytest.skip(f"the emulated GPU needs {kernels.COMPILER}")
    stand_in = library.Library(cards, capacity)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cuda, "library", lambda: stand_in)
        patch.setattr(cuda, "card", functools.cache(cuda.card.__wrapped__))
        yield stand_in
    for source in set(stand_in.sources):
        nvrtc.check(source)


@functools.cache
def has_card():
    try:
        return cuda_probe.count_cards() > 0
    except cuda_probe.NoGpu:
        return False


def _device(name):
    if name == "cpu":
        yield CPU
    else:
        with emulation() if name == "emulated" else contextlib.nullcontext(), cuda.card(0).active():
            yield cuda.card(0)


GPUS = ["emulated", *(["real_gpu"] if has_card() else [])]


@pytest.fixture(params=["cpu", *GPUS])
def backend(request):
    """Each device in turn: the CPU, an emulated GPU, and the real card when there is one."""
    yield from _device(request.param)


@pytest.fixture(params=GPUS)
def gpu(request):
    """Each GPU in turn, for a test that compares it with the CPU."""
    yield from _device(request.param)


@pytest.fixture
def emulated():
    """The emulated GPU alone. `emulated.xp.card` counts launches, copies and memory."""
    yield from _device("emulated")
