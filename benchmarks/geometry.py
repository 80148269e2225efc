"""Vanishing directions on photographs, and line drawings of rendered solids."""

import json

import numpy as np

import flowvision as fv
from benchmarks import solids
from benchmarks.common import ed_seconds, grey, seconds, show

# No constant was chosen with these in view.
SEEDS = range(300_000, 300_400)


def _vectors(table, names):
    return np.stack([table[name] for name in names], axis=1)


def _degrees(cosines):
    return np.degrees(np.arccos(np.minimum(abs(cosines), 1)))


def vanishing(data):
    truth = json.loads((data / "urban/truth.json").read_text())
    images = [grey(data / "urban" / name) for name in truth["scenes"]]
    true = [np.array(scene["vanishing_directions"]) for scene in truth["scenes"].values()]
    for camera, what in ((truth["camera"], "with the camera"), (None, "without")):
        graph = fv.load("vanishing").bind(camera=camera)

        def directions(image, graph=graph):
            return graph.run(images=image, workers=1)["directions"]

        tables = [directions(image) for image in images]
        found = [_vectors(table, ("dx", "dy", "dz"))[:3] for table in tables]
        errors = np.ravel(
            [_degrees(a @ b.T).min(axis=1, initial=90) for a, b in zip(true, found, strict=True)]
        )
        figure = f"{(errors <= 3).sum()} of {len(errors)} within 3°, median {np.median(errors):.2f}°"
        show(f"directions on urban, {what}", figure, target="90%" * bool(camera))
        own, unit = np.mean(
            [(seconds(lambda each=each: directions(each)), ed_seconds(each)) for each in images], 0
        )
        show("  time from pixels", f"{own / unit:.2f} ED", target="at most 3 ED")
    focals = [
        table["focal"][0] / truth["camera"]["fx"] - 1 for table in tables if table["camera"][0] == "estimated"
    ]
    show(
        "  focal length",
        f"estimated in {len(focals)} of {len(tables)}, median error {np.median(np.abs(focals)):.1%}",
    )

    boards = data / "blocks/chessboard"
    truth = json.loads((boards / "truth.json").read_text())
    for camera, what in ((truth["camera"], "with the camera"), (None, "without")):
        graph = fv.load("vanishing").bind(camera=camera)
        errors = [
            abs(graph.run(images=boards / name)["planes"]["slant"].values[0] - board["slant_deg"])
            for name, (board,) in truth["scenes"].items()
        ]
        show(
            f"chessboard slant errors, {what}",
            " ".join(f"{each:.2f}°" for each in errors),
            target="1°" * bool(camera),
        )


def drawings(_):
    errors = _labellings(SEEDS, general=True)
    middle, high = np.percentile(errors, [50, 95])
    show(
        "normals of rectangular solids, unless guessed", f"median error {middle:.2f}°, 95% within {high:.2f}°"
    )


def accidents(_):
    """Views that are not screened, so some lines are too short or too close to be seen."""
    _labellings(SEEDS[:200], general=False)
    _shadows(fv.load("drawing"))


def _labellings(seeds, general):
    """Prints the scores, and returns the errors in the normals of rectangular solids."""
    graph, scores, errors = fv.load("drawing"), {"shaded": [], "ink": []}, []
    for seed in seeds:
        scene, lines, random = solids.random_view(seed, general)
        camera = scene.distance and fv.Camera(scene.distance, scene.distance, *[(solids.SIDE - 1) / 2] * 2)
        for style, image in (
            ("shaded", solids.shaded(scene, lines, random)),
            ("ink", solids.inked(lines, random)),
        ):
            result = graph.run(images=image, camera=camera, workers=1)
            is_right, answers = (
                solids.has_labelling(result["labels"], lines),
                result["verdicts"]["labellings"].values.sum(),
            )
            scores[style].append((is_right, seed % 2, answers, solids.is_general(lines, least_angle=0)))
            if solids.FAMILIES[seed % 4] is solids.carved_block and is_right and answers == 1:
                errors += _normal_errors(scene, result["orientations"])
    for style, rows in scores.items():
        right, is_concave, answers, is_clear = np.array(rows).T
        figure = (
            f"{right.mean():.1%} of {len(right)} (convex {right[is_concave == 0].mean():.1%}, concave "
            f"{right[is_concave == 1].mean():.1%}); {answers[right == 1].mean():.2f} answers each"
        )
        if not general:
            figure += f"; {right[is_clear == 1].mean():.1%} of the {is_clear.sum()} whose junctions are clear"
        show(
            f"true labelling, {style}, {'general' if general else 'any'} view", figure, target="95%" * general
        )
    return errors


def _normal_errors(scene, table):
    planes = scene.cast(*scene.sight(table["x"].values + 1j * table["y"].values))[1]
    errors = _degrees((scene.planes[planes, :3] * _vectors(table, ("nx", "ny", "nz"))).sum(axis=1))
    return errors[(planes >= 0) & ~table["guessed"].values].tolist()


def _shadows(graph):
    right, answers = 0, []
    for seed in SEEDS[:50]:
        random = np.random.default_rng(seed)
        size, towards = random.uniform(0.6, 1.1, 3), random.uniform(0, 2 * np.pi)
        block = solids.box(-size * [1, 1, 0], size * [1, 1, 1.5])
        scene, image = solids.table_top([block], random, [np.cos(towards), np.sin(towards), 1.3])
        result = graph.run(images=image, shadows=True, workers=1)
        right += bool(solids.true_answers(result["labels"], scene, image))
        answers.append(result["verdicts"]["labellings"].values.sum())
    show(
        "true labelling, a box and its shadow, any view",
        f"{right} of {len(answers)}; {np.mean(answers):.1f} answers each",
    )
