"""Which of a problem's settings needs the fewest examples, judged on the streams that they share."""

import collections
from collections.abc import Mapping, Sequence

from pipeline.complexity.interval import interval, rate_crossing
from pipeline.complexity.options import PacOptions, Question
from pipeline.complexity.record import Record
from pipeline.settings.study import Setting

Needs = dict[Question, tuple[float, int]]  # for each certified question: m between the sizes, and on them


def shared_needs(record: Record, pac: PacOptions) -> Needs:
    """Grids differ from setting to setting, so they are compared by their interpolated m."""
    needs = {}
    for epsilon in pac.epsilon:
        failures = record.failures(epsilon)
        for delta in pac.delta:
            if (m := interval(failures, delta, pac.confidence).m) is not None:
                rates = failures.observed / record.trials
                needs[epsilon, delta] = float(rate_crossing(record.sizes, rates, delta, record.trials)), m
    return needs


def ranks(settings: Sequence[Setting], needs: Mapping[int, Needs]) -> dict[tuple[int, Question], int]:
    """From 1, by setting and question. A tie goes to the earlier setting."""
    fields = collections.defaultdict(list)
    for index, answers in needs.items():
        for question, (m, _) in answers.items():
            fields[settings[index].problem.index, question].append((m, index))
    return {
        (index, question): rank
        for (_, question), field in fields.items()
        for rank, (_, index) in enumerate(sorted(field), start=1)
    }


def rivals(settings: Sequence[Setting]) -> dict[int, int]:
    """For each setting, how many share its problem, itself included."""
    sizes = collections.Counter(setting.problem.index for setting in settings)
    return {setting.index: sizes[setting.problem.index] for setting in settings}
