import pytest

import pipeline
from tests.runs.commands import QUIET, SWEEP


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The small sweep's folder, from one thread and with no fault."""
    out = tmp_path_factory.mktemp("reference")
    return pipeline.sweep([*SWEEP, *QUIET, "executor.workers=1", f"out={out}"]).folder
