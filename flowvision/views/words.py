"""Amounts and names as people read them."""

from __future__ import annotations

import re

from flowvision.engine.places import is_url


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def in_seconds(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:,.{1 if seconds < 100 else 0}f} s"
    return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"


def in_bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def printable(text: str) -> str:
    """XML has no control characters, and UTF-8 no undecodable bytes of a file's name."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def without_secrets(text: str) -> str:
    """A report is passed around, so a URL in it loses its user, password and query."""
    if not is_url(text):
        return text
    return re.sub(r"\?[^\s]+", "?…", re.sub(r"(?<=://)[^/\s]*@", "…@", text))
