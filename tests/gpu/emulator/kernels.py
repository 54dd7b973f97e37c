"""Runs the CUDA source of a kernel on NumPy's memory, by compiling it for the host."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import threading
from pathlib import Path

import numpy as np

from kernels.backends.cpu import cache_folder

HERE = Path(__file__).parent
COMPILER = "g++"
FLAGS = ["-std=c++17", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fno-strict-aliasing", "-fwrapv", "-w"]


class KernelFault(AssertionError):
    """Something that would be undefined behaviour on a card."""


def _library(source, *flags, mode=ctypes.DEFAULT_MODE):
    text = "\n".join([source, (HERE / "device.h").read_text(), *FLAGS, *flags])
    path = cache_folder() / "emulator" / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.so"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
        command = [COMPILER, "-xc++", "-", *FLAGS, *flags, f"-I{HERE}", "-o", partial]
        done = subprocess.run(command, input=source, capture_output=True, text=True)
        assert done.returncode == 0, f"{done.stderr[:3000]}\n{source}"
        partial.rename(path)
    return ctypes.PyDLL(path, mode)  # it keeps the GIL, so launches never overlap


@functools.cache
def _launcher():
    launch = _library((HERE / "warp.cpp").read_text(), "-O2", mode=ctypes.RTLD_GLOBAL).launch
    launch.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_bool]
    launch.restype = ctypes.c_char_p
    return launch


@functools.cache
def _body(source, name, count):
    _launcher()
    positions = "".join(f", Position<{n}>()" for n in range(count))
    source += f'\nextern "C" void body(void** pointers) {{ call({name}, pointers{positions}); }}'
    return _library(source, "-Og", "-includedevice.h", "-nostdlib", "-lgcc", "-Wl,-Bsymbolic").body


def _parameter(value):
    """The bytes that CuPy hands to the driver."""
    if isinstance(value, np.ndarray):
        return np.array([value.ctypes.data, value.size, *value.shape, *value.strides], np.int64)
    assert isinstance(value, np.generic), f"{value!r} has no fixed width"
    return np.array(value)


def run(source, name, blocks, threads, values, backwards):
    """One launch. Warps, and the lanes within each, take their turns forwards or backwards."""
    parameters = [_parameter(value) for value in values]
    pointers = np.array([parameter.ctypes.data for parameter in parameters], np.uintp)
    body = ctypes.cast(_body(source, name, len(values)), ctypes.c_void_p)
    if fault := _launcher()(body, pointers.ctypes.data, blocks, threads, backwards).decode():
        lines = source.split("\n")
        quoted = [f"{n}: {lines[int(n) - 1].strip()}" for n in re.findall(r"line ([1-9]\d*)", fault)]
        raise KernelFault("\n".join([f"{name}: {fault}", *quoted]))


def run_both_ways(source, name, blocks, threads, values):
    """One launch, which must give the same bits whichever threads go first."""
    arrays = {n: value for n, value in enumerate(values) if isinstance(value, np.ndarray)}
    before = {n: array.copy() for n, array in arrays.items()}
    run(source, name, blocks, threads, values, backwards=True)
    first = {n: array.tobytes() for n, array in arrays.items()}
    for n, array in arrays.items():
        if array.flags.writeable:
            array[...] = before[n]
    run(source, name, blocks, threads, values, backwards=False)
    names = re.findall(r"(\w+)(?:,|$)", re.sub(r"<.*?>", "", re.search(rf"void {name}\((.*)\)", source)[1]))
    if racing := [names[n] for n, array in arrays.items() if array.tobytes() != first[n]]:
        raise KernelFault(f"{name}: a race: the order of the threads changes {', '.join(racing)}")
