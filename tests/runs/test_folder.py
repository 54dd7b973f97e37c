import json

import numpy as np
import pandas as pd
import pytest

import pipeline
from kernels.errors import InputError
from pipeline.errors import Stopped
from pipeline.runs.claim import claimed
from pipeline.runs.folder import FORMAT_VERSION, RunFolder


def test_tables_and_arrays_come_back_exactly(tmp_path):
    folder = RunFolder(tmp_path / "a b?#%41")
    frame = pd.DataFrame(
        {"m": pd.array([1, None], "Int64"), "learner.lr": [1e-300, np.nan], "label": ["é", "b"]}
    )
    folder.write_table("curves", frame)
    folder.write_arrays("trials/0", {"error": np.float32([0.1, np.inf])})
    pd.testing.assert_frame_equal(folder.table("curves"), frame, check_exact=True)
    np.testing.assert_array_equal(folder.arrays("trials/0")["error"], np.float32([0.1, np.inf]), strict=True)
    assert (folder.has("curves"), folder.has("trials/0"), folder.has("results")) == (True, True, False)


def test_the_summary_is_strict_json_with_a_format_version(tmp_path):
    RunFolder(tmp_path).write_summary({"score": np.float32("nan"), "counts": np.arange(2), "far": (np.inf,)})
    expected = {"format_version": 1, "score": None, "counts": [0, 1], "far": [None]}
    assert json.loads((tmp_path / "summary.json").read_text()) == expected


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(ZeroDivisionError), RunFolder(tmp_path).writing("page.html") as path:
        path.write_text("half")
        raise ZeroDivisionError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"page.html": "old"}


def test_a_write_in_progress_does_not_land_once_the_folder_is_sealed(tmp_path):
    folder = RunFolder(tmp_path)
    with pytest.raises(Stopped), folder.writing("page.html") as path:
        path.write_text("late")
        folder.seal()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", [pipeline.resume, pipeline.report])
def test_a_newer_format_is_refused_before_its_config_is_read(tmp_path, command):
    (tmp_path / "summary.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    (tmp_path / "config.yaml").write_text("of: [another, kind]")
    with pytest.raises(InputError, match=r"format 2.*Upgrade paclab"):
        command(tmp_path)


@pytest.mark.parametrize("command", [pipeline.resume, pipeline.report])
@pytest.mark.parametrize(
    "files",
    [
        {},
        {"summary.json": "{"},
        {"summary.json": "[1]"},
        {"summary.json": "{}"},
        {"config.yaml": "other: tool"},
    ],
)
def test_what_is_not_a_run_folder_is_refused_and_left_alone(tmp_path, command, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=r"not a run folder|cannot be read"):
        command(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_runs_started_in_the_same_second_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("time.strftime", lambda _: "noon")
    with claimed(None, "pac") as first, claimed(None, "pac") as second:
        assert [first.path, second.path] == [tmp_path / "outputs/noon_pac", tmp_path / "outputs/noon_pac_2"]
