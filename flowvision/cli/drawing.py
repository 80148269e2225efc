"""`flowvision draw`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from flowvision.catalog import ready_graphs
from flowvision.cli.graph_command import invoke
from flowvision.cli.running import WORK_OPTIONS, run_options
from flowvision.engine.errors import GraphError
from flowvision.graph import Graph
from flowvision.views.drawing import save_diagram

out_option = click.option(
    "--out", default="graph.svg", show_default=True, metavar="FILE", help="An .svg, .png, .pdf or .dot file."
)


@contextmanager
def _writing(out: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise click.ClickException(f"cannot write {out}: {error.strerror}") from error
    click.echo(out)


def _draw_graph(graph: Graph, sweep: dict[str, list[Any]], values: dict[str, Any]) -> None:
    if sweep and not values["images"]:
        raise click.UsageError("a sweep is drawn for some images; give them after the graph")
    with _writing(values["out"]):
        graph.draw(values["out"], **(run_options(sweep, values) if values["images"] else {}))


@click.command()
@click.argument("run", type=click.Path(exists=True, path_type=Path))
@out_option
def _draw_run(run: Path, out: str) -> None:
    """Draw a finished run, from its folder or its run.json."""
    path = run / "run.json" if run.is_dir() else run
    try:
        # The first releases recorded only the nodes.
        diagram = {"inputs": {}, "outputs": {}} | json.loads(path.read_bytes())
        with _writing(out):
            save_diagram(diagram, out)
    except GraphError:
        raise
    except OSError as error:
        raise click.ClickException(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise click.ClickException(f"{path} is not the record of a run: {error}") from error


def draw_command(context: click.Context, arguments: list[str]) -> None:
    scout = click.Command(None, params=_draw_run.params[1:], add_help_option=False)
    lenient = {"ignore_unknown_options": True, "allow_extra_args": True, "resilient_parsing": True}
    first = next(iter(scout.make_context(None, list(arguments), None, **lenient).args), "")
    if (
        first
        and first not in ready_graphs()
        and (Path(first).is_dir() or Path(first).suffix.lower() == ".json")
    ):
        _draw_run.invoke(_draw_run.make_context(context.info_name, arguments, context.parent))
    else:
        invoke(context, arguments, [out_option, *WORK_OPTIONS], _draw_graph, needs_inputs=False)
