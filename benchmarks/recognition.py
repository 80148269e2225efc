"""find2d on its defaults, given only the models and the range of scales."""

import json
from collections import Counter

import cv2
import numpy as np

import flowvision as fv
from benchmarks.common import ed_seconds, grey, seconds, show
from benchmarks.scoring import angle_error, score_detections

# meiqua/shape_based_matching is C++ with no Python package, so its figures are not measured in this run.
RECORDED = "shape_based_matching, as recorded:"


def _case(folder, models, side):
    """The counts, each scene's time in ED, and each scene's detections with its truth."""
    truth = json.loads((folder / "truth.json").read_text())
    find = fv.load("find2d").bind(models=models, scale=truth.get("scale_range", (0.7, 1.4)))
    counts, times, found = Counter(), [], []
    for name, instances in truth["scenes"].items():
        image = grey(folder / name)
        found.append((find.run(images=image, workers=1)["detections"], instances))
        counts.update(score_detections(*found[-1], side, truth.get("symmetry", 1)))
        times.append(
            seconds(lambda image=image: find.run(images=image, workers=1)["detections"], 2)
            / ed_seconds(image)
        )
    return counts, times, found


def _summary(counts):
    return f"{counts['found']} of {counts['required']}, {counts['false']} false"


def parts(data):
    total, times = Counter(), []
    for folder in sorted(path.parent for path in (data / "parts2d").glob("*/truth.json")):
        counts, own, _ = _case(folder, folder / "model.png", max(grey(folder / "model.png").shape))
        total.update(counts)
        times.append(np.mean(own))
        show(folder.name, f"{_summary(counts)}, {times[-1]:.2f} ED")
    figure = f"{_summary(total)}, {np.exp(np.log(times).mean()):.2f} ED"
    show(
        "all (geometric mean of the times)",
        figure,
        f"{RECORDED} 106 of 138, 70 false, 6.5 ED",
        "recall and precision 0.90",
    )


def rendered(data):
    folder = data / "rendered2d"
    models = sorted((folder / "models").glob("*.png"))
    for name, count, peer, target in (
        ("empty", 10, "", "none"),
        ("clutter", 10, f"{RECORDED} 72 of 96, none false, 12 ED", ""),
        ("clutter", 100, f"{RECORDED} 100 ED", ""),
    ):
        counts, times, _ = _case(folder / name, models[:count], 160)
        show(f"{name}, {count} models", f"{_summary(counts)}, median {np.median(times):.1f} ED", peer, target)
    counts, _, found = _case(folder / "precision", models[:1], 160)
    errors = [
        (
            np.hypot(table.x[0] - true["x"], table.y[0] - true["y"]),
            angle_error(float(table.angle[0]), true["angle"], 1),
        )
        for table, (true,) in found
        if table.sizes["row"]
    ]
    position, angle = np.sqrt(np.mean(np.square(errors), axis=0))
    show("precision", f"{_summary(counts)}, RMS {position:.3f} px and {angle:.3f}°")


def crop_trials(data, trials, seed):
    """A distinctive part of a photograph, and a turned, rescaled, relit, defocused and noisy copy of it."""
    random = np.random.default_rng(seed)
    photos = [
        grey(path)
        for path in sorted([*(data / "urban").glob("*.jpg"), *(data / "rendered2d/empty").glob("*.png")])
    ]
    while trials:
        photo, side = (
            photos[random.integers(len(photos))],
            int(np.exp(random.uniform(np.log(32), np.log(280)))),
        )
        top, left = (random.integers(0, max(size - side, 1)) for size in photo.shape)
        template = photo[top : top + side, left : left + side]
        if template.shape != (side, side):
            continue
        likeness = cv2.matchTemplate(photo, template, cv2.TM_CCOEFF_NORMED)
        likeness[max(top - side // 6, 0) : top + side // 6, max(left - side // 6, 0) : left + side // 6] = 0
        if template.std() < 20 or likeness.max() > 0.7:
            continue
        angle, scale = random.uniform(-180, 180), random.uniform(0.8, 1.25)
        centre, place = np.array([left, top]) + (side - 1) / 2, random.uniform(280, 360, 2)
        matrix = cv2.getRotationMatrix2D(centre.tolist(), angle, scale)
        matrix[:, 2] += place - centre
        scene = cv2.warpAffine(
            photo.astype(np.float32), matrix, (640, 640), flags=cv2.INTER_CUBIC, borderValue=128
        )
        light = random.uniform(0.4, 1.0) * np.linspace(random.uniform(0.7, 1), 1, 640)
        scene = cv2.GaussianBlur(scene, (0, 0), random.uniform(0.3, 1.5)) * light + random.uniform(0, 30)
        scene = np.clip(scene + random.normal(0, random.uniform(1, 4), scene.shape), 0, 255).astype(np.uint8)
        trials -= 1
        yield template, scene, {"x": place[0], "y": place[1], "angle": angle, "scale": scale, "ignore": False}


def crops(data, seed=2027):
    counts, graph = Counter(), fv.load("find2d").bind(scale=(0.8, 1.25))
    for template, scene, true in crop_trials(data, 200, seed):
        try:
            found = graph.run(images=scene, models=template, workers=1)["detections"]
            counts.update(score_detections(found, [true], len(template), 1))
        except fv.InputError:
            counts.update(required=1)
    show("templates of 32 to 280 px cut from photographs", _summary(counts))
