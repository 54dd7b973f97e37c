import resource
import subprocess
import sys

import pytest
import yaml

from pipeline import cli


def paclab(*arguments, cwd, **keywords):
    command = [sys.executable, "-m", "pipeline", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, **keywords)


@pytest.mark.parametrize("override", ["learner.alpha=1", "learner.alhpa=2"])
def test_a_bad_setting_exits_with_2_before_any_work(override, tmp_path):
    done = paclab("sweep", "learner=winnow", override, cwd=tmp_path)
    assert done.returncode == 2
    assert "learner.alpha" in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        "sweep learner.epochs=range(1,1000000000)",
        "sweep seed=range(0,100000)",
        "sweep data.dim=1000000 data.samples=100000000",
        "sweep learner=sgd search=random search.trials=1000000000",
        "sweep learner=sgd learner.lr=range(1,1000) data.folds=1000 seed=range(0,1000)",
        "pac data.dim=1000000000",
        "pac pac.trials=100000000000",
        "pac pac.delta=1e-12",
    ],
)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(arguments, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))

    done = paclab(*arguments.split(), "tracking=none", cwd=tmp_path, preexec_fn=cap)
    assert done.returncode == 2, done.stderr
    assert "limit" in done.stderr or "at most" in done.stderr or "from 1 to" in done.stderr


def test_help_loads_no_heavy_library():
    code = "import sys; from pipeline import cli; cli.run([]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "pipeline.commands" in loaded
    assert not {"numpy", "hydra", "pandas", "ray", "mlflow"} & set(loaded.split())


def test_flags_go_anywhere_and_cfg_prints_the_resolved_config(capsys):
    assert cli.run(["sweep", "learner=winnow", "-m", "learner.alpha=2,3", "--cfg", "job", "seed=4"]) == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["learner"]["alpha"], config["learner"]["variant"], config["seed"]) == (
        [2, 3],
        "winnow2",
        4,
    )


def test_a_dry_run_lists_the_settings_and_writes_nothing(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.run(["sweep", "--dry-run", "learner=sgd", "learner.lr=0.1,1"]) == 0
    printed = capsys.readouterr().out
    assert "sgd lr=0.1" in printed and "2 settings; about" in printed
    assert not list(tmp_path.iterdir())


def test_keys_shows_defaults_and_ranges(capsys):
    assert cli.run(["keys", "learner.alpha"]) == 0
    assert "learner.alpha=2.0   (winnow)" in capsys.readouterr().out
