"""The `report` group."""

from dataclasses import dataclass

from kernels.options import Options, option


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    """The page and its figures."""

    enabled: bool = option(True, "Write `report.html` and `plots/`. `paclab report` can add them later.")
    pdf: bool = option(False, "Save the figures as PDF too, beside SVG and PNG.")
    problems: int | None = option(
        None,
        "How many problems get figures of their own. Automatic: 3 in a sweep, 9 in `pac`.",
        low=1,
        high=100,
    )
