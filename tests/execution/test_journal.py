import contextlib
import json
import zlib

import numpy as np
import pytest

from pipeline.errors import Stopped
from pipeline.execution.journal import Journal

ARRAYS = {
    "matrix": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    "strided": np.arange(10, dtype=np.int16)[::3],
    "scalar": np.array(np.nan, np.float32),
    "empty": np.zeros((0, 4)),
    "flags": np.array([True, False]),
    "words": np.array(["é\n", "b"]),
}


def opened(path):
    return contextlib.closing(Journal(path))


@pytest.fixture
def two_records(tmp_path):
    """The journal's path, and where its first record ends."""
    path = tmp_path / "journal.bin"
    with opened(path) as journal:
        journal.append("first", "train", "cpu", ARRAYS)
        boundary = path.stat().st_size
        journal.append("second", "train", "card", {"x": np.arange(3.0)})
    return path, boundary


def test_arrays_come_back_exactly_in_another_opening(two_records):
    with opened(two_records[0]) as journal:
        read = journal.read("first")
        assert journal.devices == {"cpu": 1, "card": 1}
    assert list(read) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(read[name], array, strict=True)
        assert read[name].flags.writeable


def test_a_cut_at_any_byte_loses_only_the_torn_record(two_records):
    path, boundary = two_records
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with opened(path) as journal:
            assert ("first" in journal, "second" in journal) == (length >= boundary, False)
            journal.append("third", "train", "cpu", {"x": np.array([7.0])})
            assert journal.read("third")["x"] == 7
        with opened(path) as journal:
            assert journal.read("third")["x"] == 7


def test_a_changed_byte_is_never_served(two_records):
    path, boundary = two_records
    whole = path.read_bytes()
    for position in range(boundary, len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        with opened(path) as journal:
            assert len(journal) == 1


def test_the_format_is_the_documented_one(two_records):
    path, boundary = two_records
    record = path.read_bytes()[boundary:]
    line, _, payload = record.partition(b"\n")
    assert int(line[:8], 16) == zlib.crc32(record[9:])
    header = {"key": "second", "stage": "train", "device": "card", "arrays": [["x", "<f8", [3]]]}
    assert json.loads(line[9:]) == header
    assert np.frombuffer(payload).tolist() == [0, 1, 2]


def test_a_closed_journal_takes_no_more(two_records):
    journal = Journal(two_records[0])
    journal.close()
    with pytest.raises(Stopped):
        journal.append("late", "train", "cpu", {})
