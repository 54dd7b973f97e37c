"""Sample-complexity studies: m(ε, δ) with its interval."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.runs.folder import RunFolder
    from pipeline.settings.study import Study


def reanalyse(study: "Study", folder: "RunFolder") -> dict[str, Any]:
    """Rewrites the tables for the study's ε, δ and confidence, from the trials kept in the folder.

    Returns the keys of `summary.json` that change. It reads no data file and trains nothing.
    """
    from pipeline.complexity import analysis

    return analysis.reanalyse(study, folder)
