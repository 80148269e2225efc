"""Turning what users give as models into named sources. No pixel is read."""

from __future__ import annotations

import copy
import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

from flowvision.engine.errors import InputError
from flowvision.engine.lazy import Input, Lazy
from flowvision.engine.rasters import Template
from flowvision.engine.sources import ArraySource, Source
from flowvision.io.formats import SUFFIXES
from flowvision.io.image_file import ImageFile
from flowvision.io.images import as_entries, find_source, identity, short_names, sources_in
from flowvision.io.models.drawing_file import DRAWING_SUFFIXES, DrawingFile
from flowvision.io.models.model import Model, check_keys
from flowvision.io.models.model_set import read_model_set
from flowvision.io.models.source import ModelSource
from flowvision.vision.matching.controls import ModelSettings

# A PDF among the models is their data sheet, unless it is named.
MODEL_SUFFIXES = (*(each for each in SUFFIXES if each != ".pdf"), *DRAWING_SUFFIXES)


def read_models(models: Any) -> Lazy:
    """A lazy set of templates: pictures, drawings or model sets, given as for `read`, or a dict by name.

    Wrap one in `Model` to give it a mask or settings.
    """
    return Lazy(Input(Template, find_models(models)))


def find_models(given: Any) -> tuple[Source, ...]:
    """In the order of their names. A file is named by its stem, and counts once if it is given twice."""
    if isinstance(given, Mapping):
        named, unnamed = [_named(str(name), each) for name, each in given.items()], {}
    else:
        named, unnamed = [], dict[object, Source]()
        for array_name, each in as_entries(given):
            if isinstance(each, str | os.PathLike) and os.fspath(each).lower().endswith(".toml"):
                named += _members(os.path.expanduser(each))
                continue
            for source in _sources(each, array_name):
                url = identity(getattr(source, "source", None))
                unnamed.setdefault(url if isinstance(each, str | os.PathLike) else len(unnamed), source)
    for name, source in zip(short_names(list(unnamed.values())), unnamed.values(), strict=True):
        source.name = name
    if not (models := sorted([*named, *unnamed.values()], key=lambda source: source.name)):
        raise InputError("no models were given")
    for name, count in Counter(source.name for source in models).items():
        if count > 1:
            raise InputError(f"{count} models are called '{name}'; give each a name of its own")
    return tuple(models)


def _members(url: str) -> list[Source]:
    try:
        models, problems = read_model_set(url)
    except InputError as error:
        raise InputError(f"{url}: {error}") from None
    members = []
    for name, model in models.items():
        try:
            members.append(_named(name, model))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError(f"{url}: " + "\n  ".join(problems))
    return members


def _named(name: str, given: Any) -> Source:
    try:
        if len(sources := _sources(given, "array")) != 1:
            raise InputError(f"its source holds {len(sources)} files where one is needed")
    except InputError as error:
        raise InputError(f"model '{name}': {error}") from None
    sources[0].name = name
    return sources[0]


def _sources(given: Any, array_name: str) -> list[Source]:
    if isinstance(given, Source):
        return [copy.copy(given)]
    model = given if isinstance(given, Model) else Model(given)
    mask = None if model.mask is None else find_source(model.mask)
    found: list[Source] = []
    for source in sources_in(model.source, array_name, MODEL_SUFFIXES):
        settings = model.settings
        if isinstance(source, ArraySource) and source.settings:
            settings = check_keys(ModelSettings, source.settings) | settings
        origin: Source | DrawingFile = source
        if isinstance(source, ImageFile) and source.url.lower().endswith(DRAWING_SUFFIXES):
            origin = DrawingFile(source.url, source.name)
        found.append(ModelSource(origin, mask, model.preparation, settings))
    return found
