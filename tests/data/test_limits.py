import pytest

from kernels.errors import InputError
from pipeline.data.limits import usable_memory
from tests.data.support import loaded, written


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": "5000"}),
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max", "other/memory.max": "1"}),
        ("5:cpu:/\n4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_a_containers_memory_limit_counts(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": groups}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_memory(tmp_path) == 5000
    assert usable_memory(tmp_path / "no groups") > 10**8


def test_a_small_file_whose_model_would_not_fit_is_refused(tmp_path):
    path = written(tmp_path, "".join(f"{row % 1000} 99999999:1\n" for row in range(2000)), "a.svm")
    with pytest.raises(InputError, match=r"would take 800\.0 GB"):
        loaded(path, task="classification")
