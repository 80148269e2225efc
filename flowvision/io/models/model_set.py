"""Model-set files: TOML that gives each model its source and settings."""

from __future__ import annotations

from typing import Any

from flowvision.engine.errors import InputError
from flowvision.io.models.model import Model
from flowvision.io.toml_file import beside, read_toml

FORMAT_VERSION = 1
SECTIONS = ("version", "defaults", "models")


def read_model_set(url: str) -> tuple[dict[str, Model], list[str]]:
    """The models by name, and what is wrong with the others."""
    document = read_toml(url, "a model set", FORMAT_VERSION, SECTIONS)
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


def _table(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise InputError(f"this should be a table of keys, not {entry!r:.40}")
    return entry


def _model(entry: dict[str, Any], url: str) -> Model:
    if "source" not in entry:
        raise InputError("'source' is missing; give the path of a picture or a drawing")
    return Model(**entry | {key: beside(url, key, entry[key]) for key in ("source", "mask") if key in entry})
