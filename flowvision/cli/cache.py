"""`flowvision cache`."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import click

from flowvision.cli.options import cache_option


@click.group()
def cache() -> None:
    """List, verify or prune the cache."""


@cache.command("list")
@cache_option
@click.option("--all", "each", is_flag=True, help="A line for each entry, not for each op.")
def list_entries(cache: str, each: bool) -> None:
    """Show what the cache holds."""
    from dask.utils import format_bytes

    from flowvision.cli.listing import echo_table
    from flowvision.engine.cache import Cache, Entry

    opened = Cache(cache)
    entries = opened.entries()
    groups: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        label = opened.label(entry)
        op = label.op if label.complete else f"{label.op} (unfinished)"
        groups.setdefault((op, label.image, entry.key) if each else (op,), []).append(entry)
    rows = [
        [
            *name,
            len(own),
            format_bytes(sum(e.size for e in own)),
            time.strftime("%Y-%m-%d %H:%M", time.localtime(own[-1].last_used)),
        ]
        for name, own in sorted(groups.items())
    ]
    echo_table(["op", *["image", "key"] * each, "entries", "size", "last used"], rows)
    click.echo(f"{len(entries)} entries, {format_bytes(sum(entry.size for entry in entries))} in {cache}")


@cache.command()
@cache_option
def verify(cache: str) -> None:
    """Check every piece, and remove what is damaged. Exits with 1 if anything was."""
    from flowvision.engine.cache import Cache

    if problems := Cache(cache).verify():
        click.echo("\n".join(problems))
        raise click.ClickException(f"{len(problems)} found damaged and removed; runs will compute them again")
    click.echo("The cache is intact.")


def _amount(text: str | None, parse: Callable[[str], float], option: str, example: str) -> float:
    try:
        if (amount := math.inf if text is None else parse(text)) >= 0:
            return amount
    except (ValueError, KeyError, IndexError):
        pass
    raise click.BadParameter(f"'{text}' is not like {example}", param_hint=option)


@cache.command()
@cache_option
@click.option(
    "--max-size", metavar="SIZE", help="Remove the least recently used entries down to this, like 5GB."
)
@click.option(
    "--max-age", "--older-than", metavar="AGE", help="Remove entries unused for this long, like 30d or 12h."
)
def prune(cache: str, max_size: str | None, max_age: str | None) -> None:
    """Remove old entries; by default, down to the cache's size limit. Live runs keep theirs."""
    from dask.utils import format_bytes, parse_bytes, parse_timedelta

    from flowvision.engine.cache import Cache, size_limit

    size = _amount(max_size, parse_bytes, "--max-size", "5GB") if max_size or max_age else size_limit()
    age = _amount(max_age, lambda text: parse_timedelta(text, default="days"), "--max-age", "30d")
    removed = Cache(cache).prune(size, age)
    click.echo(f"Removed {len(removed)} entries, {format_bytes(sum(entry.size for entry in removed))}.")
