"""Keeping the model that went longest without an update."""

from typing import Any

from kernels.lanes import Layout, any_lane, lanewise, load, store
from kernels.portable import Array, Real, inline, real

RUN, RECORD = range(2)  # the rows of the matrix of runs, which is float64 so that it counts past 2²⁴


@lanewise
def _next_run(moved: Real, run: Real, record: Real) -> tuple[Real, Real, Real]:
    ends_record = (moved != real(0)) & (run > record)
    return run + 1.0 if moved == real(0) else 0.0, run if ends_record else record, 1.0 if ends_record else 0.0


@lanewise
def _chosen(is_new: Real, fresh: Real, old: Real) -> Real:
    return fresh if is_new != 0.0 else old


@inline
def note_run(
    runs: Array, survivors: Array, models: Array, k: int, units: int, width: int, moved: Real
) -> None:
    """Call before the update. Copies the models whose record run it ends."""
    run, record, is_new = _next_run(moved, load(runs, RUN, k), load(runs, RECORD, k))
    store(runs, RUN, k, run)
    store(runs, RECORD, k, record)
    if any_lane(is_new):
        for j in range(models.shape[0]):
            for column in range(k, units * width, width):
                store(
                    survivors, j, column, _chosen(is_new, load(models, j, column), load(survivors, j, column))
                )


def longest_survivors(layout: Layout, runs: Array, survivors: Array, models: Array) -> Array:
    """The copies, or the working models where their run is the longest so far."""
    xp: Any = layout.backend.xp
    result = layout.zeros(len(models), models.dtype)
    is_current = runs[RUN, : layout.models] > runs[RECORD, : layout.models]
    layout.view(result)[...] = xp.where(is_current, layout.view(models), layout.view(survivors))
    return result
