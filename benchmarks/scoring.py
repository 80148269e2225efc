"""Pairing results with the truth."""

from collections import Counter

import cv2
import numpy as np
from scipy.spatial import cKDTree


def angle_error(found, true, symmetry):
    sector = 360 / max(symmetry, 1)
    return 0.0 if symmetry == 0 else abs((found - true + sector / 2) % sector - sector / 2)


def score_detections(detections, instances, side, symmetry):
    """Counts of `required`, `found` and `false`. Results pair with instances one to one, best first.

    A pair has the right model, its centre within 3 px or 5% of the template's longer `side`, its angle
    within 5 degrees up to symmetry, and its scale within 10%. An ignored instance absorbs one result.
    """

    def pairs(row, true):
        distance, size = np.hypot(row.x - true["x"], row.y - true["y"]), side * true["scale"]
        if true.get("model", row.model) != row.model:
            return False
        if true["ignore"]:
            return distance <= 0.25 * size
        is_turned_right = angle_error(row.angle, true["angle"], symmetry) <= 5
        return (
            distance <= max(3, 0.05 * size) and is_turned_right and abs(row.scale / true["scale"] - 1) <= 0.1
        )

    return _pair_off(detections, instances, pairs)


def score_outlines(detections, instances, models):
    """The same for any transform: the two outlines must lie within 1.5 px of each other on average."""

    def pairs(row, true):
        if row.model != true["model"]:
            return False
        model = models[row.model]
        places = np.argwhere(cv2.Canny(model, 100, 200))[None, :, ::-1].astype(float)
        matrix = np.reshape([getattr(row, f"h{at // 3}{at % 3}", 1) for at in range(9)], (3, 3))
        found = cv2.perspectiveTransform(places - (np.array(model.shape[::-1]) - 1) / 2, matrix)[0]
        wanted = cv2.perspectiveTransform(places, true["matrix"])[0]
        return max(cKDTree(found).query(wanted)[0].mean(), cKDTree(wanted).query(found)[0].mean()) < 1.5

    return _pair_off(detections, instances, pairs)


def _pair_off(detections, instances, pairs):
    free = sorted(instances, key=lambda instance: instance["ignore"])
    counts = Counter(required=sum(not instance["ignore"] for instance in instances), found=0, false=0)
    for row in detections.to_dataframe().sort_values("score", ascending=False).itertuples():
        partner = next((number for number, true in enumerate(free) if pairs(row, true)), None)
        if partner is None:
            counts["false"] += 1
        else:
            counts["found"] += not free.pop(partner)["ignore"]
    return counts


def _samples(segments):
    """A point per pixel of each segment of 10 px or more, with its direction."""
    ends = np.reshape(segments, (-1, 2, 2)).astype(float)
    ends = ends[np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) >= 10]
    steps = ends[:, 1] - ends[:, 0]
    counts = np.linalg.norm(steps, axis=1).astype(int) + 1
    points = np.concatenate([np.linspace(*pair, count) for pair, count in zip(ends, counts, strict=True)])
    return points, np.repeat(np.degrees(np.arctan2(steps[:, 1], steps[:, 0])), counts)


def _matched(own, other):
    near = cKDTree(own[0]).sparse_distance_matrix(cKDTree(other[0]), 2, output_type="ndarray")
    is_parallel = abs((own[1][near["i"]] - other[1][near["j"]] + 90) % 180 - 90) <= 5
    return len(np.unique(near["i"][is_parallel])), len(own[0])


def line_f_measure(found_by_image, true_by_image):
    """Pooled over the images. A sample is matched if the other side has one within 2 px and 5 degrees."""
    sampled = [
        (_samples(found), _samples(true)) for found, true in zip(found_by_image, true_by_image, strict=True)
    ]
    precision = np.divide(*np.sum([_matched(found, true) for found, true in sampled], axis=0))
    recall = np.divide(*np.sum([_matched(true, found) for found, true in sampled], axis=0))
    return 2 * precision * recall / (precision + recall)
