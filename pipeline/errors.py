"""Ways in which a run ends early through no fault of its settings."""


class RunError(RuntimeError):
    """The work cannot go on. The message says why; the command exits with 1."""


class Stopped(BaseException):
    """Unwinds the thread of a run that was interrupted and has already been closed."""
