"""Compiles a kernel's source to machine code with NVRTC, which needs no card."""

import hashlib
import re

from cuda.bindings import nvrtc

from kernels.backends import cuda
from kernels.backends.cpu import cache_folder

ARCHITECTURES = ("sm_80", "sm_90")
ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")


def _checked(answer):
    status, *values = answer
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, status
    return values[0] if values else None


def compile_for(source, architecture):
    """The compiler's report on registers and spills."""
    options = [*cuda.OPTIONS, *ADDED_BY_CUPY, f"-arch={architecture}", "--ptxas-options=-v"]
    program = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = b" " * _checked(nvrtc.nvrtcGetProgramLogSize(program))
        _checked(nvrtc.nvrtcGetProgramLog(program, log))
        report = log.decode().rstrip("\0")
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, report
        assert _checked(nvrtc.nvrtcGetCUBINSize(program)) > 0
        assert not re.search("missing return statement|used before its value is set", report), report
        return report
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def check(source):
    """Compiles `source` for every architecture, unless this very text has passed before."""
    identity = repr((source, ARCHITECTURES, cuda.OPTIONS, nvrtc.nvrtcVersion()))
    record = cache_folder() / "nvrtc" / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.log"
    if not record.exists():
        reports = [compile_for(source, architecture) for architecture in ARCHITECTURES]
        record.parent.mkdir(exist_ok=True)
        record.write_text("\n".join([*reports, source]))
