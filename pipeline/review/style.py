"""The look of every figure. Margins are fixed and minor ticks are off, as layout is most of the cost."""

import contextlib
import math
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.lines import Line2D
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from pipeline.review.text import shortened, shown

INK, GREY, FAINT = "#1c2430", "#6b7482", "#e6e9ee"
DASHES = ("-", (0, (4, 1.6)), (0, (1, 1.4)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)), (0, (3, 1, 1, 1, 1, 1)))
MARKERS = "osD^vPX"
# Okabe and Ito's colours, and Paul Tol's: both sets stay apart under colour blindness.
_COLOURS = {
    "perceptron": "#0072b2",
    "winnow": "#d55e00",
    "sgd": "#009e73",
    "minibatch_gd": "#cc79a7",
    "batch_gd": "#56b4e9",
    "hebb": "#e69f00",
    "least_squares": "#332288",
}
_SPARE_COLOURS = ("#882255", "#999933", "#117733", "#661100", "#555555")
_LEGEND_ROW = 0.2  # inches
_DPI = 200
_NO_DATE = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
_POWER = re.compile(r"\^(-?\d+\.\d+)$")
_STYLE = {
    "font.family": "sans-serif",  # each family here is looked up again for every text
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8.5,
    "text.color": INK,
    "text.parse_math": False,  # a column called $x$ is a name, not a formula
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": FAINT,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "paclab",
}


def colour_of(learner: str) -> str:
    """A learner's colour, the same in every figure of every run."""
    return _COLOURS.get(learner) or _SPARE_COLOURS[zlib.crc32(learner.encode()) % len(_SPARE_COLOURS)]


@contextlib.contextmanager
def paper_style() -> Iterator[None]:
    """Draw and save inside this. The caller's own matplotlib settings neither apply nor change."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def panels(
    count: int = 1,
    columns: int = 3,
    *,
    size: tuple[float, float] | None = None,
    left: float = 0.75,
    right: float = 0.2,
    bottom: float = 0.52,
    legend: Sequence[tuple[str, dict[str, Any]]] = (),
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels. `size` is one panel's and the margins are around each, in inches.

    `legend` holds a label and a line's style for each entry, and goes above the panels. A label's closing
    power, as in d^0.73, is raised.
    """
    columns = math.ceil(count / math.ceil(count / columns))  # rows of even length
    rows = math.ceil(count / columns)
    width, height = size or {1: (4.8, 2.9), 2: (3.4, 2.5), 3: (2.3, 1.9)}.get(columns, (1.75, 1.6))
    step_x, step_y = left + width + right, bottom + height + 0.3
    labels = [shortened(label, 72) for label, _ in legend]
    entry_width = 0.5 + 0.057 * max(map(len, labels), default=0)
    across = max(1, min(len(labels), int((columns * step_x - 0.1) / entry_width)))
    legend_height = _LEGEND_ROW * math.ceil(len(labels) / across)
    whole_x, whole_y = columns * step_x, rows * step_y + legend_height
    figure = Figure(figsize=(whole_x, whole_y), dpi=_DPI)
    FigureCanvasAgg(figure)
    axes = []
    for index in range(count):
        x, y = index % columns * step_x + left, (rows - 1 - index // columns) * step_y + bottom
        ax = figure.add_axes((x / whole_x, y / whole_y, width / whole_x, height / whole_y))
        ax.xaxis.set_label_coords(0.5, -0.3 / height)
        ax.yaxis.set_label_coords(-(left - 0.19) / width, 0.5)
        scale(ax.xaxis)
        scale(ax.yaxis)
        axes.append(ax)
    if labels:
        handles = [Line2D([], [], **style) for _, style in legend]
        key = figure.legend(
            handles, labels, loc="upper center", ncols=across, columnspacing=1.4, handlelength=2.4
        )
        for text in key.get_texts():
            if (
                "$" not in text.get_text()
                and (raised := _POWER.sub(r"$^{\1}$", text.get_text())) != text.get_text()
            ):
                text.set(text=raised, parse_math=True)
    return figure, axes


def inches(axis: Axis) -> float:
    """An axis's length on paper."""
    box, figure = axis.axes.get_position(), axis.axes.figure
    is_across = axis is axis.axes.xaxis
    return (box.width * figure.bbox.width if is_across else box.height * figure.bbox.height) / figure.dpi


def round_ticks(low: float, high: float, most: int) -> np.ndarray:
    """At most `most` round numbers, evenly spread on a log scale from `low` to `high`."""
    if high < 5 * low:
        ticks = np.asarray(MaxNLocator(most - 1, steps=[1, 2, 5, 10]).tick_values(low, high))
        return ticks[(ticks >= low) & (ticks <= high)]
    powers = np.arange(math.floor(math.log10(low)), min(math.ceil(math.log10(high)), 307) + 1)
    for leads in ((1, 2, 5), (1, 3), (1,)):
        ticks = np.outer(10.0**powers, leads).ravel()
        ticks = ticks[(ticks >= low * 0.999) & (ticks <= high * 1.001)]
        if len(ticks) <= most:
            break
    return ticks[:: math.ceil(len(ticks) / most) or 1]


class _RoundPowers(Locator):
    def __call__(self) -> Any:
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        room = inches(self.axis) / (0.5 if self.axis is self.axis.axes.xaxis else 0.3)
        return round_ticks(low, high, int(np.clip(room, 3, 8)))


def tick_text(value: float, digits: int = 4) -> str:
    """A short label: 0.01, 2,000, 1e-5 or 3e6."""
    if value and not 1e-3 <= abs(value) < 1e6:
        lead, power = f"{value:.{digits - 1}e}".split("e")
        return f"{lead.rstrip('0').rstrip('.')}e{int(power)}"
    return shown(value, digits + 2).replace("-", "−")


class _Distinct(Formatter):
    """Labels with as many digits as it takes to tell the ticks apart."""

    def __call__(self, value: float, position: int | None = None) -> str:
        return tick_text(value)

    def format_ticks(self, values: Any) -> list[str]:
        for digits in range(4, 14):
            if len(set(labels := [tick_text(value, digits) for value in values])) == len(values):
                break
        return labels


def scale(axis: Axis, log: bool = False, whole: bool = False) -> None:
    """Give an axis a few plainly written ticks, on a log scale or at whole numbers if asked."""
    if log:
        (axis.axes.set_xscale if axis is axis.axes.xaxis else axis.axes.set_yscale)("log")
    axis.set_major_locator(_RoundPowers() if log else MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(_Distinct())


def spans_decades(values: Any, ratio: float = 30) -> bool:
    """Whether the finite values are positive and far enough apart for a log scale."""
    finite = np.asarray(values, float)
    finite = finite[np.isfinite(finite)]
    return bool(finite.size and finite.min() > 0 and finite.max() >= ratio * finite.min())


def write(figure: Figure, files: Sequence[Path]) -> None:
    """As SVG, PNG or PDF by the suffix, with no date in them, so that equal runs give equal files."""
    for ax in figure.axes:
        for tick in (*ax.xaxis.get_major_ticks(), *ax.yaxis.get_major_ticks()):
            tick.label1.set_in_layout(False)  # the axis labels have fixed places, so need no measuring
    with ThreadPoolExecutor(1) as compressor:  # which works while the other formats are drawn
        compressing = [
            compressor.submit(imsave, file, _pixels(figure), dpi=_DPI, pil_kwargs={"compress_level": 2})
            for file in files
            if file.suffix == ".png"
        ]
        for file in files:
            if file.suffix in _NO_DATE:
                figure.savefig(file, metadata=_NO_DATE[file.suffix])
        for png in compressing:
            png.result()


def _pixels(figure: Figure) -> memoryview:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return canvas.buffer_rgba()


def save(figure: Figure, stem: Path) -> None:
    """Write `stem`.svg and `stem`.png."""
    write(figure, [stem.with_name(f"{stem.name}.{kind}") for kind in ("svg", "png")])
