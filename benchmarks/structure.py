"""Recognition by grammars and by networks, on rendered figures. Seeds 1, 2 and 7 served to build them."""

import time

import networkx as nx
import numpy as np

import flowvision as fv
from benchmarks.common import show
from tests import figures
from tests.small_networks import disagreements, random_case

HELD_OUT = 1964
NEAR = 8  # Pixels between a part's true centre and the one found.


def _run(graph, images, **inputs):
    named = {str(number): image for number, image in enumerate(images)}
    started = time.process_time()
    result = fv.load(graph).run(images=named, workers=1, **inputs)
    each = 1000 * (time.process_time() - started) / len(images)
    table = result["pairs" if graph == "match_graph" else "classes"].to_dataframe()
    return [table[table.image == name] for name in named], each


def _count_right(what, graph, grammars, cases, target=""):
    tables, each = _run(graph, [image for _, image in cases], grammars=grammars)
    right = sum(" ".join(filter(None, t.label)) == label for t, (label, _) in zip(tables, cases, strict=True))
    show(what, f"{right} of {len(cases)}, {right / len(cases):.1%}, {each:.0f} ms each", target=target)


def grammars(data):
    random = np.random.default_rng(HELD_OUT)
    _run("parse", [figures.specimen("submedian", random)], grammars="chromosomes")
    for kind in ("submedian", "telocentric"):
        cases = [(kind, figures.specimen(kind, random)) for _ in range(500)]
        _count_right(kind, "parse", "chromosomes", cases, "95%")
    cases = [("", figures.specimen(kind, random)) for kind in figures.BLOBS * 50]
    _count_right("other blobs rejected", "parse", "chromosomes", cases)

    def digit(name):
        shape = figures.digit(name, random.uniform(0.1, 0.2), random.uniform(0.55, 0.8))
        return figures.render([(shape, 200)], random, random.uniform(40, 150), random.uniform(-2, 2))[0]

    _count_right("digits 2, 4 and 8", "parse", "digits", [(name, digit(name)) for name in "248" * 100])
    _count_right("other digits rejected", "parse", "digits", [("", digit(name)) for name in "0135679" * 40])

    def house(angle):
        parts = figures.house(random.integers(4), *(random.random(2) < 0.5).tolist())
        return figures.render(parts, random, random.uniform(0.8, 2), angle + random.uniform(-1, 1))[0]

    _count_right("houses", "parse_layout", "houses", [("house", house(0)) for _ in range(100)])
    cases = [("", house(angle)) for angle in (90, 180, 270) * 20]
    _count_right("houses on their sides or roofs rejected", "parse_layout", "houses", cases)


def networks(data):
    random = np.random.default_rng(HELD_OUT)
    wrong = sum(bool(disagreements(*random_case(random))) for _ in range(2000))
    show("all four methods equal brute force", f"{2000 - wrong} of 2000", target="all")

    picture = figures.render(list(figures.hammer().values()), random, noise=0)[0]
    models = {"the shipped network": "hammer", "a picture": picture}
    for way in ("absent", "covered"):
        styles = ("greys", "silhouette", "gaps") * 25
        cases = [
            figures.hammer_scene(random, part, way, each, 4) for each in styles for part in figures.hammer()
        ]
        for name, model in models.items():
            tables, each = _run("match_graph", [image for image, _ in cases], models=model)
            right = sum(
                table.match.nunique() == 1
                and all(np.hypot(table.x - x, table.y - y).min() < NEAR for x, y in centres.values())
                for table, (_, centres) in zip(tables, cases, strict=True)
            )
            show(f"one part {way}, by {name}", f"{right} of {len(cases)}, {each:.0f} ms each")
    clutter = [figures.render(figures.strays(25, random), random)[0] for _ in range(100)]
    for name, model in models.items():
        false = sum(table.match.nunique() for table in _run("match_graph", clutter, models=model)[0])
        show(f"false among strays, by {name}", f"{false} in {len(clutter)} images")

    streets = sorted((data / "urban").glob("*.jpg"))
    for name, model in models.items():
        graph = fv.load("match_graph").bind(models=model)
        false = graph.run(images=streets, workers=1)["matches"]["significance"].values
        figure = f"{len(false)} in {len(streets)} images; {(false >= 2).sum()} of significance 2"
        show(f"false on urban, by {name}", figure, target="0.01 an image of significance 2")

    shapes = sorted((data / "silhouettes" / "mpeg7").glob("*.png"))
    hammers, others = ([each for each in shapes if each.name.startswith("hammer") == want] for want in (1, 0))
    for name, images in (("hammers", hammers), ("other silhouettes", others[::10])):
        found = sum(len(table) > 0 for table in _run("match_graph", images, models="hammer")[0])
        show(f"MPEG-7 {name} taken for a hammer", f"{found} of {len(images)}")

    scene = nx.gnp_random_graph(40, 0.2, HELD_OUT)
    model = scene.subgraph(list(nx.bfs_tree(scene, 0))[:10])
    for method in ("depth", "breadth", "best", "cliques"):
        started = time.process_time()
        found = fv.best_matching(model, scene, method=method)
        took, verdict = time.process_time() - started, "proved" if found.proved else "not proved"
        show(
            f"10 nodes in 40, {method}",
            f"{len(found.pairs)} nodes, {verdict}, {found.steps} steps, {took:.2f} s",
        )
