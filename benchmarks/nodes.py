"""The nodes that no ready graph uses, each beside a peer. The suite `sweep` times all others."""

import time

import cv2
import numpy as np
from skimage import filters, morphology

import flowvision as fv
from benchmarks.common import seconds, show
from benchmarks.sweep import SIZES, scenes
from flowvision import catalog

EDGE = {"borderType": cv2.BORDER_REPLICATE}


def _blur(pixels, sigma):
    side = 2 * int(4 * sigma + 0.5) + 1
    return cv2.GaussianBlur(pixels.astype(np.float32), (side, side), sigma, **EDGE)


def _sobel(pixels):
    return cv2.magnitude(*(cv2.Sobel(pixels, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1))))


def _opened(pixels, radius):
    return cv2.morphologyEx(pixels.view(f"u{pixels.itemsize}"), cv2.MORPH_OPEN, morphology.disk(radius))


def _without_small(mask, largest, connectivity):
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=connectivity)
    return mask & (sizes[:, cv2.CC_STAT_AREA] > largest)[labels]


def _bytes(pixels):
    return pixels if pixels.dtype == np.uint8 else (pixels >> 4).astype(np.uint8)


def _levels(image):
    return fv.multi_otsu(fv.histogram(image))


def _features(image):
    return fv.load("features")(images=image)["features"]


def _groups(image):
    return fv.load("groups")(images=image)["groups"]


# The work, and the peer's. Both get an image and a mask of it. The peer is OpenCV unless it is named.
CASES = {
    "gaussian_filter": (lambda image, _: fv.gaussian_filter(image), lambda image, _: _blur(image, 1)),
    "gaussian_filter, sigma 5": (
        lambda image, _: fv.gaussian_filter(image, sigma=5),
        lambda image, _: _blur(image, 5),
    ),
    "band_pass_filter": (
        lambda image, _: fv.band_pass_filter(image),
        lambda image, _: _blur(image, 1) - _blur(image, 1.6),
    ),
    "unsharp_filter": (
        lambda image, _: fv.unsharp_filter(image),
        lambda image, _: 2 * image.astype(np.float32) - _blur(image, 1),
    ),
    "gradient_filter": (lambda image, _: fv.gradient_filter(image), lambda image, _: _sobel(image)),
    "laplace_filter": (
        lambda image, _: fv.laplace_filter(image),
        lambda image, _: cv2.Laplacian(image, cv2.CV_32F),
    ),
    "median_filter": (lambda image, _: fv.median_filter(image), lambda image, _: cv2.medianBlur(image, 3)),
    "median_filter, radius 5": (
        lambda image, _: fv.median_filter(image, radius=5),
        lambda image, _: cv2.medianBlur(_bytes(image), 11),
    ),
    "median_filter, radius 25": (
        lambda image, _: fv.median_filter(image, radius=25),
        lambda image, _: cv2.medianBlur(_bytes(image), 51),
    ),
    "morph_image": (lambda image, _: fv.morph_image(image), lambda image, _: _opened(image, 1)),
    "morph_image, radius 10": (
        lambda image, _: fv.morph_image(image, radius=10),
        lambda image, _: _opened(image, 10),
    ),
    "morph_mask": (lambda _, mask: fv.morph_mask(mask), lambda _, mask: _opened(mask, 1)),
    "remove_specks": (lambda _, mask: fv.remove_specks(mask), lambda _, mask: _without_small(mask, 16, 8)),
    "fill_small_holes": (
        lambda _, mask: fv.fill_small_holes(mask),
        lambda _, mask: ~_without_small(~mask, 64, 4),
    ),
    "thin_mask, beside scikit-image": (
        lambda _, mask: fv.thin_mask(mask),
        lambda _, mask: morphology.thin(mask, 16),
    ),
    "sauvola_threshold": (
        lambda image, _: fv.sauvola_threshold(image),
        lambda image, _: cv2.ximgproc.niBlackThreshold(
            _bytes(image), 1, cv2.THRESH_BINARY_INV, 51, 0.2, binarizationMethod=1
        ),
    ),
    "multi_otsu, apply_levels, beside scikit-image": (
        lambda image, _: fv.apply_levels(image, _levels(image)),
        lambda image, _: np.digitize(image, filters.threshold_multiotsu(_bytes(image))),
    ),
    "pick_level": (lambda image, _: fv.pick_level(_levels(image)), None),
    "two_gaussian_level": (lambda image, _: fv.two_gaussian_level(fv.histogram(image)), None),
    "valley_level": (lambda image, _: fv.valley_level(fv.histogram(image)), None),
    "describe_image": (lambda image, _: fv.describe_image(image), None),
    "table_points": (lambda _, mask: fv.table_points(fv.measure_regions(mask)), None),
    "find_eigenspace, project_rows": (
        lambda image, _: fv.project_rows(table := _features(image), fv.find_eigenspace(table)),
        None,
    ),
    "list_members": (lambda image, _: fv.list_members(_groups(image)), None),
    "relate_groups": (lambda image, _: fv.relate_groups(_groups(image)), None),
}


def _left_out():
    used = {step.node.op for name in catalog.ready_graphs() for step in fv.load(name).blueprint.needed_steps}
    return set(catalog.find_ops()) - used - {word for case in CASES for word in case.split(", ")}


def _timed(own, peer, image):
    mask = image > image.mean()
    graph = fv.Graph({"result": own(fv.read(image), mask)})
    try:
        took = seconds(lambda: graph.run(workers=1), 2, time.process_time)
        return took, seconds(lambda: peer(image, mask), 2, time.process_time) if peer else np.nan
    except (fv.InputError, ValueError):  # A blank image has no valley, and no three classes.
        return np.nan, np.nan


def run(data, names=()):
    print("  CPU time on the small and the large photograph; then time over the peer's on large images.")
    images = {size: {k: v for k, v in scenes(shape).items() if v.ndim == 2} for size, shape in SIZES.items()}
    for case, (own, peer) in CASES.items():
        if names and not set(names) & set(case.split(", ")):
            continue
        small, _ = _timed(own, None, images["small"]["photo"])
        large = {kind: _timed(own, peer, image) for kind, image in images["large"].items()}
        ratios = {kind: took / other if peer else took * 1e3 for kind, (took, other) in large.items()}
        worst = max(ratios, key=lambda kind: np.nan_to_num(ratios[kind]))
        figure = f"{small * 1e3:.1f}; {large['photo'][0] * 1e3:.1f} ms, "
        figure += f"{ratios['photo']:.2f} times, " * bool(peer)
        show(case, f"{figure}at worst {ratios[worst]:.2f} {'times' if peer else 'ms'} ({worst})")
    if left_out := _left_out():
        show("not timed", ", ".join(sorted(left_out)))
