"""Grammar files."""

from __future__ import annotations

import os

from flowvision.io.documents import read_document
from flowvision.io.files import decoded
from flowvision.vision.syntax.grammar import Grammar


def parse_grammar(content: bytes) -> Grammar:
    return Grammar(decoded(content))


def read_grammar(path: str | os.PathLike[str]) -> Grammar:
    """The grammar in a file, or the shipped one of this name."""
    return Grammar.of(read_document(path, Grammar))
