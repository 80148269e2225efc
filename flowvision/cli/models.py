"""`flowvision models`."""

from __future__ import annotations

import contextlib

import click

from flowvision.cli.graph_command import own_option, parse_value
from flowvision.cli.listing import echo_table
from flowvision.cli.running import reporting
from flowvision.delivery.draft import Draft
from flowvision.delivery.model_report import write_model_report
from flowvision.engine.documents import DocumentSource
from flowvision.engine.errors import InputError
from flowvision.engine.options import Options
from flowvision.engine.sources import Source
from flowvision.graph import load
from flowvision.io.documents import find_documents
from flowvision.io.meshes import SUFFIXES as MESH_SUFFIXES
from flowvision.io.models.finding import find_models
from flowvision.vision.matching.shapes import describe_model
from flowvision.vision.maths.camera import Camera
from flowvision.vision.solids.mesh import Mesh


def _find(paths: tuple[str, ...]) -> tuple[Source, ...]:
    """Flat models, unless a mesh is named or there are no others."""
    if any(path.lower().endswith(MESH_SUFFIXES) for path in paths):
        return find_documents(paths, Mesh)
    try:
        return find_models(paths)
    except InputError:
        with contextlib.suppress(InputError):
            return find_documents(paths, Mesh)
        raise


def show_models(context: click.Context, arguments: list[str]) -> None:
    """The options are those of find2d that decide how a model is described."""
    graph = load("find2d")
    steps, parameters = graph.blueprint.steps, graph.blueprint.parameters
    names = [name for name, targets in parameters.items() if steps[targets[0].step].node is describe_model]
    params = [
        click.Argument(["paths"], nargs=-1, required=True),
        click.Option(
            ["--out"], default="flowvision-models", show_default=True, metavar="DIR", help="For the pictures."
        ),
        *(own_option(graph, name, name) for name in names),
    ]
    command = click.Command(None, params=params, help=context.command.help)
    values = command.make_context(context.info_name, arguments, context.parent).params
    settings = {name: parse_value(values[name]) for name in names if values[name] is not None}
    models, draft = _find(values["paths"]), Draft(values["out"])
    if isinstance(models[0], DocumentSource):
        if settings:
            raise click.UsageError(f"--{min(settings).replace('_', '-')} is for flat models, not for meshes")
        # A search needs a camera, but no description depends on it.
        graph, settings = load("find3d"), {"camera": Camera(1, 1, 0, 0)}
    with reporting() as progress:
        blueprint = graph.blueprint.with_settings(settings)
        rows = write_model_report(blueprint, models, Options(progress=progress), draft)
    has_labels = any(row["label"] != row["model"] for row in rows)
    shown = [name for name in rows[0] if name != "picture" and (name != "label" or has_labels)]
    echo_table(shown, [[row[name] for name in shown] for row in rows])
    click.echo("\n" + "\n".join(f"{draft.url}/{name}" for name in draft.files))
    if unusable := sum(bool(row["problem"]) for row in rows):
        raise click.ClickException(f"{unusable} of {len(rows)} models cannot be used")
