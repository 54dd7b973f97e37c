"""scripts/gpu_check.py, on the emulator and at tiny sizes."""

import dataclasses
import os
import subprocess
import sys

import pytest

from scripts import gpu_check
from tests.gpu.fixtures import has_card

TINY = gpu_check.Size(width=19, rows=128, epochs=2, batch_epochs=3, matrix=33)
ABSENT = (
    "hydra hypothesis matplotlib mlflow pandas pipeline platformdirs pyarrow ray sklearn threadpoolctl yaml"
)


def test_every_job_agrees_with_the_cpu_and_with_jax(emulated, capsys):
    pytest.importorskip("jax")
    assert gpu_check.timings(emulated, TINY, gpu_check.jobs(TINY))
    rows = capsys.readouterr().out.splitlines()[3:]
    assert len(rows) == 9 and all(row.endswith(("met", "missed")) for row in rows)


def test_a_wrong_answer_fails_the_check(emulated, capsys):
    job = gpu_check.sweep("sgd", 20, TINY)

    def slightly_off(backend, count):
        return job.ours(backend, count) * (1.01 if backend is emulated else 1)

    assert not gpu_check.timings(emulated, TINY, [dataclasses.replace(job, ours=slightly_off)])
    assert "WRONG: the weights differ by 1.0e-02" in capsys.readouterr().out


def _without_the_rest_of_paclab(tmp_path, *command):
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({ABSENT.split()}))"
    )
    bare = os.environ | {"PYTHONPATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    bare.setdefault("PACLAB_CACHE_DIR", str(tmp_path))
    return subprocess.run(command, env=bare, cwd=gpu_check.ROOT, capture_output=True, text=True)


def test_the_contract_tests_need_only_the_numerical_libraries(tmp_path):
    pytest.importorskip("cupy")
    done = _without_the_rest_of_paclab(tmp_path, *gpu_check.contract_tests("emulated"), "--setup-plan", "-rs")
    assert done.returncode == 0 and "SKIPPED" not in done.stdout, done.stdout[-3000:]
    assert done.stdout.count("[emulated") > 80


@pytest.mark.skipif(has_card(), reason="there is a card")
def test_without_a_card_it_says_what_is_missing(tmp_path):
    done = _without_the_rest_of_paclab(tmp_path, sys.executable, "scripts/gpu_check.py")
    assert done.returncode == 2 and done.stderr.startswith("No GPU to check"), done.stderr
