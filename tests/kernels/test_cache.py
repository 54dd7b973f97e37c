"""Kernels from the cache against those just compiled."""

import os
import subprocess
import sys
from pathlib import Path

PROGRAM = """
from kernels.learners.gradient import BatchGd
from tests.kernels.fit.problems import problem, trained

learners = [BatchGd(lr=0.02 + 0.001 * k, l2=0.01, tol=0, epochs=20) for k in range(40)]
print(trained(learners, problem(150, 9)).weights.tobytes().hex())
"""


def test_a_first_run_and_a_later_one_give_equal_bits(tmp_path):
    where = {"cwd": Path(__file__).parents[2], "env": os.environ | {"PACLAB_CACHE_DIR": str(tmp_path)}}
    first = subprocess.check_output([sys.executable, "-c", PROGRAM], **where)
    assert any(tmp_path.rglob("batched.batched_passes*.nbc"))
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], **where) == first
