"""Inputs that are no rasters, such as point lists: small enough to be read whole."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, ClassVar, Self

import xxhash

from flowvision.engine.boxes import Box
from flowvision.engine.codec import decode, encode
from flowvision.engine.errors import InputError
from flowvision.engine.fingerprint import digest
from flowvision.engine.rasters import Patch, Raster, Template
from flowvision.engine.sources import Source, is_array
from flowvision.engine.values import Value


class Document(Value):
    """A value that can be a graph's input. A graph file names it by its class, once a node takes it.

    An input whose class sets `is_model` is a model set; any other has one member for each scene.
    """

    is_model: ClassVar[bool] = False

    @classmethod
    def is_one(cls, given: Any) -> bool:
        """Whether this is the data of one document, as opposed to a path or a collection."""
        return isinstance(given, Document) or is_array(given)

    @classmethod
    def of(cls, given: Any) -> Self:
        """The document for data that is held in memory."""
        if not isinstance(given, cls):
            raise InputError(f"{given!r:.60} is no {cls.__name__}")
        return given


InputKind = type[Raster] | type[Document]


def is_input_kind(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Raster | Document)


def is_model_kind(kind: InputKind) -> bool:
    return kind.is_model if issubclass(kind, Document) else issubclass(kind, Template)


class DocumentSource(Source):
    """It has no pixels, and counts as a single tile."""

    @abstractmethod
    def load(self) -> Document: ...

    def frame(self) -> Box:
        return Box(0, 0, 1, 1)

    def read(self, box: Box) -> Patch:
        raise InputError(f"{self.location} is no image")

    def content_digest(self, memory: object) -> str:
        return document_digest(self.load())


class HeldDocument(DocumentSource):
    def __init__(self, kind: type[Document], given: Any, name: str = "array") -> None:
        self.kind, self.given, self.name = kind, given, name

    def load(self) -> Document:
        return self.kind.of(self.given)


class StoredDocument(DocumentSource):
    """A document in the cache's encoding, as a saved matcher holds its models."""

    def __init__(self, name: str, packed: bytes) -> None:
        self.name, self.packed = name, packed
        self.content = None  # It needs no note of its digest, which is that of what it was made from.

    @classmethod
    def of(cls, name: str, document: Document) -> StoredDocument:
        return cls(name, _packed(document))

    def load(self) -> Document:
        document: Document = decode(memoryview(self.packed))
        return document


def document_digest(document: Document) -> str:
    """Of what was read, not of the file, so that a key always belongs to the value that nodes get."""
    return digest(xxhash.xxh3_128_hexdigest(_packed(document)))


def _packed(document: Document) -> bytes:
    return b"".join(map(bytes, encode(document)))
