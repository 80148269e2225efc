"""Grammar files."""

from __future__ import annotations

from flowvision.engine.errors import InputError
from flowvision.vision.syntax.grammar import Grammar


def decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8") from None


def parse_grammar(content: bytes) -> Grammar:
    return Grammar(decoded(content))
