"""How many of each model every image should hold."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from flowvision.engine.blueprint import IMAGES
from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.run import Run


class Expectations:
    """Each count is a number, or the least and the most, as a pair or as text: 2, (1, None), "1:", "2:4"."""

    def __init__(self, counts: Mapping[str, Any], run: Run) -> None:
        if not isinstance(counts, Mapping):
            raise GraphError(f"expect takes counts by model, like {{'nut': 2}}, not {counts!r:.40}")
        self.limits = {name: _limits(name, count) for name, count in counts.items()}
        models = [each for axis in run.items.keys() - {IMAGES} for each in run.sources[axis] if counts]
        labels = {model.name: model.label for model in models}
        for name in sorted(counts.keys() - labels.values()) if models else ():
            if name in labels:
                raise GraphError(f"expect: the model '{name}' is reported as '{labels[name]}'; use that")
            raise GraphError(f"expect: {unknown('model', name, set(labels.values()))}")

    def unmet(self, found: Counter[str]) -> str:
        """In words; empty if all is as expected."""
        return "; ".join(
            f"{name}: found {found[name]}, expected {_in_words(least, most)}"
            for name, (least, most) in self.limits.items()
            if found[name] < least or (most is not None and found[name] > most)
        )


def _limits(name: str, count: Any) -> tuple[int, int | None]:
    parts = count if isinstance(count, tuple | list) else [count]
    text = ":".join("" if part is None else str(part) for part in parts).strip()
    if text and (match := re.fullmatch(r"([0-9]*)(?::([0-9]*))?", text)):
        least, most = match[1], match[1] if match[2] is None else match[2]
        if not most or int(least or 0) <= int(most):
            return int(least or 0), int(most) if most else None
    raise GraphError(f"expect: '{name}' cannot be {count!r}; give a count like 2, or a range like 1:3 or 1:")


def _in_words(least: int, most: int | None) -> str:
    return f"at least {least}" if most is None else f"{least}" if least == most else f"{least} to {most}"
