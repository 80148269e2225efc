"""What a search would extract from each model: a table, and a picture of each."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flowvision.delivery.draft import Draft, file_name
from flowvision.engine.blueprint import Blueprint, Ref
from flowvision.engine.errors import InputError, describe
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.memo import Memo
from flowvision.engine.options import Options
from flowvision.engine.run import Run
from flowvision.engine.sources import Source
from flowvision.io.tables import CsvWriter
from flowvision.views.model_picture import draw_model
from flowvision.views.solid_picture import draw_solid
from flowvision.vision.matching.index import ModelIndex, index_models
from flowvision.vision.matching.symmetry import CIRCLE
from flowvision.vision.solids.describe import Solid
from flowvision.vision.solids.index import index_solids

MODELS, PICTURES, TABLE = "models", "outlines", "models.csv"
FLAT_COLUMNS = ("size", "symmetry", "levels", "corners", "basis")
SOLID_COLUMNS = ("size", "symmetry", "faces", "groups")
Described = tuple[Any, str, bytes]  # The description or None, the problem, and the picture.


def _describe_flat(shapes: Ref, evaluation: Evaluation, number: int) -> Described:
    template = evaluation.value(Ref(MODELS))
    try:
        shape = evaluation.value(shapes)
    except InputError as error:
        return None, str(error), draw_model(template, None)
    return shape, "", draw_model(template, shape)


def _describe_solid(solids: Ref, evaluation: Evaluation, number: int) -> Described:
    solid = evaluation.value(solids)
    return solid, "", draw_solid(solid)


def write_model_report(
    blueprint: Blueprint, models: Sequence[Source], options: Options, draft: Draft
) -> list[dict[str, str]]:
    """`blueprint` is a search whose settings apply. Returns the table's rows."""
    indexing = next(step for step in blueprint.steps.values() if step.node in (index_models, index_solids))
    is_flat = indexing.node is index_models
    ref, rows = indexing.wires["shapes" if is_flat else "solids"], []
    described: dict[str, Any] = {}
    columns = "model", "label", *(FLAT_COLUMNS if is_flat else SOLID_COLUMNS), "picture", "problem"
    describe_one = functools.partial(_describe_flat if is_flat else _describe_solid, ref)
    stems = _stems([model.name for model in models])
    blueprint = replace(blueprint, outputs={"index": Ref(indexing.name)})
    with draft.opened(), Run(blueprint, {MODELS: models}, options, Memo()) as run:
        draft.reserve_pictures(PICTURES)
        for result in run.attempts(MODELS, describe_one, [ref]):
            row = dict.fromkeys(columns, "") | {"model": result.source.name, "label": result.source.label}
            if result.error:
                row["problem"] = describe(result.error)
            else:
                description, row["problem"], picture = result.value
                row["picture"] = f"{PICTURES}/{stems[result.number]}.png"
                draft.write(row["picture"], picture)
                described |= {result.source.name: description} if description else {}
            rows.append(row)
        if is_flat and described:
            # What votes for a model depends on the rest of the library.
            found = _flat_findings(index_models.function(described, **indexing.values))
        else:
            found = {name: _solid_findings(solid) for name, solid in described.items()}
        rows = [row | found.get(row["model"], {}) for row in rows]
        table = CsvWriter(draft.reserve(TABLE))
        table.add({name: np.array([row[name] for row in rows]) for name in columns})
        table.close()
    return rows


def _stems(names: list[str]) -> list[str]:
    """Distinct, even where a file system ignores case."""
    stems = [file_name(name) for name in names]
    counts = Counter(stem.lower() for stem in stems)
    return [stem if counts[stem.lower()] == 1 else f"{stem}.{number}" for number, stem in enumerate(stems)]


def _flat_findings(index: ModelIndex) -> Mapping[str, dict[str, str]]:
    columns, library = index.columns(), index.library
    bounds = np.searchsorted(library.views["model"], np.arange(len(index) + 1))
    findings = {}
    for name, model, start, stop in zip(index.names, library.models, bounds, bounds[1:], strict=False):
        left, top, right, bottom = model["extent"]
        findings[name] = {
            "size": f"{right - left:.0f} x {bottom - top:.0f}",
            "symmetry": "circle" if model["symmetry"] == CIRCLE else str(model["symmetry"]),
            "levels": " ".join(map(str, np.unique(columns["level"][start:stop]))),
            "corners": str(columns["corners"][start:stop].max()),
            "basis": " and ".join(np.unique(columns["basis"][start:stop])),
        }
    return findings


def _solid_findings(solid: Solid) -> dict[str, str]:
    sizes = np.ptp(solid.wire.vertices, axis=0) * solid.radius
    return {
        "size": " x ".join(f"{size:.4g}" for size in sizes),
        "symmetry": str(solid.symmetry or "axis"),
        "faces": str(len(solid.wire.faces)),
        "groups": str(len(solid.views.bases)),
    }
