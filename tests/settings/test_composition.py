import os

import hydra
import pytest
import yaml
from hydra.core.global_hydra import GlobalHydra

from kernels.errors import InputError
from kernels.learners import LEARNERS
from kernels.problems.concepts import CONCEPTS
from pipeline.conf_folder import PACKAGED
from pipeline.data.options import SOURCES
from pipeline.runs.folder import RunFolder
from pipeline.settings import amended, compose, study_from
from pipeline.settings.recipes import Recipes
from pipeline.settings.tables import axis_table


def study(text, kind="sweep", **keywords):
    return compose(kind, text.split(), **keywords)


def values(text, key):
    return [getattr(setting.learner, key) for setting in study(text).settings]


@pytest.mark.parametrize(
    "axes",
    [
        "learner.l2=0,0.1 learner.shuffle=true,false data.samples=50,60 data.dim=3,4 seed=2,1",
        "data.dim=3,4 data.samples=50,60 learner.shuffle=true,false learner.l2=0,0.1",
    ],
)
def test_a_saved_config_lists_the_settings_in_the_same_order(axes, tmp_path):
    first, folder = study(f"learner=sgd {axes}"), RunFolder(tmp_path)
    folder.write_config(first.config)
    again = study_from(amended(folder.config, ["executor.workers=1"], ["executor"]))
    assert (again.settings, again.seeds) == (first.settings, first.seeds)


def test_an_axis_applies_only_to_the_options_that_have_its_key():
    settings = study("learner=perceptron,winnow,sgd learner.alpha=1.5,2,3 learner.lr=0.1,1").settings
    table = axis_table(settings)
    assert table["label"].tolist() == [
        "perceptron",
        "winnow alpha=1.5",
        "winnow alpha=2",
        "winnow alpha=3",
        "sgd lr=0.1",
        "sgd lr=1",
    ]
    assert table["learner.lr"].isna().tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("learner.lr=logspace(1e-3,10,5)", "lr", [0.001, 0.01, 0.1, 1, 10]),
        ("learner.lr=range(0.5,0.85,0.1)", "lr", [0.5, 0.6, 0.7, 0.8]),
        ("learner.lr=range(0.1,0.4,0.1)", "lr", [0.1, 0.2, 0.3]),
        ("learner.lr=[1,2]", "lr", [1, 2]),
        ("learner.lr=1,1.0,2", "lr", [1, 2]),
        ("learner.lr=auto,2", "lr", [None, 2]),
        ("learner.epochs=logspace(1,10,3)", "epochs", [1, 3, 10]),
        ("learner.epochs=1e3", "epochs", [1000]),
        ("+learner.l2=3 learner.l2=4", "l2", [4]),
        ("learner.loss=Hinge", "loss", ["hinge"]),
        ("data.dim=3,5 learner.epochs=${data.dim}", "epochs", [3, 5]),
    ],
)
def test_the_grammar(text, key, expected):
    assert values(f"learner=sgd {text}", key) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learner=winnow learner.alpha=1", "learner.alpha to a number above 1"),
        ("learner=winnow learner.alpha=2,0.5", "learner.alpha=0.5"),
        ("learner=winnow learner.alhpa=2", "Did you mean learner.alpha"),
        ("sed=1,2", "Did you mean seed"),
        ("lr=1", "Did you mean learner.lr"),
        ("learner=sgd learner.alpha=2", "choose learner=winnow"),
        ("learner=percepton", "Did you mean perceptron"),
        ("experiment=nothing", "no experiment=nothing"),
        ("learner=sgd learner.lr=nan", "learner.lr=nan"),
        ("learner=sgd learner.lr=true", "learner.lr=True"),
        ("learner=sgd learner.epochs=1.5", "whole number"),
        ("learner=sgd learner.epochs=range(5,1)", "no values"),
        ("data=loans.csv", "write data.path=loans.csv"),
        ("learner=sgd learner.epochs=range(1,5,0)", "step of 0"),
        ("data.path=a.csv data.delimiter=;", "comma, semicolon"),
        ("learner=sgd learner.lr=logspace(-3,0,4)", "values, not exponents"),
        ("learner=sgd learner.lr=interval(0.1,1)", "search=random"),
        ("learner=sgd learner.lr=(1", "Cannot read learner.lr"),
        ("learner=sgd learner.activation=step", "no gradient"),
        ("device=cpu,cuda", "cannot be an axis"),
        ("executor=local,ray", "one option"),
        ("data.path=a.csv concept=parity", "own labels"),
        ("winnow", "key=value"),
        ("experiment=perceptron_vs_winnow", "paclab pac"),
        ("learner.epochs=range(1,1000000000)", "past the limit"),
        ("learner.lr=logspace(1,2,1000000000)", "count of logspace"),
        ("learner=sgd learner.epochs=range(1,9999) learner.lr=range(1,9999)", "settings, past the limit"),
        ("data.dim=range(1,9999) data.samples=range(9,9999)", "problems, past the limit"),
    ],
)
def test_bad_settings_are_refused_with_the_remedy(text, message):
    with pytest.raises(InputError, match=message):
        study(text)


@pytest.mark.parametrize("name", ["my data (1), final.csv", "données=1.csv", "007"])
def test_a_path_is_taken_as_typed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).touch()
    [problem] = compose("sweep", [f"data.path={name}", "data.positive=+1", "data.drop=a b,01"]).problems
    assert (problem.data.path, problem.concept) == (str(tmp_path / name), None)
    assert (problem.data.positive, problem.data.drop) == ("+1", ("a b", "01"))


@pytest.mark.parametrize(
    ("text", "data", "concept"),
    [
        ("", "sphere", "halfspace"),
        ("data=boolean", "boolean", "disjunction"),
        ("concept=parity", "boolean", "parity"),
        ("concept=linear", "gaussian", "linear"),
    ],
)
def test_data_and_concept_follow_each_other(text, data, concept):
    [problem] = study(text, "pac").problems
    assert (problem.data.name, problem.concept.name) == (data, concept)


def test_seeds_and_epsilons_are_not_settings():
    result = study("seed=0,1,2 pac.epsilon=0.1,0.2 data.dim=4,8", "pac")
    assert (len(result.settings), result.seeds, result.pac.epsilon) == (2, (0, 1, 2), (0.1, 0.2))


def test_presets_of_one_learner_are_told_apart():
    table = axis_table(study("learner=perceptron,averaged_perceptron").settings)
    assert table["learner.keep"].tolist() == ["last", "average"]


def test_every_option_has_a_file_and_every_file_an_option():
    for group, options in {"learner": LEARNERS, "data": SOURCES, "concept": CONCEPTS}.items():
        names = {yaml.safe_load(file.read_text())["name"] for file in (PACKAGED / group).glob("*.yaml")}
        assert names == {"auto", *options}


@pytest.mark.parametrize("choices", [{}, {"learner": "winnow1", "tracking": "none"}, {"experiment": "noise"}])
def test_plain_files_are_read_as_hydra_composes_them(choices):
    recipes = Recipes(())
    assert recipes.read("config", choices) == recipes._composed("config", choices)


def test_the_saved_config_rebuilds_the_study():
    first = study("learner=sgd,winnow learner.lr=0.1,1 data=boolean data.dim=4,8 dtype=float32,float64")
    again = study_from(yaml.safe_load(yaml.safe_dump(first.config)))
    assert again.settings == first.settings
    assert len(again.settings) == 12


def test_amending_changes_only_what_is_allowed():
    config = study("learner=sgd executor=ray").config
    changed = study_from(amended(config, ["executor=local", "executor.workers=3"], ["executor"]))
    assert (changed.executor.name, changed.executor.workers) == ("local", 3)
    with pytest.raises(InputError, match="cannot change"):
        amended(config, ["learner.lr=1"], ["executor"])


@pytest.mark.parametrize("uri", ["postgresql://me:s3c@r/t@db/x", "postgresql://db/x?user=me&password=s3c"])
def test_a_password_is_used_and_never_saved(uri, monkeypatch):
    first = compose("sweep", [f"tracking.uri={uri}"])
    assert first.tracking.uri == uri
    assert "s3c" not in repr(first.config) + repr(first.command)
    resumed = study_from(amended(first.config, [f"tracking.uri={uri}"], ["tracking"]))
    assert (resumed.tracking.uri, resumed.config) == (uri, first.config)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert study_from(first.config).tracking.uri == uri


def test_the_default_store_is_in_the_launch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert study("").tracking.uri == f"sqlite:///{tmp_path}/mlflow.db"


@pytest.fixture
def mine(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return [str(tmp_path)]

    return write


RECIPE = """# @package _global_
defaults:
  - override /data: boolean
data: {dim: [8, 16]}
learner: {epochs: 3}
learners:
  - {name: winnow, alpha: "1.5,2"}
  - {name: sgd, lr: "logspace(0.01,1,3)"}
"""


def test_a_recipe_declares_axes_and_the_command_line_wins(mine):
    folders = mine("experiment/mine.yaml", RECIPE)
    settings = study("experiment=mine", config_dirs=folders).settings
    assert (len(settings), {setting.learner.epochs for setting in settings}) == (10, {3})
    settings = study("experiment=mine learner=winnow,hebb data.dim=4", config_dirs=folders).settings
    assert axis_table(settings)["label"].tolist() == ["winnow alpha=1.5", "winnow alpha=2", "hebb"]


def test_hydras_own_sweeper_params_are_axes(mine):
    text = "defaults: [config, _self_]\nhydra: {sweeper: {params: {learner: sgd, learner.lr: '0.1,1'}}}\n"
    result = study("", config_dirs=mine("exp.yaml", text), config_name="exp")
    assert [setting.learner.lr for setting in result.settings] == [0.1, 1]


def test_a_users_preset(mine):
    folders = mine("learner/fast.yaml", "defaults: [winnow, _self_]\nalpha: 4\n")
    assert study("learner=fast", config_dirs=folders).settings[0].learner.alpha == 4


@pytest.mark.parametrize(
    ("name", "text", "override", "message"),
    [
        ("experiment/a.yaml", "# @package _global_\nlearner: {alhpa: 2}", "experiment=a", "learner.alpha"),
        ("experiment/a.yaml", "# @package _global_\npac: {epsilom: 2}", "experiment=a", "pac.epsilon"),
        ("experiment/a.yaml", "learner: {name: sgd}", "experiment=a", "@package _global_"),
        ("experiment/a.yaml", "a: [", "experiment=a", "Cannot read the config"),
        ("learner/winnow.yaml", "name: winnow\nalpha: 3", "learner=winnow", "rename it"),
    ],
)
def test_a_bad_file_is_refused(mine, name, text, override, message):
    with pytest.raises(InputError, match=message):
        study(override, config_dirs=mine(name, text))


def test_composing_inside_another_hydra_application(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with hydra.initialize_config_dir(os.fspath(tmp_path), version_base="1.3"):
        assert len(study("learner=sgd").settings) == 1
        assert hydra.compose("theirs").answer == 42
    assert not GlobalHydra.instance().is_initialized()
