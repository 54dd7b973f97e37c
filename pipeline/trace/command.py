"""`paclab trace`."""

import itertools
from collections.abc import Iterator

import numpy as np

from kernels.fit import REASONS, Fit, fit
from kernels.metrics import evaluate
from pipeline.execution.console import say
from pipeline.review.text import counted
from pipeline.runs.claim import claimed
from pipeline.settings.study import Study
from pipeline.trace import table
from pipeline.trace.lesson import Lesson, lesson_of
from pipeline.trace.steps import Model, Step, steps

MOST_STEPS = 100_000  # replayed one at a time; the result always comes from the whole training
MOST_DRAWN_STEPS = 20_000
_ENDINGS = {
    "clean_pass": "Converged: pass {epochs:,} made no {event}",
    "small_gradient": "Converged: the gradient is below learner.tol after {passes}",
    "closed_form": "Finished in one pass",
    "epoch_limit": "Stopped after {passes}",
}


def run(study: Study) -> int:
    lesson, options = lesson_of(study), study.trace
    seed, dtype = study.seeds[0], study.settings[0].dtype
    for note in lesson.notes:
        say(note)
    trained = fit([lesson.learner], lesson.examples, seed=seed, dtype=dtype)
    epochs = int(trained.epochs[0])

    def replay(most: int, updates_only: bool) -> Iterator[Step]:
        chosen = (
            step
            for step in itertools.islice(steps(lesson, epochs, seed, dtype), most)
            if step.updated or not updates_only
        )
        return itertools.takewhile(lambda step: np.isfinite(step.after.weights).all(), chosen)

    printed = list(itertools.islice(replay(MOST_STEPS, options.updates_only), options.rows + 1))
    say("\n".join(table.lines(lesson, printed[: options.rows])))
    if len(printed) > options.rows > 0:
        say(
            "… raise trace.rows to see more"
            + ("." if options.updates_only else ", or set trace.updates_only=true.")
        )

    final = Model(trained.weights[0], trained.bias[0]) if np.isfinite(trained.weights).all() else None
    say(f"\n{_outcome(study, lesson, trained, final)}")
    if lesson.examples.X.shape[1] == 2 and lesson.examples.classes and study.report.enabled:
        from pipeline.trace.drawing import draw

        with claimed(study.out, "trace") as folder:
            draw(lesson, list(replay(MOST_DRAWN_STEPS, updates_only=True)), final, folder.path / "boundary")
        say(f"The moving boundary: {folder.path / 'boundary.png'}")
    return 0


def _outcome(study: Study, lesson: Lesson, trained: Fit, final: Model | None) -> str:
    epochs, learner, examples = int(trained.epochs[0]), lesson.learner, lesson.examples
    if final is None:
        return f"Diverged in pass {epochs:,}: lower learner.lr."
    passes = f"{epochs:,} pass{'es' * (epochs != 1)}"
    event = "update" if learner.mistake_driven else "mistake"
    ending = _ENDINGS[REASONS[trained.reason[0]]].format(epochs=epochs, passes=passes, event=event)
    if examples.classes:
        ending += f", with {counted(int(trained.mistakes[0]), 'mistake')} in all"
    metric, name = ("error", "Training error") if examples.classes else ("mse", "Mean squared error")
    value = evaluate([learner], trained.weights, trained.bias, examples, [metric])[metric][0]
    errors = f"{name} {value:.4g}"
    if lesson.generator:
        from kernels.trials import true_error

        true = true_error(learner, trained.weights, trained.bias, *lesson.generator, seed=study.seeds[0])[0]
        errors += f"; {'true error' if examples.classes else 'excess risk'} {true:.3g}"
    cells = table.model_cells(final, width=1000)
    return f"{ending}.\nw = {cells['w']}, θ = {cells['θ']}\n{errors}."
