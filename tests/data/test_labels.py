"""Which column is the label, and what its values mean."""

import pytest

from kernels.errors import InputError
from tests.data.support import loaded, written


def with_labels(folder, labels, name="result", **options):
    rows = "".join(f"{row * 0.5},{label}\n" for row, label in enumerate(labels))
    return loaded(written(folder, f"a,{name}\n{rows}"), **options)


@pytest.mark.parametrize(
    ("labels", "options", "names"),
    [
        ([-1, "+1", 1.0], {}, ["-1", "1"]),
        ([0.5, 2.5], {}, ["0.5", "2.5"]),
        ([1, 2, 10], {}, ["1", "2", "10"]),
        (range(26), {}, [str(code) for code in range(26)]),
        ([3, 4, 5, 6], {}, []),
        ([3, 4, 5, 6], {"task": "classification"}, ["3", "4", "5", "6"]),
        ([0, 1, 2], {"task": "regression"}, []),
        ([0.1, 0.2, 0.7], {}, []),
        ([*range(12), *[1, 2] * 30], {}, []),
        ([1, 2, "other"], {"task": "classification"}, ["1", "2", "other"]),
        (["2021-01-01", "2020-06-30"], {}, ["2020-06-30", "2021-01-01"]),
        ([5, 2**53, 2**53 + 1], {}, ["5", str(2**53), str(2**53 + 1)]),
        (["b", "C", "a"], {}, ["a", "b", "C"]),
        (["EU", "NA", "?"], {}, ["EU", "NA"]),
        (["yes", "no", "NA"], {}, ["no", "yes"]),
        (["yes", "no"], {"positive": "No"}, ["yes", "no"]),
        ([-1, 1], {"positive": "+1"}, ["-1", "1"]),
        (["x", "y", "z"], {"positive": "y"}, ["not y", "y"]),
        (["x", "y", "z"], {"classes": ["z", "x"]}, ["x", "z"]),
        ([3, 5, 6, 8], {"threshold": 6}, ["below 6", "6 or more"]),
    ],
)
def test_classes(tmp_path, labels, options, names):
    assert with_labels(tmp_path, list(labels) * 12, **options).class_names == names


def test_codes_follow_the_options(tmp_path):
    assert with_labels(tmp_path, "xyzy", positive="y").y.tolist() == [0, 1, 0, 1]
    assert with_labels(tmp_path, [3, 6, 5, 8], threshold=6).y.tolist() == [0, 1, 0, 1]
    kept = with_labels(tmp_path, "xyzx", classes=["z", "x"], positive="x")
    assert (kept.y.tolist(), kept.inputs.numbers.ravel().tolist()) == ([1, 0, 1], [0, 1, 1.5])


def test_names_are_neither_a_label_nor_an_input(tmp_path):
    path = written(tmp_path, "a,y,who\n" + "".join(f"{row * 0.5},{row % 2},n{row}\n" for row in range(30)))
    assert loaded(path).schema.input_names() == ["a"]
    with pytest.raises(InputError, match="nearly every row"):
        loaded(path, label="who")


TABLE = "Kind,size,w,team,cost\nu,1,1,a,2.5\nv,2,0,b,3.5\nv,4,3,a,1.0\nu,3,2,b,7.0\n"


@pytest.mark.parametrize("label", ["Kind", "kind", "0", "-5"])
def test_the_label_by_name_or_position(tmp_path, label):
    dataset = loaded(written(tmp_path, TABLE), label=label, drop=["TEAM", "2"])
    assert (dataset.label, dataset.schema.input_names()) == ("Kind", ["size", "cost"])
    assert dataset.notes[:2] == ["data.csv: 4 rows, 2 features.", "Label 'Kind': 2 classes, u (2), v (2)."]


def test_the_label_is_guessed_by_its_name_and_else_is_last(tmp_path):
    assert loaded(written(tmp_path, TABLE)).label == "cost"
    assert loaded(written(tmp_path, TABLE.replace("team", "Target"))).label == "Target"
    assert loaded(written(tmp_path, TABLE.replace("size", "y"))).label == "cost"


def test_weights_and_groups_are_not_inputs(tmp_path):
    dataset = loaded(written(tmp_path, TABLE), weight="w", group="team")
    assert dataset.schema.input_names() == ["Kind", "size"]
    assert (dataset.weights.tolist(), dataset.groups.tolist()) == ([1, 3, 2], [0, 0, 1])


def test_a_counter_stays_when_it_is_a_measurement_or_asked_for(tmp_path):
    rows = "".join(f"{row},{row % 3},{row * 1.5}\n" for row in range(8))
    assert loaded(written(tmp_path, "week,b,y\n" + rows)).features == 2
    assert loaded(written(tmp_path, "id,b,y\n" + rows)).features == 1
    assert loaded(written(tmp_path, "id,b,y\n" + rows), features=["id", "b"]).features == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "price"}, "data.label=price is not a column.*Kind, size, w, team, cost"),
        ({"drop": "9"}, "data.drop=9 is not a column"),
        ({"label": "Kind", "positive": "z"}, "data.positive=z is not a value of the label: choose from u, v"),
        ({"label": "Kind", "task": "regression"}, "'u' is not a number"),
        ({"label": "Kind", "classes": "u"}, "single class"),
        ({"label": "w", "weight": "w"}, "cannot be both"),
        ({"weight": "team"}, "'a' is not a number"),
        ({"features": ["size", "cost"], "label": "cost"}, "cannot be in data.features"),
        ({"positive": "u", "threshold": 1}, "choose one"),
    ],
)
def test_options_that_do_not_fit_the_file(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        loaded(written(tmp_path, TABLE), **options)


def test_negative_weights_and_refused_gaps_name_their_row(tmp_path):
    with pytest.raises(InputError, match=r"column 'w', row 3.*from 0 up"):
        loaded(written(tmp_path, TABLE.replace("4,3", "4,-3")), weight="w")
    for text, column in [(TABLE.replace("v,4", "v,"), "size"), (TABLE.replace("v,4", "?,4"), "Kind")]:
        with pytest.raises(InputError, match=f"column '{column}', row 3.*missing"):
            loaded(written(tmp_path, text), missing="refuse")


def test_a_name_that_two_columns_have_is_refused(tmp_path):
    path = written(tmp_path, "sick,a,sick\n0,0.5,0\n1,0.7,1\n")
    with pytest.raises(InputError, match="give a position, 0 or 2"):
        loaded(path, label="sick")


@pytest.mark.parametrize(("name", "features"), [("S.No", 1), ("PassengerID", 1), ("Nummer", 1), ("day", 2)])
def test_row_numbers_under_any_name_do_not_give_away_a_sorted_files_class(tmp_path, name, features):
    rows = "".join(f"{row + 1},{row % 7 / 2},{row // 15}\n" for row in range(30))
    assert loaded(written(tmp_path, f"{name},a,label\n{rows}")).features == features
