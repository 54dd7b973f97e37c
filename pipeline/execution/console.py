"""Lines for the person who runs the command."""

import contextlib
import sys
from typing import TextIO

from pipeline.review.text import printable


def say(text: str, stream: TextIO | None = None) -> None:
    """Prints users' text as text. A closed terminal or pipe must not end a run."""
    with contextlib.suppress(OSError):
        print("\n".join(map(printable, text.split("\n"))), file=stream, flush=True)


def warn(text: str) -> None:
    say(text, sys.stderr)
