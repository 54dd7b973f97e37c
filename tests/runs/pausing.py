"""`python -m tests.runs.pausing MARKER N ARGUMENTS` is `paclab ARGUMENTS`, except that after
journaling N shards it makes the file MARKER and waits until that is gone."""

import sys
import time
from pathlib import Path

from pipeline import cli
from pipeline.execution.journal import Journal

if __name__ == "__main__":
    marker, count, append = Path(sys.argv.pop(1)), int(sys.argv.pop(1)), Journal.append

    def pausing(journal, *record):
        append(journal, *record)
        if len(journal) == count:
            marker.touch()
            while marker.exists():
                time.sleep(0.02)

    Journal.append = pausing
    cli.main()
