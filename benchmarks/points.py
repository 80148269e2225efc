"""Point patterns: real star fields, synthetic patterns under each transform, and large libraries."""

import json
import time

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import flowvision as fv
from benchmarks.common import show
from tests.point_scenes import mapped, matrices, matrix, observed, pattern, random_pose, search

TRANSFORMS = ("translation", "rigid", "similarity", "affine", "projective")
FRAME_CENTRE = (511.5, 383.5)
PIXELS_PER_RADIAN = 512 / np.tan(np.radians(11.43 / 2))
# The patches cover a frame's corners, and any direction is within about 2.5 degrees of a patch's centre.
PATCHES, PATCH_RADIUS = 3000, np.radians(7.2)
FEWEST_STARS = 8
SKY_LEVEL = 2**13  # An eighth of white.


def directions(ra, dec):
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def degrees_between(one, other):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(one, other)), one @ other))


def sky_patches(catalogue):
    """Gnomonic views of the whole sky, as a camera with the frames' focal length has them; and their axes."""
    stars = directions(np.radians(catalogue["ra_deg"]), np.radians(catalogue["dec_deg"]))
    numbers = np.arange(PATCHES)
    centres = directions(numbers * np.pi * (3 - np.sqrt(5)), np.arcsin((2 * numbers + 1) / PATCHES - 1))
    models, axes = {}, {}
    for number, seen in enumerate(cKDTree(stars).query_ball_point(centres, 2 * np.sin(PATCH_RADIUS / 2))):
        if len(seen) >= FEWEST_STARS:
            right = np.cross(centres[number], [0, 0, 1])
            right /= np.linalg.norm(right)
            name = f"patch{number}"
            axes[name] = np.stack([right, np.cross(centres[number], right), centres[number]])
            rays = stars[seen] @ axes[name].T
            x, y = PIXELS_PER_RADIAN * rays[:, :2].T / rays[:, 2]
            models[name] = {"x": x, "y": y, "magnitude": catalogue["vmag"][seen]}
    return models, axes


def pointings(result, models, axes):
    """Where the best detection puts the frame's centre: by its matrix, and by a camera on its stars."""
    name, matches = result["detections"].model.values[0], result["matches"]
    origin = [(models[name][axis].min() + models[name][axis].max()) / 2 for axis in "xy"]
    centre = mapped(np.array([FRAME_CENTRE]), np.linalg.inv(matrices(result["detections"])[0]))[0] + origin
    best = matches.isel(row=matches.detection.values == 0)

    def rays(x, y):
        through = np.column_stack([x, y, np.full(len(x), PIXELS_PER_RADIAN)])
        return through / np.linalg.norm(through, axis=1, keepdims=True)

    in_camera = rays(best.x.values - FRAME_CENTRE[0], best.y.values - FRAME_CENTRE[1])
    turn = Rotation.align_vectors(rays(best.model_x.values, best.model_y.values), in_camera)[0]
    return rays(*centre[:, None])[0] @ axes[name], turn.apply([0, 0, 1]) @ axes[name]


@fv.node
def top_level(histogram: fv.Histogram) -> float:
    """The level above which one pixel in a thousand lies."""
    return histogram.values[np.searchsorted(np.cumsum(histogram.counts), 0.999 * histogram.counts.sum())]


def stars(data):
    folder = data / "stars"
    frames = json.loads((folder / "truth.json").read_text())["images"]
    models, axes = sky_patches(np.genfromtxt(folder / "catalogue.csv", delimiter=",", names=True))
    centroids = {name: np.array(frame["centroids"]) for name, frame in frames.items()}
    ranked = {name: np.column_stack([each, -np.arange(len(each))]) for name, each in centroids.items()}
    image = fv.placeholder("images")
    # Otsu's level would part the sky's noise in two, since stars cover so little.
    levels = {"pixels, one level": SKY_LEVEL, "pixels, own levels": top_level(fv.histogram(image))}
    spots = {
        name: fv.table_points(fv.measure_regions(fv.threshold(image, level), image), weight="max_intensity")
        for name, level in levels.items()
    }
    files = {name: folder / name for name in frames}
    for transform in ("similarity", "projective"):
        find = fv.load("find_points").bind(models=models, transform=transform, scale=(0.95, 1.05))
        for source, graph, scenes in [
            ("ranked centroids", find, ranked),
            ("unranked centroids", find, centroids),
            *((name, fv.Graph(find(images=points)), files) for name, points in spots.items()),
        ]:
            errors, times, wrong, overloads, significances = [], [], 0, 0, []
            for name, frame in frames.items():
                result, seconds = timed(graph, scenes[name])
                times.append(seconds)
                overloads += result["overloads"].sizes["row"]
                truth, found = directions(*np.radians([frame["ra"], frame["dec"]])), result["detections"]
                wrong += sum(degrees_between(axes[patch][2], truth) > 15 for patch in found.model.values)
                if found.sizes["row"]:
                    errors.append([degrees_between(each, truth) for each in pointings(result, models, axes)])
                    significances.append(found.significance.values[0])
            errors = np.reshape(errors, (-1, 2))
            within, worst = (errors <= 0.01).sum(axis=0), errors.max(axis=0, initial=0)
            figure = (
                f"{len(errors)} identified, {wrong} false; within 0.01 deg by the matrix {within[0]} (worst "
                f"{worst[0]:.4f}), by the matches {within[1]} (worst {worst[1]:.4f}); least significance "
                f"{min(significances, default=0):.0f}; {np.median(times) * 1e3:.0f} ms; {overloads} overloads"
            )
            show(f"{len(models)} patches, {transform}, {source}", figure, target="8 within 0.01 deg")


def timed(graph, scene):
    """The result, and the processor's time on one thread."""
    started = time.process_time()
    result = graph.run(images=scene, workers=1)
    return result, time.process_time() - started


def trial(transform, library, points=20, scenes=50, **flaws):
    """Fresh patterns, and scenes that each hold one of them."""
    random = np.random.default_rng([library, points, 2027])
    models = {f"pattern{number}": pattern(random, points) for number in range(library)}
    find = fv.load("find_points").bind(models=models, **search(transform))
    indexing = timed(find, np.zeros((0, 2)))[1]
    found, false, overloads, times = 0, 0, 0, []
    for name in random.choice(list(models), scenes):
        placed = mapped(models[name], matrix(**random_pose(random, transform)))
        result, seconds = timed(find, observed(random, placed, **flaws))
        right = [
            model == name and np.median(np.hypot(*(mapped(models[name], each) - placed).T)) < 5
            for model, each in zip(
                result["detections"].model.values, matrices(result["detections"]), strict=True
            )
        ]
        found, false = found + any(right), false + len(right) - any(right)
        overloads += result["overloads"].sizes["row"]
        times.append(seconds * 1e3)
    return (
        f"{found} of {scenes}, {false} false, {overloads} overloads; median {np.median(times):.0f} ms, "
        f"slowest {max(times):.0f} ms; index {indexing:.1f} s"
    )


def libraries(data):
    """20 points in 200 units, a fifth missing, noise of 0.5, and 60 others in 500 units."""
    trial("similarity", 1, scenes=1)  # Loads the kernels.
    for transform in TRANSFORMS:
        for library in (1, 10, 100, 1000, 10000):
            show(f"{transform}, {library} models", trial(transform, library))


def flaws(data):
    """The same with 10 models, and one thing made worse."""
    cases = {
        "noise 1": {"noise": 1.0},
        "noise 2": {"noise": 2.0},
        "40% missing": {"missing": 0.4},
        "200 others": {"extra": 200},
        "500 others": {"extra": 500},
        "10 points": {"points": 10},
    }
    for transform in TRANSFORMS:
        for name, worse in cases.items():
            show(f"{transform}, {name}", trial(transform, 10, **worse))
