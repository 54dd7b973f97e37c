"""`--dry-run`: the settings and their estimated cost, with nothing trained or written."""

from pipeline.review.text import counted, printable
from pipeline.runs.attempt import experiment_for
from pipeline.settings.study import Study

_MOST_LISTED = 200


def dry_run(study: Study) -> int:
    experiment = experiment_for(study)
    table, seconds = experiment.preview()
    lines = list(experiment.notes)
    shown = table.head(_MOST_LISTED)
    lines += [
        f"{setting:>5}  {label}" for setting, label in zip(shown["setting"], shown["label"], strict=True)
    ]
    if len(table) > _MOST_LISTED:
        lines.append(f"       and {len(table) - _MOST_LISTED:,} more")
    count = counted(len(table), "setting")
    lines.append(f"{count}; about {seconds:,.1f} s of training on one core. Nothing was run.")
    print("\n".join(map(printable, lines)))
    return 0
