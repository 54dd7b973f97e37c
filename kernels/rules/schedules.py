"""Step sizes over time."""

from kernels.portable import Real, inline, real, sqrt

SCHEDULES = ("constant", "inverse", "inverse_sqrt", "linear")


@inline
def step_size(schedule: int, lr: Real, decay: Real, steps_done: Real, steps_planned: Real) -> Real:
    """The rate of the next update. `schedule` indexes SCHEDULES: models of one batch may differ in it."""
    slowdown = real(1) + decay * steps_done
    divisor = slowdown if schedule == 1 else sqrt(slowdown) if schedule == 2 else real(1)
    remaining = real(1) - steps_done / steps_planned if schedule == 3 else real(1)
    return lr * remaining / divisor
