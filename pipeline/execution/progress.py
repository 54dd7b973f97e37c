"""A stage's progress on standard error: a bar in a terminal, a line now and then in a log."""

import contextlib
import datetime
import shutil
import sys
import time
from collections.abc import Sequence
from typing import Self

from pipeline.execution.shard import Shard

BAR_WIDTH = 24
REDRAW_SECONDS = 0.2
FIRST_LINE_SECONDS, LINE_SECONDS = 2, 15


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds))).removeprefix("0:")


class Progress:
    """Counts shards, and estimates the time left from their planned costs."""

    def __init__(self, stage: str, shards: Sequence[Shard], done: int, wave: int) -> None:
        """`wave` is how many shards run at once."""
        self._stage = stage
        self._done, self._total = done, done + len(shards)
        self._cost_left = sum(shard.cost for shard in shards)
        self._started = time.monotonic()
        self._first_wave, self._second_wave = done + wave, done + 2 * wave
        self._cold = self._warm = (self._started, self._cost_left)  # before the first wave, and after
        self._live = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._due = self._started + (REDRAW_SECONDS if self._live else FIRST_LINE_SECONDS)
        self._width = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._write("\r" + " " * self._width + "\r")

    def advance(self, shard: Shard) -> None:
        self._done += 1
        self._cost_left -= shard.cost
        if self._done == self._first_wave:
            self._warm = (time.monotonic(), self._cost_left)

    def seconds_left(self, now: float) -> float | None:
        """As soon as it can, the rate leaves out the first wave, which includes start-up and compiling."""
        since, cost_then = self._warm if self._done >= self._second_wave else self._cold
        if self._cost_left >= cost_then:
            return None
        return max(self._cost_left, 0) * (now - since) / (cost_then - self._cost_left)

    def draw(self) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + (REDRAW_SECONDS if self._live else LINE_SECONDS)
        left = self.seconds_left(now)
        filled = BAR_WIDTH * self._done // self._total
        line = (
            f"{self._stage} [{'#' * filled:.<{BAR_WIDTH}}] {self._done:,}/{self._total:,} shards, "
            f"{_clock(now - self._started)} gone"
        )
        if left is not None:
            line += f", {_clock(left)} left"
        if self._live:
            line = line.ljust(self._width)[: shutil.get_terminal_size().columns - 1]
            self._width = len(line)
        self._write(f"\r{line}" if self._live else f"{line}\n")

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):  # a closed terminal must not end the run
            print(text, end="", file=sys.stderr, flush=True)
