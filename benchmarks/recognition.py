"""find2d on its defaults, given only the models, the range of scales and the class of transform."""

import json
import time
from collections import Counter
from dataclasses import replace

import numpy as np

import flowvision as fv
from benchmarks import scenes
from benchmarks.common import ed_seconds, grey, seconds, show
from benchmarks.scoring import angle_error, score_detections, score_outlines
from flowvision.engine.blueprint import Ref

# meiqua/shape_based_matching is C++ with no Python package, so its figures are not measured in this run.
RECORDED = "shape_based_matching, as recorded:"
SCALES = 0.7, 1.4
SEED = 2027  # No constant was chosen with the scenes of this seed in view.


def labelled(folder):
    truth = json.loads((folder / "truth.json").read_text())
    return truth, [(grey(folder / name), instances) for name, instances in truth["scenes"].items()]


def library(data, count):
    """The first models of rendered2d, and fresh ones beyond its thousand."""
    given = {path.stem: path for path in sorted((data / "rendered2d/models").glob("*.png"))[:count]}
    return given | {f"fresh{seed}": scenes.random_part(seed) for seed in range(count - len(given))}


def _search(find, trials, score, timed=True):
    """The counts, and each scene's time in ED."""
    counts, times = Counter(), []
    for image, instances in trials:
        result = find.run(images=image, workers=1)
        counts.update(score(result["detections"], instances), overloaded=result["overloads"].sizes["row"] > 0)
        if timed:
            own = seconds(lambda image=image: find.run(images=image, workers=1)["detections"], 2)
            times.append(own / ed_seconds(image))
    return counts, times


def _by_pose(side, symmetry=1, names=None):
    return lambda found, instances: score_detections(
        found, [each for each in instances if names is None or each["model"] in names], side, symmetry
    )


def summary(counts, times=()):
    text = f"{counts['found']} of {counts['required']}, {counts['false']} false"
    text += f", {counts['overloaded']} SCENES OVERLOADED" * bool(counts["overloaded"])
    return text + (f"; median {np.median(times):.2f} ED, slowest {max(times):.2f}" if len(times) else "")


def parts(data):
    total, means = Counter(), []
    for folder in sorted(path.parent for path in (data / "parts2d").glob("*/truth.json")):
        truth, trials = labelled(folder)
        find = fv.load("find2d").bind(models=folder / "model.png", scale=truth["scale_range"])
        counts, times = _search(
            find, trials, _by_pose(max(grey(folder / "model.png").shape), truth["symmetry"])
        )
        total.update(counts)
        means.append(np.mean(times))
        show(folder.name, f"{summary(counts)}, {means[-1]:.2f} ED", target="5 ED")
    figure = f"{summary(total)}, {np.exp(np.log(means).mean()):.2f} ED"
    show(
        "all (geometric mean of the times)",
        figure,
        f"{RECORDED} 106, 70 false, 6.5 ED",
        "136, 1 false, 1.5 ED",
    )


def _indexed(models):
    """A matcher whose index is built, on all workers, from files; the seconds that took; and its
    megabytes."""
    find = fv.load("find2d").bind(models=models, scale=SCALES)
    started = time.perf_counter()
    find.run(images=np.zeros((64, 64), np.uint8))
    taken = time.perf_counter() - started
    (index,) = find._memo.kept["index"].outcome.values

    def size(part):
        parts = part.values() if isinstance(part, dict) else part if isinstance(part, tuple) else ()
        return part.nbytes if isinstance(part, np.ndarray) else sum(map(size, parts))

    return find, taken, (size(vars(index.library)) + size(index.shard(0, len(index)))) / 1e6


def libraries(data):
    folder, photos = data / "rendered2d", scenes.photographs(data)
    _indexed(library(data, 3))
    for count, peer, target in (
        (1, "", ""),
        (10, f"{RECORDED} 72, none false, 12 ED", "94, none false, 2 ED"),
        (100, f"{RECORDED} 100 ED", ""),
        (1000, f"{RECORDED} 1,200 ED", "92, 1 false, 5 ED; index in 10 s and 200 MB"),
        (10_000, "", "15 ED"),
    ):
        models = library(data, count)
        find, taken, megabytes = _indexed(models)
        figure = summary(*_search(find, labelled(folder / "clutter")[1], _by_pose(160, names=models)))
        show(
            f"clutter, {count} models",
            f"{figure}; index in {taken:.1f} s and {megabytes:.0f} MB",
            peer,
            target,
        )
        if count == 1000:
            for name, target in (("hidden", "recall 0.85, 1 false"), ("empty", "1 false")):
                show(
                    f"{name}, 1000 models",
                    summary(*_search(find, labelled(folder / name)[1], _by_pose(160))),
                    target=target,
                )
            crops = ((crop, []) for crop in scenes.empty_crops(photos, 1000, SEED))
            show(
                "1000 empty crops, 1000 models",
                summary(*_search(find, crops, _by_pose(160), False)),
                target="10 false",
            )


def fresh(data):
    """As `clutter` and `hidden`, with other models on other photographs."""
    photos, models = (
        scenes.photographs(data),
        {str(n): scenes.random_part(SEED * 10**4 + n) for n in range(1000)},
    )
    for name, count, hidden in (
        ("clutter", 10, (-0.3, 0.3)),
        ("clutter", 1000, (-0.3, 0.3)),
        ("hidden", 1000, (0.28, 0.33)),
    ):
        own = dict(list(models.items())[:count])
        trials = (scenes.cluttered_scene(SEED + n, own, photos, hidden) for n in range(20))
        find = fv.load("find2d").bind(models=own, scale=SCALES)
        show(
            f"fresh {name}, {count} models",
            summary(*_search(find, trials, _by_pose(160))),
            target="within 5 points",
        )


def precision(data):
    truth, trials = labelled(data / "rendered2d/precision")
    find, errors = fv.load("find2d").bind(models=library(data, 1), scale=truth["scale_range"]), []
    for image, (true,) in trials:
        row = next(find.run(images=image)["detections"].to_dataframe().itertuples())
        errors.append(
            (
                np.hypot(row.x - true["x"], row.y - true["y"]),
                angle_error(row.angle, true["angle"], 1),
                np.hypot(row.sigma_x, row.sigma_y),
                row.sigma_angle,
            )
        )
    figure = "RMS {:.3f} px and {:.3f}°; reported as {:.3f} px and {:.3f}°"
    show("precision", figure.format(*np.sqrt(np.mean(np.square(errors), axis=0))), target="0.02 px and 0.02°")


def crops(data):
    counts, graph = Counter(), fv.load("find2d").bind(scale=(0.8, 1.25))
    for template, scene, true in scenes.crop_trials(scenes.photographs(data), 300, SEED):
        try:
            counts.update(
                _search(graph.bind(models=template), [(scene, [true])], _by_pose(len(template)), False)[0]
            )
        except fv.InputError:
            counts.update(required=1)
    show("templates of 20 to 400 px from photographs", summary(counts), target="recall and precision 0.95")


def silhouettes(data):
    photos, models = scenes.photographs(data), scenes.silhouettes(data)
    for transform, slant, distance, target in (
        ("similarity", 0, np.inf, 0.95),
        ("affine", 50, np.inf, 0.9),
        ("projective", 50, 3, 0.9),
    ):
        trials = (
            scenes.cluttered_scene(SEED + n, models, photos, (0, 0.2), slant, distance) for n in range(20)
        )
        find = fv.load("find2d").bind(models=models, scale=SCALES, transform=transform)
        counts, times = _search(find, trials, lambda found, true: score_outlines(found, true, models))
        show(f"70 silhouettes, {transform}", summary(counts, times), target=f"recall and precision {target}")


def ranking(data):
    """Statistics are learned on ten scenes, and used on twenty others."""
    photos, models = (
        scenes.photographs(data),
        {str(n): scenes.random_part(SEED * 10**4 + n) for n in range(1000)},
    )
    trials = [scenes.cluttered_scene(SEED + n, models, photos, (-0.3, 0.3)) for n in range(30)]
    learned = fv.load("learn_ranking").run(
        images=[image for image, _ in trials[20:]], models=models, scale=SCALES
    )
    find = fv.load("find2d").bind(models=models, scale=SCALES)
    for name, own in (
        ("without statistics", find),
        ("with statistics", find.bind(statistics=learned["statistics"])),
    ):
        figure = summary(*_search(own, trials[:20], _by_pose(160)))
        lister = fv.Graph(replace(own.blueprint, outputs={"ranked": Ref("ranked")}))
        verified = lister.run(images=[image for image, _ in trials[:20]], models=models)["ranked"].sizes[
            "row"
        ]
        show(name, f"{verified} verifications; {figure}")
