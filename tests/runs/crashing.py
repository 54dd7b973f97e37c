"""`python -m tests.runs.crashing FOLDER ARGUMENTS` runs `paclab ARGUMENTS` into FOLDER/0, FOLDER/1...

Run N gets SIGKILL in the middle of its Nth write. The last is the one that has fewer writes than that.
They are forks of a process that has done the run once, which spares each its start-up.
"""

import itertools
import os
import signal
import sys

from pipeline import cli
from pipeline.execution.journal import Journal


def die_in_write(number):
    writes, replace, append = itertools.count(), os.replace, Journal.append

    def die(path, length):
        os.truncate(path, length)
        os.kill(os.getpid(), signal.SIGKILL)

    def replacing(source, target):
        if next(writes) == number:
            die(source, os.path.getsize(source) // 2)
        replace(source, target)

    def appending(journal, *record):
        append(journal, *record)
        if next(writes) == number:
            die(journal._writer.name, journal._end - 50)

    os.replace, Journal.append = replacing, appending


if __name__ == "__main__":
    folder, *arguments = sys.argv[1:]
    assert cli.run([*arguments, f"out={folder}/whole"]) == 0
    for number in itertools.count():
        if (child := os.fork()) == 0:
            die_in_write(number)
            os._exit(cli.run([*arguments, f"out={folder}/{number}"]))
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)
