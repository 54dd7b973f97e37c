"""What each command does with its parsed arguments."""

import contextlib
import sys
from argparse import Namespace

import pipeline


def run_study(arguments: Namespace) -> int:
    from pipeline.tracking import started_early

    is_run = arguments.kind in ("sweep", "pac") and not (arguments.cfg or arguments.dry_run)
    # MLflow takes longer to load than a small run takes to finish, so it starts before the settings are read.
    is_tracked = is_run and "tracking=none" not in arguments.overrides
    with started_early() if is_tracked else contextlib.nullcontext():
        return _run_study(arguments)


def _run_study(arguments: Namespace) -> int:
    from pipeline.settings import compose

    study = compose(arguments.kind, arguments.overrides, arguments.config_dir, arguments.config_name)
    if arguments.cfg:
        import yaml

        yaml.safe_dump(study.config, sys.stdout, sort_keys=False, allow_unicode=True)
        return 0
    if study.kind == "trace":
        from pipeline.trace import trace

        return trace(study)
    if study.kind == "doctor":
        from pipeline.doctor import doctor

        return doctor(study)
    if arguments.dry_run:
        from pipeline.dry_run import dry_run

        return dry_run(study)
    from pipeline.runs.launch import launch

    return launch(study).exit_code


def resume(arguments: Namespace) -> int:
    return pipeline.resume(arguments.folder, arguments.overrides).exit_code


def report(arguments: Namespace) -> int:
    return pipeline.report(arguments.folder, arguments.overrides).exit_code


def predict(arguments: Namespace) -> int:
    from pipeline.data.csv_text import write_csv

    predictions = pipeline.predict(arguments.folder, arguments.file, arguments.problem, arguments.overrides)
    write_csv(predictions, sys.stdout)
    return 0


def ui(arguments: Namespace) -> int:
    from pipeline.tracking.ui import serve

    return serve(arguments.target, arguments.port, not arguments.no_browser)


def keys(arguments: Namespace) -> int:
    from pipeline.settings.reference import print_keys

    print_keys(arguments.prefix)
    return 0


def version() -> int:
    from importlib.metadata import version

    print(f"paclab {version('paclab')}")
    return 0
