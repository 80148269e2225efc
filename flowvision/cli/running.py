"""`flowvision run` and `flowvision plan`."""

from __future__ import annotations

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from flowvision.cli.listing import echo_table
from flowvision.cli.options import cache_option, plugin_option
from flowvision.engine.options import Progress
from flowvision.graph import Graph
from flowvision.io.tables import TABLE_WRITERS
from flowvision.vision.maths.jit import announcing_compilation

if TYPE_CHECKING:
    from flowvision.delivery.folder import Written

COUNT = click.IntRange(min=1)
LOG_SECONDS = 10
SHOWN_FAILURES = 20
UNEXPECTED_STATUS = 3


def _window(context: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(side) for side in text.split(",")]
    except ValueError:
        raise click.BadParameter("give whole numbers, like 0,0,2000,1000") from None


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _counts(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    counts: dict[str, str] = {}
    for name, _, count in (text.rpartition("=") for text in texts):
        if not name or counts.setdefault(name, count) != count:
            raise click.BadParameter("give one count for each model, like nut=2")
    return counts


_OUTPUT_OPTIONS = [
    click.option(
        "--out",
        default="flowvision-out",
        show_default=True,
        metavar="DIR",
        help="A folder or URL for the results.",
    ),
    click.option(
        "--format",
        type=click.Choice(list(TABLE_WRITERS)),
        default="csv",
        show_default=True,
        help="Of the tables.",
    ),
    click.option(
        "--report",
        type=click.Choice(["bounded", "full"]),
        default="bounded",
        show_default=True,
        help="A full report has every image, pixel and row. It takes the results from the cache.",
    ),
    click.option("--no-report", is_flag=True, help="Skip report.html."),
    click.option(
        "--expect",
        multiple=True,
        callback=_counts,
        metavar="MODEL=N",
        help="Flag images with another count of this model, and exit with 3. Also 1:4 or 1:. Repeatable.",
    ),
]
WORK_OPTIONS = [
    click.option(
        "--set", multiple=True, metavar="NODE.PARAM=VALUE", help="Set any node's parameter. Repeatable."
    ),
    click.option(
        "--sweep", multiple=True, metavar="PARAM=A,B,...", help="Try each of these values. Repeatable."
    ),
    click.option(
        "--window", callback=_window, metavar="X0,Y0,X1,Y1", help="Use only this part of each image."
    ),
    click.option("--mask", metavar="IMAGE", help="Use only the pixels where this image is not zero."),
    click.option(
        "--keep-statistics",
        is_flag=True,
        help="With --window or --mask, take histograms from the whole image.",
    ),
    click.option(
        "--sample", type=COUNT, metavar="N", help="Use only N of the images; of a single image, N squares."
    ),
    click.option(
        "--tile",
        type=COUNT,
        metavar="PIXELS",
        help="The side of a tile. [default: what suits the nodes]",
    ),
    click.option("--workers", type=COUNT, metavar="N", help="Threads. [default: the CPUs allotted]"),
    click.option(
        "--shards", type=COUNT, metavar="N", help="Parts to split a model set into. [default: by its size]"
    ),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster: an address or a scheduler file."
    ),
    cache_option,
    click.option("--no-cache", is_flag=True, help="Neither read nor write the cache."),
    click.option(
        "--force",
        multiple=True,
        metavar="NODE",
        help="Compute this node and what follows it, even if cached.",
    ),
    plugin_option,
]
RUN_OPTIONS = [*_OUTPUT_OPTIONS, *WORK_OPTIONS]


def run_options(sweep: dict[str, list[Any]], values: dict[str, Any]) -> dict[str, Any]:
    names = (
        "window",
        "mask",
        "keep_statistics",
        "sample",
        "tile",
        "workers",
        "shards",
        "scheduler",
        "cache",
        "force",
    )
    options = {name: values[name] for name in names if name in values}
    return {"options": options | {"sweep": sweep} | ({"cache": None} if values["no_cache"] else {})}


@contextmanager
def _progress() -> Iterator[Progress]:
    """Bars on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(what: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > LOG_SECONDS:
                last = time.monotonic()
                click.echo(f"{what}: {done} of {total}", err=True)

        yield log
        return
    from rich import console, markup, progress

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def show(what: str, done: int, total: int) -> None:
            if what not in tasks:
                tasks[what] = bars.add_task(markup.escape(what))
            bars.update(tasks[what], completed=done, total=total, visible=done < total)

        yield show


@contextmanager
def reporting() -> Iterator[Progress]:
    """The setting for work that takes a while."""
    if threading.current_thread() is threading.main_thread():
        # A batch system's request to stop cleans up as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    notice = "Compiling kernels. This happens once, and takes up to a minute."
    with _progress() as progress, announcing_compilation(lambda: click.echo(notice, err=True)):
        yield progress


def write_with_progress(graph: Graph, out: str, **named: Any) -> Written:
    with reporting() as progress:
        return graph.write(out, options={**named.pop("options", {}), "progress": progress}, **named)


def run_graph(graph: Graph, sweep: dict[str, list[Any]], values: dict[str, Any]) -> None:
    from flowvision.delivery.folder import OVERLOADS

    options = run_options(sweep, values)
    written = write_with_progress(
        graph,
        values["out"],
        format=values["format"],
        report=not values["no_report"] and (values.get("report") != "full" or "full"),
        expect=values["expect"],
        **options,
    )
    computed, cached = (
        sum(getattr(node, measure) for node in written.nodes) for measure in ("computed", "cached")
    )
    counts = "".join(f", {_counted(count, 'row')} of {name}" for name, count in written.rows.items())
    if len(written.failed) < max(written.images, 1):
        images = _counted(written.images, "image")
        click.echo(f"{images}{counts}; {computed} pieces computed, {cached} cached.")
        click.echo("\n".join(file for file in written.files if not file.endswith(".ome.zarr")))
    if overloads := written.rows.get(OVERLOADS):
        click.echo(
            f"Warning: the search reached its work bound in {overloads} place{'s' * (overloads != 1)}, so "
            f"objects there may have been missed. {OVERLOADS}.{values['format']} says where. Narrow the "
            "scales or angles, or use fewer models.",
            err=True,
        )
    if written.unexpected:
        summary = f"{len(written.unexpected)} of {written.images} images differ from --expect"
        lines = [f"{image}: {how}" for image, how in written.unexpected.items()]
        click.echo("\n  ".join([f"{summary}; images.csv lists them", *lines[:SHOWN_FAILURES]]), err=True)
    causes = [f"{image}: {cause}" for image, cause in written.failed.items()]
    if len(causes) > 1 or (causes and written.images > 1):
        summary = f"{len(causes)} of {written.images} images failed" + "; images.csv lists them" * bool(
            written.files
        )
        raise click.ClickException("\n  ".join([summary, *causes[:SHOWN_FAILURES]]))
    if causes:
        raise click.ClickException(causes[0])
    if written.unexpected:
        raise click.exceptions.Exit(UNEXPECTED_STATUS)


def plan_graph(graph: Graph, sweep: dict[str, list[Any]], values: dict[str, Any]) -> None:
    plan = graph.plan(**run_options(sweep, values))
    rows = [[node.name, node.op, node.to_run, node.cached, "; ".join(node.reasons)] for node in plan.nodes]
    echo_table(["node", "op", "to run", "cached", "why"], rows)
    if plan.unreadable:
        raise click.ClickException(
            "\n  ".join(f"{image}: {cause}" for image, cause in plan.unreadable.items())
        )
