"""Versioned TOML files that people write, and the paths in them."""

from __future__ import annotations

import os
import posixpath
import tomllib
from collections.abc import Collection
from typing import Any

from flowvision.engine.errors import InputError, unknown
from flowvision.engine.places import is_url
from flowvision.io.files import File, decoded, reading


def parse_toml(content: bytes, newest: int, sections: Collection[str]) -> dict[str, Any]:
    """A later version is refused before its keys are, since it may have new ones."""
    try:
        document = tomllib.loads(decoded(content))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"cannot read it as TOML: {error}") from None
    if type(version := document.get("version")) is int and version > newest:
        raise InputError(f"it has format version {version}; upgrade flowvision, which reads {newest}")
    for key in sorted(document.keys() - set(sections)):
        raise InputError(unknown("key", key, sections))
    return document


def read_toml(url: str, what: str, newest: int, sections: Collection[str]) -> dict[str, Any]:
    """The file must state its version."""
    with reading():
        content = File(url).content()
    document = parse_toml(content, newest, sections)
    if type(version := document.get("version")) is not int or version < 1:
        raise InputError(f"{what} begins with version = {newest}")
    return document


def beside(url: str, key: str, path: Any) -> str:
    if not isinstance(path, str):
        raise InputError(f"'{key}' cannot be {path!r}: it should be a path")
    # A set that was written on Windows should work anywhere.
    path = os.path.expanduser(path.replace("\\", "/"))
    return path if is_url(path) else posixpath.join(posixpath.dirname(url.replace(os.sep, "/")), path)
