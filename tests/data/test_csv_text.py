import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from pipeline.data.csv_text import write_csv


def rows_of(frame):
    stream = io.StringIO()
    write_csv(frame, stream)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_numbers_keep_every_bit(numbers):
    assert [float(cell) for (cell,) in rows_of(pd.DataFrame({"x": numbers}))[1:]] == numbers


def test_formulas_become_text_and_numbers_stay_numbers():
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "'=1", "-1.5e3", "+1", "it's", 'a,"b"\n;é']
    rows = rows_of(pd.DataFrame({"=name": cells, "kind": pd.Categorical(cells)}))
    assert rows[0] == ["'=name", "kind"]
    assert rows[1:] == [[cell, cell] for cell in ["'" + cell for cell in cells[:7]] + cells[7:]]


def test_gaps_and_mixed_columns():
    frame = pd.DataFrame(
        {
            "m": pd.array([7, None], "Int64"),
            "x": [np.nan, -0.5],
            "axis": [2, "auto"],
            "ok": [True, False],
            "no": [None] * 2,
        }
    )
    assert rows_of(frame)[1:] == [["7", "", "2", "true", ""], ["", "-0.5", "auto", "false", ""]]
    assert rows_of(frame[["m"]]) == [["m"], ["7"], [""]]
    assert rows_of(frame[:0]) == [list(frame)]


def test_a_long_table_reads_back(tmp_path):
    frame = pd.DataFrame(
        {"n": np.arange(70_000), "x": np.random.default_rng(0).normal(size=70_000), "word": "Zoë"}
    )
    write_csv(frame, tmp_path / "a.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv", engine="pyarrow"), frame, check_exact=True)
