"""The kernels against the plain loops in float32, at sizes that Hypothesis picks."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kernels.fit.ahead import Ahead
from kernels.fit.batched import Batched
from kernels.fit.blocked import Blocked
from kernels.fit.narrow import Narrow
from kernels.fit.scaled import Scaled
from kernels.learners.gradient import MinibatchGd
from tests.kernels.fit.problems import assert_like_textbook, descents, problem


@settings(max_examples=20)
@given(
    way=st.sampled_from([Ahead, Blocked, Batched, Narrow, Scaled]),
    rows=st.integers(1, 70),
    inputs=st.integers(1, 37),
    models=st.integers(2, 120),
    batch=st.integers(1, 20),
)
def test_float32_at_any_size(way, rows, inputs, models, batch):
    examples = problem(rows, inputs, density=0.6, sparse=way is Scaled, seed=rows)
    learners = descents(MinibatchGd, models, batch_size=1 if way is Ahead else batch, epochs=2)
    assert_like_textbook(learners, examples, way=way, dtype="float32", tolerance=2e-5)
