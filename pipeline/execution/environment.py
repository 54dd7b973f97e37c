"""Keeps the caller's environment variables as they were."""

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def overlaid(**variables: str) -> Iterator[None]:
    """Sets variables for the block, then undoes that and whatever the block has added."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
