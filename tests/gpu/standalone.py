"""The fixtures for scripts/gpu_check.py, which leaves out the conftest files and what they import."""

import pytest

from tests.gpu.fixtures import backend, emulated, gpu

__all__ = ["backend", "emulated", "gpu"]


@pytest.fixture
def shared_data():
    pytest.skip("the check of a card reads no data files")
