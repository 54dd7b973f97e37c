"""Where stores are: a URI's file, and the store that was used last."""

import contextlib
from pathlib import Path

from kernels.backends.cpu import cache_folder
from pipeline.passwords import without_password


def sqlite_file(uri: str) -> Path | None:
    """The file behind a SQLite URI, as SQLAlchemy reads it; None for any other store."""
    if not uri.startswith("sqlite"):
        return None
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "").absolute()


def sqlite_uri(file: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(file.absolute())).render_as_string()


def remember(uri: str) -> None:
    """Keep `uri` for a `paclab ui` in some other folder, unless it holds a password."""
    if without_password(uri) == uri:
        with contextlib.suppress(OSError):
            (cache_folder() / "last-store").write_text(uri, encoding="utf-8")


def last_used() -> str | None:
    note = cache_folder() / "last-store"
    return note.read_text(encoding="utf-8") if note.exists() else None
