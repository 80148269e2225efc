"""Model-set files: TOML that gives each model its source and settings."""

from __future__ import annotations

import os
import posixpath
import tomllib
from typing import Any

from flowvision.engine.errors import InputError, unknown
from flowvision.engine.places import is_url
from flowvision.io.files import File
from flowvision.io.models.model import Model

FORMAT_VERSION = 1
SECTIONS = ("version", "defaults", "models")


def read_model_set(url: str) -> tuple[dict[str, Model], list[str]]:
    """The models by name, and what is wrong with the others."""
    document = _parse(url)
    defaults, entries = document.get("defaults", {}), document.get("models")
    if not isinstance(entries, dict) or not entries:
        raise InputError('it has no models; give each a table like [models.nut] with source = "nut.png"')
    try:
        _model({"source": ""} | _table(defaults), url)
    except InputError as error:
        raise InputError(f"[defaults]: {error}") from None
    models, problems = {}, []
    for name, entry in entries.items():
        try:
            models[name] = _model(defaults | _table({"source": entry} if type(entry) is str else entry), url)
        except InputError as error:
            problems.append(f"model '{name}': {error}")
    return models, problems


def _parse(url: str) -> dict[str, Any]:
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
        raise InputError(f"a model set begins with version = {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        raise InputError(f"it has format version {version}; upgrade flowvision, which reads {FORMAT_VERSION}")
    for key in sorted(document.keys() - set(SECTIONS)):
        raise InputError(unknown("key", key, SECTIONS))
    return document


def _table(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise InputError(f"this should be a table of keys, not {entry!r:.40}")
    return entry


def _model(entry: dict[str, Any], url: str) -> Model:
    if "source" not in entry:
        raise InputError("'source' is missing; give the path of a picture or a drawing")
    return Model(**entry | {key: _beside(url, key, entry[key]) for key in ("source", "mask") if key in entry})


def _beside(url: str, key: str, path: Any) -> str:
    if not isinstance(path, str):
        raise InputError(f"'{key}' cannot be {path!r}: it should be a path")
    # A set that was written on Windows should work anywhere.
    path = os.path.expanduser(path.replace("\\", "/"))
    return path if is_url(path) else posixpath.join(posixpath.dirname(url.replace(os.sep, "/")), path)
