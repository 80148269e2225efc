"""Grammar files."""

from __future__ import annotations

import os

from flowvision.engine.errors import InputError
from flowvision.io.documents import Format, read_document
from flowvision.vision.syntax.grammar import Grammar


def decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8") from None


def parse_grammar(content: bytes) -> Grammar:
    return Grammar(decoded(content))


def read_grammar(path: str | os.PathLike[str]) -> Grammar:
    """The grammar in a file, or the shipped one of this name."""
    return Grammar.of(read_document(path, Grammar))


FORMATS = {Grammar: Format((".grammar", ".txt", ".bnf"), parse_grammar)}
