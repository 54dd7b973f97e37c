"""The `report` group."""

from dataclasses import dataclass

from kernels.options import Options, option


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    """The page and its figures."""

    enabled: bool = option(True, "Write `report.html` and `plots/`. `paclab report` can add them later.")
