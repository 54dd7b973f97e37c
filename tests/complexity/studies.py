"""Runs a study on threads, without tracking or a report."""

from pipeline.complexity import reanalyse
from pipeline.complexity.experiment import PacStudy
from pipeline.runs.folder import RunFolder
from pipeline.settings import amended, compose, study_from
from tests.execution.shards import local_runner

LEAST_SQUARES = "learner=least_squares learner.bias=false data=gaussian concept=linear"


def study_of(words):
    return compose("pac", [*words.split(), "tracking=none"])


def run(path, words, workers=1):
    """The run's folder, with its config and the study's part of its summary."""
    study, folder = study_of(words), RunFolder(path)
    experiment = PacStudy(study)
    folder.path.mkdir(parents=True, exist_ok=True)
    with local_runner(folder.path, workers) as runner:
        folder.write_summary(experiment.run(runner, folder))
    folder.write_config(study.config)
    return folder


def ask_again(folder, words):
    study = study_from(amended(folder.config, words.split(), ("pac",)))
    folder.write_summary(folder.summary | reanalyse(study, folder))
    return folder.table("results")


def only_row(table):
    assert len(table) == 1
    return table.iloc[0]
