"""The MLflow store's address: absolute, so that it holds from any folder."""

import os
import urllib.parse

from pipeline.passwords import without_password

_SQLITE = "sqlite:///"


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
