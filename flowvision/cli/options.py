"""Options that several commands share."""

import click

plugin_option = click.option(
    "--plugin", multiple=True, metavar="FILE.py", help="Load your own nodes. Repeatable."
)
cache_option = click.option(
    "--cache",
    default=".flowvision-cache",
    envvar="FLOWVISION_CACHE",
    show_default=True,
    show_envvar=True,
    metavar="URL",
    help="The cache's folder or fsspec URL.",
)
