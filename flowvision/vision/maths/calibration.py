"""Camera files as OpenCV, ROS and people's own scripts write them, turned into the fields of a `Camera`."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from flowvision.engine.errors import InputError, unknown
from flowvision.engine.values import Array

COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4")
# Spellings are compared in lower case, without punctuation.
SPELLINGS = {
    "matrix": r"(cam(era)?|intrinsics?)(mat(rix)?|mtx|k)|intrinsics?|k(matrix)?|m|mtx|matrix",
    "distortion": r"(cam(era)?)?dist(ortion)?(coef+(icient)?s?|param(eter)?s|matrix|vector)?|d|coef+s",
    "model": r"(distortion|camera|lens)?model(type)?",
    "size": r"(im(age|g)?|frame)size|size|(camera)?resolution|dim",
    "width": r"(im(age|g)?|frame)?width|w",
    "height": r"(im(age|g)?|frame)?height|h",
    "cx": r"cx|ppx",
    "cy": r"cy|ppy",
} | {name: name for name in ("fx", "fy", "skew", *COEFFICIENTS)}
# The names that ROS, Kalibr, COLMAP and RealSense have for the supported model, and for its special cases.
PLAIN_MODELS = (
    r"|none|pinhole|plumbbob|rational(polynomial)?|radtan|radialtangential|(full)?opencv|brownconrady"
)
LARGEST_SKEW = 0.1  # It moves a point 45° off the axis by so many pixels.
JSON_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
UNDISTORT_FIRST = "undistort the images, and give the pinhole camera of the result"


def read_calibration(path: Path) -> Any:
    """The content of a JSON, YAML, XML or NumPy .npz file."""
    import yaml

    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the camera file: {error.strerror}") from None
    text = content.decode(json.detect_encoding(content), "replace").strip()
    try:
        if content.startswith(b"PK\x03\x04"):
            kind = "a NumPy archive"
            with np.load(io.BytesIO(content)) as arrays:
                return {key: arrays[key] for key in arrays if _meaning(key)}
        if text.startswith("{") or path.suffix.lower() == ".json":
            kind = "JSON"
            return json.loads(JSON_STRING_OR_COMMENT.sub(r"\1", text))  # OpenCV writes comments.
        if text.startswith("<"):
            kind = "XML"
            return _xml_content(ElementTree.fromstring(text))
        kind = "YAML, JSON or XML"
        # This loader ignores tags, such as !!opencv-matrix, and leaves every number as text.
        documents = yaml.load_all(re.sub(r"^%YAML[^\r\n]*", "", text), yaml.BaseLoader)
        return _with_numbers(next(filter(None, documents), None))
    except (ValueError, SyntaxError, RecursionError, yaml.YAMLError, zipfile.BadZipFile) as error:
        raise InputError(f"the camera file is not {kind}: {' '.join(str(error).split())}") from None


def _xml_content(element: ElementTree.Element) -> Any:
    if len(element):
        return {child.tag: _xml_content(child) for child in element}
    words = [_number(word.strip('"')) for word in "".join(element.itertext()).split()]
    return words[0] if len(words) == 1 else words


def _with_numbers(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _with_numbers(value) for key, value in content.items()}
    return [_number(each) for each in content] if isinstance(content, list) else _number(content)


def _number(text: Any) -> Any:
    try:
        return float(text)
    except (TypeError, ValueError):
        return text


def _plain(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def _meaning(key: Any) -> str | None:
    # A key that may hold distortion is never passed over in silence.
    doubtful = "doubtful" if re.search(r"dist(?!ance)|coef|fisheye|^xi$", _plain(key)) else None
    return next((name for name, pattern in SPELLINGS.items() if re.fullmatch(pattern, _plain(key))), doubtful)


def _holds_camera(content: Any) -> bool:
    return isinstance(content, Mapping) and any(_meaning(key) in ("fx", "matrix") for key in content)


def camera_fields(content: Any) -> dict[str, Any]:
    """Beside a camera matrix, keys that say nothing of the lens are ignored. Beside `fx` they are refused."""
    if not isinstance(content, Mapping):
        raise InputError("a camera has the keys fx, fy, cx and cy, or is an OpenCV or ROS calibration file")
    inner = [str(key) for key, value in content.items() if _holds_camera(value)]
    if len(inner) > 1:
        raise InputError(f"the file holds several cameras, {' and '.join(inner)}; save one of them alone")
    if inner and not any(_meaning(key) == "fx" for key in content):
        return camera_fields(content[inner[0]])
    if not _holds_camera(content):
        listed = ", ".join(map(str, content)) or "none"
        raise InputError(
            f"a camera needs 'camera_matrix', or fx, fy, cx and cy, but its keys are {listed:.200}"
        )
    _check_model(content)
    keys = _keys_by_meaning(content)
    fields: dict[str, Any] = {
        name: content[keys[name]] for name in ("fx", "fy", "cx", "cy", "width", "height") if name in keys
    }
    if "matrix" in keys:
        fields |= _intrinsics(keys["matrix"], content[keys["matrix"]])
    if "skew" in keys:
        _check_skew(_numbers(keys["skew"], content[keys["skew"]], 1)[0])
    if "size" in keys and not fields.keys() >= {"width", "height"}:
        size = content[keys["size"]]
        if isinstance(size, Mapping) and "width" in size:
            size = [size["width"], size.get("height")]
        fields["width"], fields["height"] = _numbers(keys["size"], size, 2)
    if "distortion" in keys:
        given = content[keys["distortion"]]
        fields["distortion"] = () if given is None else _numbers(keys["distortion"], given)
    elif named := [index for index, name in enumerate(COEFFICIENTS) if name in keys]:
        names = COEFFICIENTS[: named[-1] + 1]
        fields["distortion"] = [content[keys[name]] if name in keys else 0 for name in names]
    return fields


def _keys_by_meaning(content: Mapping[Any, Any]) -> dict[str, Any]:
    meanings = {key: _meaning(key) for key in content}
    keys: dict[str, Any] = {}
    for key, meaning in meanings.items():
        if "fisheye" in _plain(key) or meaning == "model":
            continue
        is_stray = meaning in (None, "doubtful") and "matrix" not in meanings.values()
        if is_stray or (meaning == "doubtful" and "distortion" not in meanings.values()):
            known = ["fx", "fy", "cx", "cy", "distortion", "width", "height"]
            raise InputError(unknown("camera key", str(key), known))
        if meaning and keys.setdefault(meaning, key) != key and meaning in ("matrix", "distortion"):
            raise InputError(f"the camera has both '{keys[meaning]}' and '{key}'; keep one")
    return keys


def _check_model(content: Mapping[Any, Any]) -> None:
    for key, value in content.items():
        is_set = str(value).lower() not in ("0", "0.0", "false", "none")
        # Only the model tells a fisheye's four coefficients from k1, k2, p1, p2. DIM is its usual recipe's.
        if (is_set and re.search(r"fisheye|^xi$", _plain(key))) or (key == "DIM" and "D" in content):
            raise InputError(
                f"'{key}' marks a fisheye calibration, which is not supported; {UNDISTORT_FIRST}"
            )
        names_a_lens = _plain(key) != "cameramodel" or re.search(r"fish|omni|equi|kannala|mei", _plain(value))
        if _meaning(key) == "model" and names_a_lens and not re.fullmatch(PLAIN_MODELS, _plain(value)):
            raise InputError(
                f"the camera's '{key}' is '{value}', but fisheye and other lens models than OpenCV's "
                f"standard one are not supported; {UNDISTORT_FIRST}"
            )


def _numbers(key: Any, value: Any, count: int | None = None) -> Array:
    try:
        numbers = np.asarray(value["data"] if isinstance(value, Mapping) else value, float).ravel()
    except (KeyError, TypeError, ValueError):
        raise InputError(f"the camera's '{key}' must hold numbers, not {value!r:.60}") from None
    if count not in (None, len(numbers)):
        raise InputError(f"the camera's '{key}' has {len(numbers)} numbers where {count} are due")
    return numbers


def _intrinsics(key: Any, value: Any) -> dict[str, float]:
    if _plain(key) == "intrinsics" and len(four := _numbers(key, value)) == 4:
        return dict(zip(("fx", "fy", "cx", "cy"), four, strict=True))
    fx, skew, cx, below, fy, cy, *last_row = _numbers(key, value, 9)
    if below or last_row != [0, 0, 1]:
        hint = "; it seems to be transposed" if last_row[0] and not cx else ""
        raise InputError(f"the camera's '{key}' must have the rows fx 0 cx, 0 fy cy and 0 0 1{hint}")
    _check_skew(skew)
    return {"fx": fx, "fy": fy, "cx": cx, "cy": cy}


def _check_skew(skew: float) -> None:
    if not abs(skew) <= LARGEST_SKEW:
        raise InputError(f"the camera has a skew of {skew:g}, which is not supported; calibrate without skew")
