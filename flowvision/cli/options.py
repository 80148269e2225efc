"""Options that several commands share."""

import click

plugin_option = click.option(
    "--plugin", multiple=True, metavar="FILE.py", help="Load your own nodes. Repeatable."
)
# These are also the keywords of `read`.
IMAGE_OPTIONS = {
    "pages": ("1-3,7", "The pages of each file, from 1. [default: all]"),
    "channels": (
        "NAMES",
        "Channels by name or number, or all. [default: colour as grey, and each other one]",
    ),
    "pyramid": ("LEVELS", "Levels of each file's pyramid, or all. [default: 0, the full size]"),
    "pixel_size": ("SIZE", "Like 0.25um or 600dpi. [default: what each file says]"),
}
cache_option = click.option(
    "--cache",
    default=".flowvision-cache",
    envvar="FLOWVISION_CACHE",
    show_default=True,
    show_envvar=True,
    metavar="URL",
    help="The cache's folder or fsspec URL.",
)
