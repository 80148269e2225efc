"""Model files: TOML that declares a model's parts, and the lengths and angles that move them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from flowvision.engine.errors import InputError, unknown
from flowvision.io.meshes import read_mesh
from flowvision.io.toml_file import beside, read_toml
from flowvision.vision.viewpoint.articulated import ArticulatedModel
from flowvision.vision.viewpoint.parts import Hinge, Joint, Parameter, Part, Slide, Stretch

FORMAT_VERSION = 1
SECTIONS = ("version", "parameters", "parts")
JOINTS = {"hinge": Hinge, "slide": Slide, "stretch": Stretch}
PART_KEYS = ("parent", "origin", "joints", "points", "mesh", "vertices", "faces")
MIRROR_KEYS = ("mirror", "across", "parent")


def read_articulated(path: str | os.PathLike[str]) -> ArticulatedModel:
    """Read a model file for `solve_viewpoint`. The paths of its meshes start from the file's folder."""
    url = os.fspath(path)
    with _within(url):
        document = read_toml(url, "a model file", FORMAT_VERSION, SECTIONS)
        parameters = {}
        for name, entry in _table(document.get("parameters", {}), "parameters").items():
            with _within(f"the parameter '{name}'"):
                parameters[name] = _parameter(entry)
        return ArticulatedModel(_parts(_table(document.get("parts", {}), "parts"), url), parameters)


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _table(entry: Any, what: str) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise InputError(f"{what} should be a table of keys, not {entry!r:.40}")
    return entry


def _check_keys(entry: dict[str, Any], known: Sequence[str], *required: str) -> None:
    for key, value in entry.items():
        if key not in known:
            raise InputError(unknown("key", key, known))
        if key in ("parent", "mirror", *JOINTS) and not isinstance(value, str):
            raise InputError(f"'{key}' should be a name in quotes, not {value!r:.40}")
    for key in required:
        if key not in entry:
            raise InputError(f"'{key}' is missing")


def _parameter(entry: Any) -> Parameter:
    if not isinstance(entry, dict):
        return Parameter(entry)
    _check_keys(entry, ("value", "min", "max"), "value")
    return Parameter(**entry)


def _parts(entries: dict[str, Any], url: str) -> dict[str, Part]:
    if not entries:
        raise InputError("it has no parts; give each a table like [parts.body]")
    parts: dict[str, Part] = {}
    images: dict[str, str] = {}
    for name, entry in entries.items():
        with _within(f"the part '{name}'"):
            if "mirror" not in _table(entry, "it"):
                parts[name] = _part(entry, url)
                continue
            _check_keys(entry, MIRROR_KEYS, "across")
            if entry["mirror"] not in parts:
                raise InputError(unknown("earlier part", entry["mirror"], parts))
            original = parts[entry["mirror"]]
            # A left flap hangs on the left wing, if the right flap's parent has such an image.
            parent = entry.get("parent") or images.get(f"{original.parent} {entry['across']}")
            parts[name] = original.mirrored(entry["across"], parent)
            images[f"{entry['mirror']} {entry['across']}"] = name
    return parts


def _part(entry: dict[str, Any], url: str) -> Part:
    _check_keys(entry, (*PART_KEYS, "mirror"))
    fields: dict[str, Any] = dict(entry, points=_table(entry.get("points", {}), "'points'"))
    joints = entry.get("joints", [])
    fields["joints"] = [_joint(each) for each in (joints if isinstance(joints, list) else [joints])]
    if "mesh" in entry:
        if "vertices" in entry or "faces" in entry:
            raise InputError("give either 'mesh', or 'vertices' and 'faces'")
        path = beside(url, "mesh", fields.pop("mesh"))
        with _within(path):
            fields["vertices"], fields["faces"] = read_mesh(path)
            if not len(fields["faces"]):
                raise InputError("the mesh has no faces")
    return Part(**fields)


def _joint(entry: Any) -> Joint:
    _check_keys(_table(entry, "a joint"), (*JOINTS, "axis", "factor"), "axis")
    if len(kinds := [kind for kind in JOINTS if kind in entry]) != 1:
        raise InputError(f"a joint names its parameter as one of {', '.join(JOINTS)}")
    return JOINTS[kinds[0]](entry[kinds[0]], entry["axis"], entry.get("factor", 1.0))
