"""report.html: one page that needs nothing beside it, and its figures as files."""

import base64
import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jinja2

from pipeline.passwords import redacted
from pipeline.review import facts, tables
from pipeline.review.figures import complexity, landscape, sample_size, theory, winners
from pipeline.review.figures.parts import Plot, evenly
from pipeline.review.options import ReportOptions
from pipeline.review.record import Record, best_rows, problem_name, title_of
from pipeline.review.style import colour_of, paper_style, write
from pipeline.review.text import is_number, printable, shortened
from pipeline.runs.folder import RunFolder

MOST_ROWS = 500  # of a table; results.csv has them all
MOST_AXIS_COLUMNS = 6  # with more, a setting is one column of words
MOST_INLINE_BYTES = 3_000_000  # of figures, which keeps the page under 5 MB


def _sweep_plots(record: Record, most: int) -> Iterator[tuple[str, Plot]]:
    yield from (("lead", plot) for plot in landscape.across_problems(record))
    for problem in evenly(record.problems, most):
        rows = record.ranked[record.ranked["problem"] == problem["index"]]
        rows, winner = rows[rows["status"] != "failed"], problem["winner"] or {}
        if rows.empty:
            continue
        for plots in (
            landscape.effects(record, rows),
            landscape.heat_maps(record, rows),
            winners.training_curves(record, rows),
            winners.confusion(winner),
            winners.residuals(winner),
            winners.largest_weights(winner, problem["data"].get("class_names") or []),
        ):
            for plot in plots:
                if len(record.problems) == 1:
                    yield ("lead" if plot.name == "effects" else "In detail"), plot
                else:
                    yield (
                        problem_name(problem),
                        dataclasses.replace(plot, name=f"{plot.name}_{problem['index']}"),
                    )


def _pac_plots(record: Record, most: int) -> Iterator[tuple[str, Plot]]:
    overviews = [*complexity.m_against_axes(record), *complexity.m_by_setting(record)]
    yield from (("lead", plot) for plot in overviews)
    for plots in (sample_size.error_curves(record, most), sample_size.failure_curves(record, most)):
        yield from (("In detail" if overviews else "lead", plot) for plot in plots)
    yield from (("bounds", plot) for plot in complexity.bounds_against_axis(record))


def _plots(record: Record, options: ReportOptions) -> Iterator[tuple[str, Plot]]:
    """Every figure, with the part of the page that it belongs in."""
    yield from (("lead", plot) for plot in theory.comparisons(record))
    if record.is_sweep:
        yield from _sweep_plots(record, options.problems or 3)
    else:
        yield from _pac_plots(record, options.problems or 9)


def _saved(plots: Iterable[tuple[str, Plot]], folder: RunFolder, formats: list[str]) -> dict[str, list]:
    """Write the figures in place of any earlier ones, and return them by section as the page needs them."""
    sections: dict[str, list[dict[str, Any]]] = {}
    written, room = set(), MOST_INLINE_BYTES
    for section, plot in plots:
        names = [f"{plot.name}.{kind}" for kind in formats]
        with contextlib.ExitStack() as stack:
            write(plot.figure, [stack.enter_context(folder.writing(f"plots/{name}")) for name in names])
        written.update(names)
        source = base64.b64encode((folder.path / "plots" / f"{plot.name}.svg").read_bytes()).decode()
        room -= len(source)
        width = round(plot.figure.get_figwidth() * 112)
        sections.setdefault(section, []).append(
            {**vars(plot), "figure": None, "width": width, "source": source if room > 0 else None}
        )
    for file in folder.path.glob("plots/*"):
        if file.name not in written and file.stem in {Path(name).stem for name in written}:
            file.unlink()  # a format that is no longer asked for would show old numbers
    return sections


def write_report(folder: RunFolder, options: ReportOptions | None = None) -> Path:
    """Write `report.html` and `plots/` from the folder's tables, and return the page's path."""
    options, record = options or ReportOptions(), Record(folder)
    with paper_style():
        sections = _saved(_plots(record, options), folder, ["svg", "png"] + ["pdf"] * options.pdf)
    best = best_rows(record.ranked, MOST_ROWS)
    bounds, assumptions = tables.bounds(record, best["setting"].head(MOST_ROWS // 4))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(colour=colour_of, printable=printable, redacted=redacted, shortened=shortened)
    templates.tests["finite"] = is_number
    page = templates.get_template("report.html").render(
        record=record,
        summary=record.summary,
        title=title_of(record.summary),
        tiles=facts.tiles(record),
        held_out_scores=facts.held_out_scores(record),
        tried=facts.tried(record),
        data=facts.data(record),
        provenance=facts.provenance(record),
        lead=sections.pop("lead", []),
        bounds_figures=sections.pop("bounds", []),
        sections=sections,
        leaderboard=tables.leaderboard(record, best, by_axis=len(record.axes) <= MOST_AXIS_COLUMNS),
        bounds=bounds,
        assumptions=assumptions,
    )
    with folder.writing("report.html") as path:
        path.write_text(page, encoding="utf-8", errors="replace")
    return folder.path / "report.html"
