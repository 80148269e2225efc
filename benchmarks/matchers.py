"""OpenCV's matchers on `clutter`. Each gets the threshold that suits it best, chosen afterwards."""

import itertools
import time
from collections import Counter

import cv2
import numpy as np
import pandas
import xarray

from benchmarks.common import ed_seconds, grey, show
from benchmarks.recognition import SCALES, labelled, library, summary
from benchmarks.scoring import score_detections

SIDE = 240
COLUMNS = ("model", "x", "y", "angle", "scale", "score")


def _posed(models, angle_step, scale_step):
    """Neither searches angle or scale by itself, so each pose is a template."""
    scales = np.geomspace(*SCALES, round(np.log(SCALES[1] / SCALES[0]) / np.log(scale_step)) + 1)
    for (name, path), angle, scale in itertools.product(models.items(), range(0, 360, angle_step), scales):
        model = grey(path)
        centre = (np.array(model.shape[::-1]) - 1) / 2
        matrix = cv2.getRotationMatrix2D(centre.tolist(), angle, scale)
        matrix[:, 2] += SIDE / 2 - centre
        yield (name, angle, scale), cv2.warpAffine(model, matrix, (SIDE, SIDE))


def _linemod(models):
    detector, poses = cv2.linemod.Detector([cv2.linemod.ColorGradient.create(10, 63, 55)], [4, 8]), []
    for pose, template in _posed(models, 3, 1.05):
        number, (left, top, _, _) = detector.addTemplate(
            [cv2.cvtColor(template, cv2.COLOR_GRAY2BGR)], "all", None
        )
        poses += [(*pose, SIDE / 2 - left, SIDE / 2 - top)] * (number >= 0)

    def find(image):
        matches, _ = detector.match([cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)], 80)
        found = ((match, *poses[match.template_id]) for match in matches)
        return [
            (name, match.x + x, match.y + y, angle, scale, match.similarity)
            for match, name, angle, scale, x, y in found
        ]

    return find


def _hough(models):
    detectors = []
    for pose, template in _posed(models, 6, 1.1):
        points = np.count_nonzero(cv2.Canny(template, 50, 100))
        detector = cv2.createGeneralizedHoughBallard()
        (
            detector.setDp(2),
            detector.setLevels(36),
            detector.setMinDist(20),
            detector.setVotesThreshold(points // 8),
        )
        detector.setTemplate(template)
        detectors.append((pose, points, detector))

    def find(image):
        dx, dy = (
            cv2.Sobel(cv2.GaussianBlur(image, (0, 0), 1), cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1))
        )
        edges, rows = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 30, 60), []
        for ((name, angle, scale), points, detector), sign in itertools.product(detectors, (1, -1)):
            places, votes = detector.detect(edges, sign * dx, sign * dy)
            if places is not None:
                rows += [
                    (name, *place[:2], angle, scale, vote[0] / points)
                    for place, vote in zip(places[0], votes[0], strict=True)
                ]
        return rows

    return find


def _apart(rows):
    """The best of each model's matches within 30 pixels."""
    kept = []
    for row in sorted(rows, key=lambda row: -row[-1])[:20_000]:
        if len(kept) < 50 and all(
            row[0] != other[0] or np.hypot(row[1] - other[1], row[2] - other[2]) > 30 for other in kept
        ):
            kept.append(row)
    return pandas.DataFrame(kept, columns=COLUMNS)


def run(data):
    trials = labelled(data / "rendered2d/clutter")[1]
    for name, make, count, scene_count in (
        ("linemod", _linemod, 1, 12),
        ("linemod", _linemod, 10, 12),
        ("generalised Hough", _hough, 1, 4),
    ):
        models, times, tables = library(data, count), [], []
        find = make(models)
        for image, instances in trials[:scene_count]:
            started = time.perf_counter()
            rows = find(image)
            times.append((time.perf_counter() - started) / ed_seconds(image))
            tables.append((_apart(rows), [each for each in instances if each["model"] in models]))
        outcomes = []
        for least in np.quantile(
            np.concatenate([table.score for table, _ in tables]).astype(float), np.linspace(0, 1, 60)
        ):
            outcomes.append(counts := Counter())
            for table, instances in tables:
                counts.update(
                    score_detections(xarray.Dataset(table[table.score >= least]), instances, 160, 1)
                )
        best = max(outcomes, key=lambda counts: counts["found"] - counts["false"])
        show(f"{name}, {count} models, {scene_count} scenes", summary(best, times))
