"""Tables of poses, such as a run's `poses.csv`, to start a refinement from."""

from __future__ import annotations

import os

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.io.feature_tables import parse_table
from flowvision.io.files import File, reading


def read_poses(path: str | os.PathLike[str]) -> dict[str, Array]:
    """Columns by their names in lower case. A model's name stays text, even if it is a part number."""
    try:
        with reading():
            table = parse_table(File(os.fspath(path)).content(), texts=("model",))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return {name.lower(): column for name, column in table.items()}
