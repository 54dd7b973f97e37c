"""Hides the passwords in URIs before they are printed, saved or uploaded."""

import re


def _hidden(text: str, spaces: str = "", quotes: str = "") -> str:
    # A database's password may hold `/` and `@`, so it runs to the last `@`. A web server's port is not one.
    after_user = rf"\b(?!https?://[^/:@]*:\d+/)([\w+]+://[^\s/:@]*:)[^\n{spaces}]*(?=@)"
    in_query = rf"([?&;]password=)[^\n&{spaces}{quotes}]*"
    return re.sub(f"{after_user}|{in_query}", r"\1\2***", text) if "://" in text else text


def without_password(address: str) -> str:
    """For one URI, or one override that ends in it."""
    return _hidden(address)


def redacted(text: str) -> str:
    """For running text, such as an error, in which a space or a quote ends a URI."""
    return _hidden(text, r"\s", "'\"")
