"""`device=auto`, `device=cuda` and `paclab doctor`, with each part of CUDA missing in turn."""

import os
import subprocess
import sys

import pytest

from kernels.backends import cuda
from kernels.errors import InputError
from pipeline.execution.devices import choose
from tests.gpu.fixtures import emulation

LARGE = 1e6  # core-seconds


@pytest.fixture
def library():
    with emulation(cards=2) as library:
        yield library


def _raising(error):
    def fail(*_, **__):
        raise error

    return fail


def _without(part, library, monkeypatch):
    runtime = library.cuda.runtime
    if part == "CuPy is not installed":
        monkeypatch.setitem(sys.modules, "cupy", None)
        cuda.library = lambda: __import__("cupy")  # `emulation` restores it
    elif part == "no NVIDIA driver":
        runtime.driverGetVersion = lambda: 0
    elif part == "update the driver":
        runtime.getDeviceCount = _raising(runtime.CUDARuntimeError(35))
    elif part == "no CUDA device":
        runtime.getDeviceCount = _raising(runtime.CUDARuntimeError(100))
    elif part == "NVRTC":
        monkeypatch.setattr(library.cuda.nvrtc, "getVersion", _raising(OSError("libnvrtc.so\nnot found")))
    elif part == "a test kernel failed on cuda:1":
        library.cards[1].capacity = 0
    else:
        library._core.core.compile_with_cache = lambda *_, **__: Idle()


class Idle:
    def get_function(self, name):
        return lambda *launch: None


@pytest.mark.parametrize(
    ("part", "remedy"),
    [
        ("CuPy is not installed", 'pip install "cupy-cuda13x[ctk]<15"'),
        ("no NVIDIA driver", "nvidia.com/drivers"),
        ("update the driver", 'pip install "cupy-cuda12x[ctk]<15"'),
        ("no CUDA device", "CUDA_VISIBLE_DEVICES"),
        ("NVRTC", 'pip install "cupy-cuda13x[ctk]<15"'),
        ("a test kernel failed on cuda:1", "nvidia-smi"),
        ("wrong answer on cuda:0", "nvidia-smi"),
    ],
)
def test_cuda_names_what_is_missing_and_auto_takes_the_cpu(library, monkeypatch, part, remedy):
    _without(part, library, monkeypatch)
    with pytest.raises(InputError, match=part) as refusal:
        choose("cuda", LARGE, 2)
    assert remedy in str(refusal.value)
    devices, reason = choose("auto", LARGE, 2)
    assert devices == ["cpu"] and part in reason and "\n" not in reason


def test_a_large_job_gets_every_card_after_a_kernel_has_run_on_each(library):
    devices, reason = choose("auto", LARGE, 2)
    assert devices == ["cuda:0", "cuda:1"]
    assert "cuda:1 (emulated, sm_90" in reason
    assert [card.launches["add_up_rows"] for card in library.cards] == [1, 1]


@pytest.mark.parametrize(
    ("job", "why"), [((1, 2), "too small"), ((500, 64), "too small"), ((LARGE, 2, 3), "this job has 3")]
)
def test_a_job_that_cannot_gain_stays_on_the_cpu_without_loading_cupy(monkeypatch, job, why):
    monkeypatch.setattr(cuda, "library", _raising(AssertionError("CuPy was loaded")))
    devices, reason = choose("auto", *job)
    assert devices == ["cpu"] and why in reason


def test_cuda_takes_even_a_tiny_job(library):
    assert choose("cuda", 0.001, 64, 1)[0] == ["cuda:0", "cuda:1"]


def test_cupy_loads_where_the_home_folder_cannot_be_written(tmp_path):
    pytest.importorskip("cupy")
    (tmp_path / "home").touch()
    environment = os.environ | {"HOME": str(tmp_path / "home"), "PACLAB_CACHE_DIR": str(tmp_path)}
    environment.pop("CUPY_CACHE_DIR", None)
    load = "from kernels.backends.cuda import library; library().cublas.gemm"
    subprocess.run([sys.executable, "-c", load], env=environment, check=True)
    assert (tmp_path / "cupy").is_dir()


def _doctor(capsys, *overrides):
    from pipeline.cli import run

    return run(["doctor", "tracking=none", *overrides]), capsys.readouterr().out


def test_doctor_reports_each_card(library, capsys):
    library.cards[1].capacity = 0
    code, report = _doctor(capsys)
    assert code == 0
    assert "ok     cuda:0    cuda (emulated, sm_90, 16 GiB), 16.0 GiB free" in report
    assert "a test kernel failed on cuda:1" in report


def test_doctor_fails_only_for_a_gpu_that_was_asked_for(library, capsys, monkeypatch):
    _without("no NVIDIA driver", library, monkeypatch)
    assert _doctor(capsys)[0] == 0
    code, report = _doctor(capsys, "device=cuda")
    assert code == 2 and "FAILED gpu" in report and "no NVIDIA driver" in report
