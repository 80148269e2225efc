"""Versioned TOML files that people write, and the paths in them."""

from __future__ import annotations

import os
import posixpath
import tomllib
from collections.abc import Sequence
from typing import Any

from flowvision.engine.errors import InputError, unknown
from flowvision.engine.places import is_url
from flowvision.io.files import File


def read_toml(url: str, what: str, newest: int, sections: Sequence[str]) -> dict[str, Any]:
    try:
        with File(url).open() as file:
            document = tomllib.loads(file.read().decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"cannot read it as TOML: {error}") from None
    if type(version := document.get("version")) is not int or version < 1:
        raise InputError(f"{what} begins with version = {newest}")
    if version > newest:
        raise InputError(f"it has format version {version}; upgrade flowvision, which reads {newest}")
    for key in sorted(document.keys() - set(sections)):
        raise InputError(unknown("key", key, sections))
    return document


def beside(url: str, key: str, path: Any) -> str:
    if not isinstance(path, str):
        raise InputError(f"'{key}' cannot be {path!r}: it should be a path")
    # A set that was written on Windows should work anywhere.
    path = os.path.expanduser(path.replace("\\", "/"))
    return path if is_url(path) else posixpath.join(posixpath.dirname(url.replace(os.sep, "/")), path)
