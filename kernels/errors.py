"""The one error that blames the input rather than the program."""


class InputError(ValueError):
    """Bad settings or data. The message names the cause and the remedy; the command exits with 2."""
