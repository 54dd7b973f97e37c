"""The MLflow store's address: absolute, so that it holds from any folder, and saved without its password."""

import os
import re
import urllib.parse

_PASSWORD = re.compile(r"(://[^:/@\s]*:).*(@)|(\bpassword=)[^&]*")
_SQLITE = "sqlite:///"


def without_password(text: str) -> str:
    return _PASSWORD.sub(r"\1\3***\2", text) if "://" in text else text


def resolved(uri: str | None) -> str:
    """`uri`, else MLFLOW_TRACKING_URI, else mlflow.db here. A saved address gets its password from there."""
    from_environment = os.environ.get("MLFLOW_TRACKING_URI", "")
    if not uri or uri == without_password(from_environment):
        uri = from_environment or "mlflow.db"
    if (uri.startswith(_SQLITE) and "?" not in uri) or (
        uri.endswith((".db", ".sqlite")) and "://" not in uri
    ):
        path = urllib.parse.unquote(uri.removeprefix(_SQLITE)) if uri.startswith(_SQLITE) else uri
        # SQLAlchemy decodes the path, and ends it at a question mark.
        return _SQLITE + os.path.abspath(os.path.expanduser(path)).replace("%", "%25").replace("?", "%3F")
    return uri
