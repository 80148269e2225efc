"""`flowvision demo`: the main job, on pictures that come with the package."""

from pathlib import Path

import click

from flowvision.catalog import bundled
from flowvision.cli.running import write_with_progress
from flowvision.graph import load


def run_demo(out: Path) -> None:
    data = bundled("datasets/demo")
    find = load("find2d").bind(
        images={"scene.jpg": data / "scene.jpg"}, models=data / "models", scale=(0.7, 1.3)
    )
    click.echo(f"Searching for the parts in {data / 'models'}, at any angle and at scales 0.7 to 1.3.")
    written = write_with_progress(find, str(out))
    written.previews[0].overlay.picture.save(out / "found.png")
    click.echo(f"Found {written.rows['detections']} parts. Their poses are in {out / 'detections.csv'}.")
    click.echo(f"Look at {out / 'report.html'}, or at this picture:")
    click.echo((out / "found.png").resolve())
