"""The `paclab` command: its arguments and exit codes. Each command imports only what it needs."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from kernels.errors import InputError
from pipeline import commands
from pipeline.conf_folder import PACKAGED
from pipeline.errors import RunError
from pipeline.execution.blas import ONE_THREAD

_OVERRIDES = """\
overrides are Hydra's, key=value. Several values make an axis:
  learner=perceptron,winnow   learner.epochs=range(5,25,5)   'learner.lr=logspace(1e-3,1,7)'
`paclab keys` lists every key with its default.
"""
_GROUPS = ("experiment", "learner", "data", "concept", "search", "executor", "tracking")


def _groups_help() -> str:
    lines = [
        f"  {group}: " + ", ".join(sorted(f.stem for f in (PACKAGED / group).glob("*.yaml")))
        for group in _GROUPS
    ]
    return f"{_OVERRIDES}\ngroups:\n" + "\n".join(lines)


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    main = argparse.ArgumentParser(
        prog="paclab",
        description="Hyperparameter sweeps and sample-complexity studies for linear learners.",
        epilog="Start with:  paclab pac experiment=perceptron_vs_winnow   or   paclab sweep data.path=FILE",
    )
    main.add_argument("--version", action="store_true", help="print the version")
    subparsers = main.add_subparsers(title="commands", metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], int], name: str, help: str) -> argparse.ArgumentParser:
        parser = subparsers.add_parser(
            name, help=help, description=help, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        parser.set_defaults(run=run, kind=name)
        return parser

    for name, help in {
        "sweep": "Train every setting, rank on validation data, and score the winner on test data.",
        "pac": "Estimate the examples needed for error ε with probability 1 − δ, with an interval.",
        "trace": "Show one model example by example.",
        "doctor": "Check devices, cluster nodes and the tracking store.",
    }.items():
        parser = command(commands.run_study, name, help)
        parser.epilog = _groups_help()
        parser.add_argument("overrides", nargs="*")
        parser.add_argument("--config-dir", "-cd", action="append", default=[], help="add your own configs")
        parser.add_argument("--config-name", "-cn", default="config", help="use another primary config")
        parser.add_argument("--cfg", "-c", choices=["job"], help="print the resolved config and stop")
        parser.add_argument("--multirun", "-m", "--resolve", action="store_true", help="always on")
        if name in ("sweep", "pac"):
            parser.add_argument("--dry-run", action="store_true", help="list the settings and their cost")

    for run, name, help in (
        (commands.resume, "resume", "Finish an interrupted run, and send MLflow whatever it lacks."),
        (commands.report, "report", "Redo the analysis and the report without training."),
    ):
        parser = command(run, name, help)
        parser.add_argument("folder")
        parser.add_argument("overrides", nargs="*")

    parser = command(
        commands.predict, "predict", "Apply a sweep's winner to new rows; CSV on standard output."
    )
    parser.add_argument("folder")
    parser.add_argument("file")
    parser.add_argument("overrides", nargs="*", help="how to read the file, such as data.delimiter=tab")
    parser.add_argument("--problem", type=int, help="whose winner, when the sweep had several problems")

    parser = command(commands.ui, "ui", "Open the MLflow dashboard.")
    parser.add_argument("target", nargs="?", help="a run folder, an .db file or tracking.uri=URI")
    parser.add_argument("--port", type=int)
    parser.add_argument("--no-browser", action="store_true")

    command(commands.keys, "keys", "List every setting with its default.").add_argument(
        "prefix", nargs="?", default="", help="only those that start with this"
    )
    return main, subparsers.choices


def run(arguments: Sequence[str]) -> int:
    """The exit code: 0 done, 1 part of the work failed, 2 bad settings or data."""
    main, parsers = _parsers()
    try:
        if arguments and arguments[0] in parsers:
            parsed = parsers[arguments[0]].parse_intermixed_args(arguments[1:])
            return parsed.run(parsed)
        if main.parse_args(arguments).version:
            return commands.version()
        main.print_help()
        return 0
    except (InputError, RunError) as error:
        from pipeline.execution.console import warn

        warn(f"paclab: {error}")
        return 2 if isinstance(error, InputError) else 1


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` starts us ignoring it
    os.environ.update(ONE_THREAD)
    # Imports and compilation make objects by the hundred thousand, and little garbage.
    gc.set_threshold(1_000_000, 20, 20)
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.stdout.flush()
        os._exit(130)  # a worker thread may still be inside a kernel
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os._exit(0)
    gc.freeze()  # spares the collector a last walk over them at exit
    sys.exit(code)
