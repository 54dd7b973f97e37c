"""The emulator must refuse what a card or CuPy would get wrong, or passing on it would prove nothing."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest

from kernels.backends import cuda
from kernels.backends.cuda_probe import add_up_rows
from kernels.portable import kernel, member, team, team_kernel, team_sum, team_sync, teams, thread, threads

cupy = pytest.importorskip("cupy")
nvrtc = importlib.import_module("tests.gpu.nvrtc")
KernelFault = importlib.import_module("tests.gpu.emulator.kernels").KernelFault

SYNC = True


@team_kernel
def read_a_neighbour(count, table, out):
    for i in range(team(), count, teams()):
        table[i, member()] = member()
        if SYNC:
            team_sync()
        out[i, member()] = table[i, 31 - member()]


def test_a_missing_barrier_is_a_race(emulated):
    table, out = emulated.xp.zeros((5, 32)), emulated.xp.zeros((5, 32))
    with pytest.raises(KernelFault, match=r"race.* out$"):
        emulated.bind(read_a_neighbour, SYNC=False)(5, table, out)
    emulated.bind(read_a_neighbour)(5, emulated.xp.zeros((5, 32)), out)
    assert np.array_equal(emulated.to_host(out), np.tile(np.arange(32)[::-1], (5, 1)))


@team_kernel
def sum_in_part_of_a_team(count, out):
    if member() < count:
        out[member()] = team_sum(1.0)


def test_a_shuffle_that_some_members_skip_is_a_fault(emulated):
    with pytest.raises(KernelFault, match="diverged"):
        emulated.bind(sum_in_part_of_a_team)(31, emulated.xp.zeros(32))


@kernel
def square_from(count, start, values, out):
    for i in range(thread(), count, threads()):
        out[i] = values[start + i] * values[start + i]


@pytest.mark.parametrize("start", [-1, 1])
def test_an_index_outside_an_array_is_a_fault(emulated, start):
    with pytest.raises(KernelFault, match="outside axis 0"):
        emulated.bind(square_from)(3, start, emulated.xp.ones(3, np.uint32), emulated.xp.ones(3, np.int64))


@pytest.mark.parametrize(("value", "kind"), [(np.uint32(1 << 16), np.int64), (np.float32(1e-20), np.float32)])
def test_narrow_products_wrap_and_subnormals_vanish(gpu, value, kind):
    out = gpu.xp.ones(1, kind)
    gpu.bind(square_from)(1, 0, gpu.xp.asarray([value]), out)
    assert gpu.to_host(out) == 0


REFUSED = {
    "a host operand": lambda xp, array: array + np.ones(3),
    "a host operand first": lambda xp, array: np.ones(3) * array,
    "a host argument": lambda xp, array: xp.concatenate([array, np.ones(3)]),
    "a host value": lambda xp, array: array.__setitem__(slice(None), np.ones(3)),
    "a copy to the host": lambda xp, array: np.asarray(array),
    "a device index on the host": lambda xp, array: np.ones(3)[array.astype(int)],
    "a ufunc's mask": lambda xp, array: xp.add(array, 1, out=array, where=array > 0),
    "a reduction's initial value": lambda xp, array: xp.max(array, initial=0),
    "a method's mask": lambda xp, array: array.sum(where=array > 0),
    "a missing function": lambda xp, array: xp.errstate(all="ignore"),
    "a missing ufunc method": lambda xp, array: xp.maximum.accumulate(array),
}


@pytest.mark.parametrize("use", REFUSED.values(), ids=REFUSED)
def test_what_cupy_refuses_is_refused(gpu, use):
    array = gpu.xp.ones(3)
    with pytest.raises((TypeError, AttributeError, NotImplementedError, ValueError, IndexError)):
        use(gpu.xp, array)


def test_a_kernel_refuses_host_arrays(gpu):
    with pytest.raises(TypeError, match="device arrays"):
        gpu.bind(add_up_rows)(1, np.ones((1, 1), np.float32), gpu.xp.ones(1, np.float32))


def test_reading_one_number_counts_as_a_copy_to_the_host(emulated):
    values = emulated.xp.arange(4)
    total = values.sum() + values[1]
    assert emulated.xp.card.copies_to_host == 0
    assert int(total) == 7 and (values > 2).any()
    assert emulated.xp.card.copies_to_host == 2


def _probe_source():
    single = np.dtype(np.float32)
    function = cuda.Cuda(0, cupy).bind(add_up_rows).function
    return cuda.transpile(
        function, (np.dtype(np.int64), (single, 2, True), (single, 1, True)), has_teams=True
    )


def test_nvrtc_rejects_bad_source():
    with pytest.raises(AssertionError, match="undefined"):
        nvrtc.compile_for(_probe_source().replace("__shfl_xor_sync", "__shuffle"), "sm_90")


def test_cupy_compiles_our_source_with_the_options_that_these_tests_use(monkeypatch):
    """CuPy's own path, as far as the first call that needs a driver."""
    compiler, seen = cupy.cuda.compiler, []
    compile_program = compiler._NVRTCProgram.compile

    def record(program, options, *rest):
        seen.extend(options)
        raise EOFError(compile_program(program, options, *rest)[0])

    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "1")
    monkeypatch.setattr(compiler, "_get_arch", lambda: "90")
    monkeypatch.setattr(compiler, "_get_arch_for_options_for_nvrtc", lambda _: ("-arch=sm_90", "cubin"))
    monkeypatch.setattr(compiler, "_preprocess", lambda *_: "")
    monkeypatch.setattr(compiler, "_empty_file_preprocess_cache", {})
    monkeypatch.setattr(compiler._NVRTCProgram, "compile", record)
    with pytest.raises(EOFError) as stopped:
        cupy._core.core.compile_with_cache(_probe_source(), cuda.OPTIONS, prepend_cupy_headers=False)
    assert stopped.value.args[0].startswith(b"\x7fELF") and b"add_up_rows" in stopped.value.args[0]
    flags = {option for option in seen if not option.startswith(("-I", "-D"))}
    assert flags == {*cuda.OPTIONS, *nvrtc.ADDED_BY_CUPY, "-arch=sm_90"}


def test_cupy_lays_out_an_array_argument_as_the_prelude_does():
    header = (Path(cupy.__file__).parent / "_core/include/cupy/carray.cuh").read_text()
    fields = re.search(r"class CArray \{.*?private:(.*?)(template|public)", header, re.DOTALL)[1]
    assert (
        " ".join(fields.split())
        == "T* data_; ptrdiff_t size_; ptrdiff_t shape_[ndim]; ptrdiff_t strides_[ndim];"
    )
