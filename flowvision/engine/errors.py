"""Errors whose message is written for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class FlowvisionError(Exception):
    """A fault that the user can mend; the command line prints it without a traceback."""


class GraphError(FlowvisionError, ValueError):
    """A wrong name, type, parameter or option, or a cycle. Raised before any pixel is read."""


class InputError(FlowvisionError, ValueError):
    """An image or model that is missing or cannot be used."""


class StorageError(FlowvisionError):
    """A cache or output location that cannot be used."""


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    """Say that `name` is no `what`, with the near miss if there is one, or else every choice."""
    names = sorted(choices)
    if close := get_close_matches(name, names, n=1):
        return f"unknown {what} '{name}'; did you mean '{close[0]}'?"
    return f"unknown {what} '{name}'; " + (f"choose from {', '.join(names)}" if names else "there are none")


def describe(error: BaseException) -> str:
    """One line with the cause of an error and the notes that say where it arose."""
    cause = str(error) if isinstance(error, FlowvisionError) else f"{type(error).__name__}: {error}"
    notes = getattr(error, "__notes__", ())
    return " ".join([*cause.splitlines(), *(f"({note})" for note in notes)])
