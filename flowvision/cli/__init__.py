"""The `flowvision` command. Commands import what they need when they run, so that help is instant."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from flowvision import __version__
from flowvision.cli.cache import cache
from flowvision.cli.options import plugin_option
from flowvision.engine.errors import FlowvisionError, describe

PASS_ON = {"ignore_unknown_options": True, "help_option_names": []}


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except Exception as error:
            is_from_a_node = any(note.startswith("in node") for note in getattr(error, "__notes__", ()))
            if not isinstance(error, FlowvisionError) and not is_from_a_node:
                raise
            # An error that lists models keeps its lines.
            is_plain = isinstance(error, FlowvisionError) and not hasattr(error, "__notes__")
            raise click.ClickException(str(error) if is_plain else describe(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """Find known shapes, regions, edges and lines in images of any size. Try `flowvision demo`."""


@main.command()
@click.option(
    "--out", default="flowvision-demo", show_default=True, metavar="DIR", help="Where the results go."
)
def demo(out: str) -> None:
    """Find parts in the bundled pictures, and draw what was found."""
    from flowvision.cli.demo import run_demo

    run_demo(Path(out))


@main.command(context_settings=PASS_ON)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def run(context: click.Context, arguments: tuple[str, ...]) -> None:
    """Run a graph on images, and write its outputs to a folder."""
    from flowvision.cli.graph_command import invoke
    from flowvision.cli.running import RUN_OPTIONS, run_graph

    invoke(context, list(arguments), RUN_OPTIONS, run_graph)


@main.command(context_settings=PASS_ON)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def plan(context: click.Context, arguments: tuple[str, ...]) -> None:
    """Say what `run` would compute, what is cached, and why."""
    from flowvision.cli.graph_command import invoke
    from flowvision.cli.running import RUN_OPTIONS, plan_graph

    invoke(context, list(arguments), RUN_OPTIONS, plan_graph)


@main.command(context_settings=PASS_ON)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def models(context: click.Context, arguments: tuple[str, ...]) -> None:
    """Show what is extracted from each model, or why it cannot be used."""
    from flowvision.cli.models import show_models

    show_models(context, list(arguments))


@main.command(context_settings=PASS_ON)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def draw(context: click.Context, arguments: tuple[str, ...]) -> None:
    """Draw a graph; with images, also what is cached. Or draw a finished run, given its folder."""
    from flowvision.cli.drawing import draw_command

    draw_command(context, list(arguments))


@main.command()
def graphs() -> None:
    """List the ready graphs."""
    from flowvision.cli.listing import list_graphs

    list_graphs()


@main.command()
@click.argument("ops", nargs=-1)
@plugin_option
def nodes(ops: tuple[str, ...], plugin: tuple[str, ...]) -> None:
    """List the nodes, or describe the named ones in full."""
    from flowvision.cli.listing import list_nodes

    list_nodes(ops, plugin)


main.add_command(cache)
