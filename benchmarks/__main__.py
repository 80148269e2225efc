"""python -m benchmarks DATA [SUITE...] [--graph NAME]... [--node NAME]..."""

import platform
from pathlib import Path

import click
import cv2

from benchmarks import (
    classification,
    curves,
    files,
    geometry,
    matchers,
    nodes,
    organisation,
    points,
    poses,
    recognition,
    regions,
    report,
    scale,
    solver,
    startup,
    structure,
    sweep,
)
from flowvision.catalog import ready_graphs

SUITES = {
    "regions": regions.run,
    "curves": curves.run,
    "vanishing": geometry.vanishing,
    "drawings": geometry.drawings,
    "accidents": geometry.accidents,
    "groups": organisation.groups,
    "heights": organisation.heights,
    "parts": recognition.parts,
    "libraries": recognition.libraries,
    "fresh": recognition.fresh,
    "precision": recognition.precision,
    "silhouettes": recognition.silhouettes,
    "ranking": recognition.ranking,
    "matchers": matchers.run,
    "crops": recognition.crops,
    "stars": points.stars,
    "point-libraries": points.libraries,
    "point-flaws": points.flaws,
    "poses": poses.shared,
    "fresh-poses": poses.fresh,
    "hard-poses": poses.hard,
    "solver": solver.run,
    "startup": startup.run,
    "characters": classification.characters,
    "other-classes": classification.other_classes,
    "binarization": classification.binarization,
    "classes": classification.regions,
    "grammars": structure.grammars,
    "networks": structure.networks,
    "threads": scale.threads,
    "cache": scale.cache,
    "collection": scale.collection,
    "files": files.run,
    "planning": scale.planning,
    "gigapixel": scale.gigapixel,
    "cluster": scale.cluster,
    "report": report.run,
    "sweep": sweep.run,
    "nodes": nodes.run,
}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--graph", "graphs", multiple=True, type=click.Choice(list(ready_graphs())), help="For sweep.")
@click.option("--node", "ops", multiple=True, help="For nodes.")
def main(data, suites, graphs, ops):
    """Run the named suites, or all. DATA holds the folders that docs/benchmarks.md lists."""
    cv2.setNumThreads(1)
    print(f"{platform.platform()}, Python {platform.python_version()}, OpenCV {cv2.__version__}")
    for name in suites or SUITES:
        print(f"\n{name}")
        SUITES[name](data, *{"sweep": [graphs], "nodes": [ops]}.get(name, []))


if __name__ == "__main__":
    main()
