"""One model, example by example."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.settings.study import Study


def trace(study: "Study") -> int:
    """Prints the study's one model as it learns, and draws it if it has two inputs. Returns the exit code."""
    from pipeline.trace.command import run

    return run(study)
