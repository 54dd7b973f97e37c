"""Checks paclab on a real card, then times it against one CPU core, JAX and the card's own ceilings.

    python scripts/gpu_check.py

It needs NumPy, SciPy, Numba, CuPy and pytest, and JAX for the comparison; paclab need not be installed.
The exit code is 1 if a test fails, an answer differs or an H100 misses a target, and 2 without a card.
"""

import argparse
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

if __name__ == "__main__":  # libraries read these as they load
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the card
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

from kernels.backends.base import Backend
from kernels.backends.cpu import CPU
from kernels.backends.cuda import Cuda
from kernels.backends.cuda_probe import NoGpu, add_up_rows, working_card
from kernels.fit import Examples, fit
from kernels.fit.orders import shuffled_orders
from kernels.learners import LEARNERS
from kernels.learners.perceptron import Perceptron
from kernels.problems import CONCEPTS, Sphere, task_of
from kernels.trials import run_trials
from scripts.benchmarks import array_peers, trial_peers, trials
from scripts.benchmarks.harness import timed

ROOT = Path(__file__).resolve().parents[1]
CPU_WIDTH = 128  # the core takes so many of the models or trials, and its time is scaled up to them all
WEIGHT_TOLERANCE = 1e-3  # ‖ours − theirs‖/‖theirs‖ of each model in float32; whole numbers must be equal
STRAYING_SHARE = 0.25  # of trials, in which a rounded tie may send the perceptron down another path


@dataclass(frozen=True)
class Size:
    width: int = 4096  # models or trials
    rows: int = 16_384
    epochs: int = 4
    batch_epochs: int = 200
    matrix: int = 8192  # the side of the matrices that measure the ceilings


@dataclass
class Job:
    """`ours(backend, n)` runs the first n models or trials, and `peer()` compiles the JAX version."""

    name: str
    width: int
    ours: Callable[[Backend, int], np.ndarray]
    peer: Callable[[], Callable[[], np.ndarray]]
    check_cpu: Callable[[np.ndarray, np.ndarray], None]
    check_peer: Callable[[np.ndarray, np.ndarray], None]
    target: float  # the least speed-up over JAX on an H100
    flops: float


def contract_tests(device: str = "real_gpu") -> list[str]:
    """The pytest command for every test of the kernels that runs on `device`."""
    uses_a_device = re.compile(r"^def test\w+\([^)]*\b(backend|gpu)\b", re.MULTILINE)
    modules = sorted(
        path for folder in ("kernels", "gpu") for path in (ROOT / "tests" / folder).rglob("test_*.py")
    )
    chosen = [str(path) for path in modules if uses_a_device.search(path.read_text())]
    alone = ["-o", "addopts=", "--noconftest", "-p", "tests.gpu.standalone", "-p", "no:cacheprovider"]
    return [sys.executable, "-m", "pytest", "-q", "--tb=short", *alone, "-k", device, *chosen]


def ceilings(card: Cuda, size: Size) -> tuple[float, float, float]:
    """Float32 operations a second, bytes read and written a second, and the seconds that a launch takes."""
    xp, side = card.xp, size.matrix

    def seconds(work: Callable[[], Any], repeats: int) -> float:
        def repeated() -> None:
            for _ in range(repeats):
                work()
            card.active().synchronize()

        return timed(repeated)[0] / repeats

    matrix = xp.asarray(np.random.default_rng(0).standard_normal((side, side), np.float32))
    out, launch = xp.empty_like(matrix), card.bind(add_up_rows)
    one, total = xp.ones((1, 1), np.float32), xp.empty(1, np.float32)
    return (
        2 * side**3 / seconds(lambda: xp.matmul(matrix, matrix, out=out), 3),
        2 * matrix.nbytes / seconds(lambda: xp.copyto(out, matrix), 30),
        seconds(lambda: launch(1, one, total), 300),
    )


def _equal(ours: np.ndarray, theirs: np.ndarray) -> None:
    assert ours.any() and np.array_equal(ours, theirs), "the weights are not equal"


def _close(ours: np.ndarray, theirs: np.ndarray) -> None:
    gap = np.max(np.linalg.norm(ours - theirs, axis=-1) / np.linalg.norm(theirs, axis=-1))
    assert gap <= WEIGHT_TOLERANCE, f"the weights differ by {gap:.1e}"


def _same_trials(ours: np.ndarray, theirs: np.ndarray) -> None:
    share = np.mean(~np.isclose(ours, theirs, rtol=0, atol=1e-4).all(axis=1))
    assert share <= STRAYING_SHARE, f"{share:.0%} of the trials differ"


def sweep(name: str, inputs: int, size: Size) -> Job:
    """Our time includes shuffling, running losses and statuses. JAX is handed its orders and keeps none."""
    random, spread = np.random.default_rng(inputs), np.linspace(0, 1, size.width + 1)[1:]
    shape, target = (size.rows, inputs), random.normal(size=inputs)
    settings: dict[str, Any] = {"epochs": size.batch_epochs if name == "batch_gd" else size.epochs}
    y: Any
    if name == "winnow":
        X = (random.random(shape) < 0.16).astype(np.float64)
        y, axis, values = X[:, :4].any(axis=1), "alpha", np.where(spread > 0.5, 4.0, 2.0)
        settings["epochs"] = 1  # we would stop after the next, which is clean
    elif name == "perceptron":
        X = random.integers(-3, 4, shape).astype(np.float64)
        y, axis, values = (X @ target > 0) ^ (random.random(size.rows) < 0.2), "margin", np.rint(99 * spread)
    else:
        X = random.normal(size=shape) / np.sqrt(inputs)
        y, axis, values = X @ target + 0.3 * random.normal(size=size.rows) > 0, "lr", spread
        values, settings = values * (4 if name == "batch_gd" else 0.1), settings | {"tol": 0}
    examples = Examples(X, y, 2)
    learners = [
        LEARNERS[name](**settings | {axis: value}).resolved(examples.task()) for value in values.tolist()
    ]
    rule = array_peers.Rule(learners[0].loss or name, batch=learners[0].batch_size or size.rows)
    orders = shuffled_orders(0, 0, settings["epochs"], size.rows)
    check = _close if learners[0].loss else _equal
    return Job(
        f"{name}, {size.width:,} models, d = {inputs}",
        size.width,
        lambda backend, count: fit(learners[:count], examples, backend=backend).weights,
        lambda: array_peers.jax_models(rule, X.astype(np.float32), y, orders, values, 0 * values),
        check,
        check,
        target=1 if name == "batch_gd" else 2,
        flops=4.0 * orders.size * inputs * size.width,
    )


def study(inputs: int, size: Size) -> Job:
    """The perceptron on the sphere, with its exact error at 16 sizes. JAX draws other examples."""
    sphere, halfspace = Sphere(dim=inputs), CONCEPTS["halfspace"]()
    learner = Perceptron(bias=False).resolved(task_of(sphere, halfspace, is_pac=True))
    sizes = tuple(size.rows // 8 * n for n in range(1, 17))
    work = replace(trials.work_of(sphere, halfspace, sizes[-1], size.width), sizes=sizes)

    def errors(backend: Backend, count: int) -> np.ndarray:
        return run_trials([learner], sphere, halfspace, sizes, range(count), seed=0, backend=backend).error[0]

    return Job(
        f"PAC perceptron, {size.width:,} trials, d = {inputs}",
        size.width,
        errors,
        lambda: trial_peers.jax_online(work, "perceptron", has_bias=False),
        _same_trials,
        lambda ours, theirs: trials.check_agreement(ours, theirs, is_risk=False),
        target=2,
        flops=4.0 * sizes[-1] * inputs * size.width,
    )


def jobs(size: Size) -> Iterator[Job]:
    wide = replace(size, width=4 * size.width)
    yield from (sweep("sgd", inputs, size) for inputs in (20, 128, 784))
    yield sweep("sgd", 128, wide)
    yield from (sweep(name, 128, size) for name in ("perceptron", "winnow", "batch_gd"))
    yield from (study(64, size), study(64, wide))


def measure(job: Job, card: Cuda, peak_flops: float, with_jax: bool) -> tuple[str, bool]:
    """A row of the table, and whether its target was met. Raises AssertionError if the answers differ."""
    seconds, ours = timed(lambda: job.ours(card, job.width))
    few = min(CPU_WIDTH, job.width)
    core, expected = timed(lambda: job.ours(CPU, few), repeats=1)
    job.check_cpu(ours[:few], expected)
    row = f"{seconds:9.3f}{job.flops / seconds / peak_flops:9.1%}{core * job.width / few / seconds:9.1f}×"
    if not with_jax:
        return row, True
    peer, theirs = timed(job.peer(), repeats=2)
    job.check_peer(ours, theirs)
    is_met = peer / seconds >= job.target
    return f"{row}{peer:9.3f}{peer / seconds:8.2f}×  {job.target:g}× {'met' if is_met else 'missed'}", is_met


def timings(card: Cuda, size: Size, work: Iterator[Job]) -> bool:
    """Prints the table. Returns whether all is well."""
    flops, bandwidth, launch = ceilings(card, size)
    rates = f"{flops / 1e12:.3g} TFLOP/s in float32, {bandwidth / 1e12:.3g} TB/s"
    print(f"Ceilings: {rates}, {launch * 1e6:.0f} µs a launch.")
    with_jax = importlib.util.find_spec("jax") is not None
    has_targets = is_sound = True
    if with_jax:
        import jax

        print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, with full float32 products.")
        has_targets = "H100" in card.describe() and jax.default_backend() == "gpu"
    else:
        print("JAX is not installed, so the targets are not checked.")
    print(f"{'':<42}{'seconds':>9}{'of peak':>9}{'vs core':>10}{'JAX s':>9}{'vs JAX':>9}  H100 target")
    for job in work:
        try:
            row, is_met = measure(job, card, flops, with_jax)
            is_sound &= is_met or not has_targets
        except AssertionError as difference:
            row, is_sound = f"WRONG: {difference}", False
        print(f"{job.name:<42}{row}", flush=True)
        card.free_bytes()  # gives the pool's blocks back, for JAX
    return is_sound


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=("tests", "timings"), help="run one half")
    only, start = parser.parse_args(arguments).only, time.perf_counter()
    try:
        card = working_card(0)
    except NoGpu as missing:
        print(f"No GPU to check: {missing}", file=sys.stderr)
        return 2
    print(f"{card.describe()}, CuPy {card.xp.__version__}; {CPU.describe()}", flush=True)
    is_sound = True
    if only != "timings":
        spread = ["-n", "auto", "--maxprocesses=8"] if importlib.util.find_spec("xdist") else []
        is_sound &= subprocess.run([*contract_tests(), *spread], cwd=ROOT).returncode == 0
    if only != "tests":
        with card.active():
            is_sound &= timings(card, Size(), jobs(Size()))
    print(f"{'Passed' if is_sound else 'FAILED'} in {time.perf_counter() - start:.0f} s.")
    return 0 if is_sound else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.setdefault("PACLAB_CACHE_DIR", cache)
        sys.exit(main(sys.argv[1:]))
