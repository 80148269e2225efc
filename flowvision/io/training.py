"""Training sets: a folder per class, labelled tables, pictures in memory, or a saved classifier."""

from __future__ import annotations

import os
import posixpath
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from flowvision.engine.documents import DocumentSource, HeldDocument
from flowvision.engine.errors import InputError
from flowvision.engine.places import is_url
from flowvision.engine.sources import Source, is_array
from flowvision.engine.values import Array
from flowvision.io.classifier_file import read_classifier
from flowvision.io.documents import FORMATS
from flowvision.io.feature_tables import ROLES, parse_table, with_roles
from flowvision.io.files import File, reading
from flowvision.io.images import as_entries, find_images, find_source
from flowvision.vision.statistics.classifier import Classifier
from flowvision.vision.statistics.features import PLACE
from flowvision.vision.statistics.names import EVERY_FEATURE
from flowvision.vision.statistics.samples import Examples, FeatureTable, TableExamples

TABLE_SUFFIXES = FORMATS["FeatureTable"].suffixes
MOST_CHANNELS = 4
SHORTEST_WORD = 3


class LabelledPicture(DocumentSource):
    def __init__(self, picture: Source, name: str, labels: Any, points: Array | None = None) -> None:
        self.picture, self.name, self.labels, self.points = picture, name, np.array(labels, str), points

    @property
    def location(self) -> str:
        return self.picture.location if hasattr(self.picture, "url") else self.name

    def load(self) -> Examples:
        picture = self.picture.fresh()
        return Examples(self.labels, replace(picture.read(picture.frame()), alpha=None), self.points)


def find_examples(given: Any, kind: type[Examples]) -> tuple[Source, ...]:
    """The members of a training set, sorted by name. Tables are read now, and pictures when needed."""
    is_single = isinstance(given, Classifier) or hasattr(given, "keys")
    found: dict[object, Source] = {}
    for _, entry in [("", given)] if is_single else as_entries(given):
        for source in _sources(entry, kind):
            # A file that is given twice must not be tested on itself.
            url = getattr(getattr(source, "picture", None), "url", None)
            earlier = found.setdefault(url or len(found), source)
            if url and not np.array_equal(vars(earlier)["labels"], vars(source)["labels"]):
                raise InputError(f"{source.location} is given with two different classes")
    if not found:
        raise InputError("the training set has no labelled samples")
    names: set[str] = set()
    for number, source in enumerate(found.values(), 1):
        source.name += f" ({number})" * (source.name in names)
        names.add(source.name)
    return tuple(sorted(found.values(), key=lambda source: source.name))


def _sources(given: Any, kind: type[Examples]) -> list[Source]:
    if isinstance(given, Classifier):
        return [HeldDocument(kind, kind(np.empty(0, str), classifier=given), "classifier")]
    if hasattr(given, "keys"):
        is_table = any(str(name).lower() in ROLES["class"] for name in given)
        return list(_from_table(with_roles(given), "table", "", kind) if is_table else _from_classes(given))
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a training set is a folder, a table or a classifier, not {given!r:.60}")
    path = os.path.expanduser(given)
    if not path.lower().endswith((".json", *TABLE_SUFFIXES)):
        if kind is TableExamples:
            raise InputError(f"{path}: this graph is trained from a table ({', '.join(TABLE_SUFFIXES)})")
        return list(_from_folder(path))
    try:
        if path.lower().endswith(".json"):
            return _sources(read_classifier(path), kind)
        with reading(), File(path).open() as file:
            columns = parse_table(file.read())
        return list(_from_table(columns, os.path.basename(path), os.path.dirname(path), kind))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _from_classes(classes: Mapping[Any, Any]) -> Iterator[Source]:
    for label, pictures in classes.items():
        is_stack = is_array(pictures) and len(pictures.shape) > 2 and pictures.shape[2] > MOST_CHANNELS
        for number, picture in enumerate(find_images(list(pictures) if is_stack else pictures), 1):
            yield LabelledPicture(picture, f"{label}/{number:06}", [label])


def _from_folder(folder: str) -> Iterator[Source]:
    """Its subfolders are the classes. One without subfolders is a class itself, as `train/*` gives them."""
    pictures: Any = find_images(folder)
    root = File(folder if is_url(folder) else os.path.abspath(folder))
    if not root.is_folder:
        raise InputError(f"{folder} is no folder; give a folder per class, a table or a saved classifier")
    paths = [
        posixpath.relpath(*(p.replace(os.sep, "/") for p in (File(e.url).path, root.path))) for e in pictures
    ]
    loose = [picture for picture, path in zip(pictures, paths, strict=True) if "/" not in path]
    if loose and len(loose) < len(paths):
        raise InputError(f"{loose[0].location} is in no class's folder; move it into one, or away")
    for picture, path in zip(pictures, paths, strict=True):
        name = f"{os.path.basename(root.path)}/{path}" if loose else path
        yield LabelledPicture(picture, name, [name.partition("/")[0]])


def _label(cell: Any) -> str:
    """A gap is an empty label. Whole numbers in a column with gaps have become floats."""
    if cell is None or str(cell) == "<NA>" or cell != cell:
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else unicodedata.normalize("NFC", str(cell).strip())


def _labels(column: Array) -> Array:
    """A slip in typing would make a class of its own. Short names, like a and A, may well differ so."""
    labels = np.array(list(map(_label, column.tolist())), str)
    spellings: dict[str, str] = {}
    for label in np.unique(labels).tolist():
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if len(plain) >= SHORTEST_WORD and (other := spellings.setdefault(plain, label)) != label:
            raise InputError(f"the classes '{other}' and '{label}' look like one; spell them alike, or apart")
    return labels


def _from_table(columns: dict[str, Array], name: str, folder: str, kind: type[Examples]) -> Iterator[Source]:
    """Rows without a class are left out, so that only some of a long table need be labelled."""
    if "class" not in columns:
        raise InputError("the table needs a column called class or label")
    labels = _labels(columns.pop("class"))
    if len({len(labels), *map(len, columns.values())}) > 1:
        raise InputError("the table needs columns of one length")
    columns.setdefault("id", np.arange(1, len(labels) + 1))
    columns, labels = {key: column[labels != ""] for key, column in columns.items()}, labels[labels != ""]
    if len(labels) > 20 and len(set(labels)) == len(labels):
        raise InputError("no two rows have the same label; put the classes in a column called class")
    table = FeatureTable.of(columns)
    features = [each for each in table.features if np.isfinite(table.take((each,))).any()]
    if kind is not TableExamples:
        features = [each for each in features if each in EVERY_FEATURE]
    elif "image" in columns:
        features = [each for each in features if each not in (*PLACE, "region")]
    if features:
        table = FeatureTable(tuple(features), table.take(tuple(features)), table.ids)
        yield HeldDocument(kind, kind(labels, table=table), name)
    elif len(labels) and (kind is TableExamples or "image" not in columns):
        raise InputError(
            "the table has no column of numbers"
            if kind is TableExamples
            else "the table has neither a column called image nor features that flowvision measures; "
            "for your own features, use the graph classify_table"
        )
    elif len(labels):
        spelled = {each.lower(): each for each in columns}
        points = table.take((spelled["x"], spelled["y"])) if {"x", "y"} <= spelled.keys() else None
        yield from _listed_pictures(columns["image"].astype(str), labels, points, folder)


def _listed_pictures(paths: Array, labels: Array, points: Array | None, folder: str) -> Iterator[Source]:
    """A path is taken from the table's folder, or else from the working one, as in a run's own tables."""
    if points is not None and not np.isfinite(points).all():
        raise InputError("a labelled row lacks its x or y")
    rows: dict[str, list[int]] = {}
    for number, path in enumerate(paths.tolist()):
        rows.setdefault(path, []).append(number)
    for path, numbers in rows.items():
        beside = path if is_url(path) else os.path.join(folder, path)
        picture = find_source(beside if is_url(beside) or os.path.exists(beside) or not path else path)
        if points is not None:
            yield LabelledPicture(picture, path, labels[numbers], points[numbers])
        else:
            yield from (LabelledPicture(picture, path, [label]) for label in labels[numbers])
