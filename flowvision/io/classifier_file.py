"""A classifier as JSON: numbers and names only, which come back to the bit."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import numpy as np
import pydantic

from flowvision.engine.errors import InputError
from flowvision.engine.places import replacing
from flowvision.io.files import File, reading
from flowvision.vision.statistics.classifier import Classifier
from flowvision.vision.statistics.eigenspace import packed
from flowvision.vision.statistics.gaussians import Gaussians

FORMAT_VERSION: Final = 1
Positive = pydantic.PositiveFloat


class _Content(pydantic.BaseModel, extra="forbid", allow_inf_nan=False, defer_build=True):
    format: Literal["flowvision classifier"] = "flowvision classifier"
    version: Literal[1]
    classes: tuple[str, ...]
    features: tuple[str, ...]
    model: str
    counts: list[int]
    priors: list[Positive]
    freedom: Positive
    stretch: Positive
    temperature: Positive
    gains: list[list[float]] | None
    boundary: float | None
    reject: Annotated[float, pydantic.Field(gt=0, lt=1)] | None
    polarity: Literal["bright", "dark"] | None
    centre: list[float]
    axes: list[list[float]]
    means: list[list[float]]
    whiteners: list[list[list[float]]]
    log_determinants: list[float]


def classifier_text(classifier: Classifier) -> str:
    parts = vars(classifier) | vars(classifier.gaussians)
    del parts["gaussians"]
    plain: Any = {
        name: part.tolist() if isinstance(part, np.ndarray) else part for name, part in parts.items()
    }
    return _Content(version=FORMAT_VERSION, **plain).model_dump_json()


def write_classifier(classifier: Classifier, path: str | os.PathLike[str]) -> None:
    """Save a classifier as JSON. The file takes its name only once it is whole."""
    with replacing(Path(path)) as file:
        file.write(classifier_text(classifier).encode())


def _build(content: _Content) -> Classifier:
    """Every shape is checked, since the kernels check no index."""
    classes, size = len(content.classes), len(content.features)
    rank = len(content.means[0]) if content.means else size
    shapes = {
        "priors": (classes,),
        "centre": (size,),
        "axes": (size, size),
        "means": (classes, min(rank, size)),
        "whiteners": (classes if content.whiteners else 0, rank, rank),
        "log_determinants": (classes,),
    } | ({"gains": (classes, classes)} if content.gains else {})
    if content.boundary is not None and (classes, size, rank) != (2, 1, 1):
        raise ValueError("a boundary needs two classes and one feature")
    parts = content.model_dump(exclude={"format", "version"})
    parts |= {name: packed(np.reshape(parts[name], shape)) for name, shape in shapes.items()}
    parts["counts"] = np.array(content.counts, int).reshape(classes)
    gaussians = Gaussians(**{name: parts.pop(name) for name in Gaussians.__match_args__})
    return Classifier(gaussians=gaussians, **parts)


def read_classifier(path: str | os.PathLike[str]) -> Classifier:
    """Load a classifier from a file or URL. Nothing in it is run."""
    with reading(), File(os.fspath(path)).open() as file:
        text = file.read()
    try:
        content = json.loads(text)
        version = content.get("version") if isinstance(content, dict) else None
        if not isinstance(version, int) or version <= FORMAT_VERSION:
            return _build(_Content.model_validate(content))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        reason = f"{'.'.join(map(str, problem['loc'][:1]))}: {problem['msg']}"
        raise InputError(f"this is no saved classifier, or is damaged: {reason}") from None
    except ValueError as error:
        raise InputError(f"this is no saved classifier, or is damaged: {error}") from None
    raise InputError(f"it has format version {version}; upgrade flowvision, which reads {FORMAT_VERSION}")
