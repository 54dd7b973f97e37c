"""The result of a run, in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from pipeline.review.facts import held_out_scores
from pipeline.review.record import Record, best_rows
from pipeline.review.tables import Table, leaderboard
from pipeline.review.text import printable
from pipeline.runs.folder import RunFolder

SWEEP_ROWS, PAC_ROWS, MOST_NOTES = 10, 40, 12
_STATUS_STYLES = {"diverged": "red", "failed": "red", "not_reached": "yellow", "pruned": "dim"}


def _drawn(table: Table, is_sweep: bool) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    columns = [column for column in table.columns if not column.is_detail]
    for column in columns:
        is_numeric = column.key in table.numeric
        drawn.add_column(Text(column.heading), justify="right" if is_numeric else "left", overflow="fold")
    for row in table.rows:
        style = _STATUS_STYLES.get(row["status"], "bold" if is_sweep and row["rank"] == 1 else "")
        drawn.add_row(*(Text(table.text(column, row)) for column in columns), style=style)
    return drawn


def show(folder: RunFolder, console: Console | None = None) -> None:
    """Print the best rows, the notes, and last the answer."""
    if console is None:
        console = Console()
        if not console.is_terminal:
            console.width = 240  # a log file has no right edge
    record = Record(folder)
    count = min(max(SWEEP_ROWS, 2 * len(record.problems)), PAC_ROWS) if record.is_sweep else PAC_ROWS
    best = best_rows(record.ranked, count)
    console.print()
    console.print(_drawn(leaderboard(record, best, by_axis=False), record.is_sweep))
    if more := len(record.ranked) - len(best):
        console.print(Text(f"… and {more:,} more in results.csv", "dim"))
    summary = record.summary
    captions = [comparison["caption"] for comparison in summary.get("comparisons", ())]
    remarks = [*held_out_scores(record), *summary["notes"], *captions, *summary.get("laws", ())]
    console.print()
    for remark in remarks[:MOST_NOTES]:
        console.print(Text(printable(remark)), soft_wrap=True)
    if len(remarks) > MOST_NOTES:
        console.print(Text(f"… and {len(remarks) - MOST_NOTES:,} more remarks in summary.json", "dim"))
    console.print(Text(printable(summary["answer"]), "bold"), soft_wrap=True)
