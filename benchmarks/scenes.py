"""Fresh models and scenes with exact truth. Everything follows from a seed."""

import cv2
import numpy as np

from benchmarks.common import grey

SIDE = 160
FINE = 4  # Shapes are drawn this much larger, and then averaged down.


def random_part(seed):
    """A silhouette of overlapping bars, discs and wedges, some with holes and bites."""
    random, canvas = np.random.default_rng([seed, 17]), np.zeros((SIDE * FINE, SIDE * FINE), np.uint8)
    for piece in range(random.integers(4, 9)):
        centre, turn = complex(*random.uniform(-30, 30, 2)), np.exp(2j * np.pi * random.random())
        is_cut, kind = piece > 2 and random.random() < 0.3, random.integers(3)
        width, height = random.uniform(10, 38), random.uniform(6, 20)
        corners = (
            np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]),
            np.exp(2j * np.pi * np.arange(64) / 64),
            np.array([1.2, -0.8 + 1j, -1 - 1j]),
        )[kind]
        width, height = (height + 4, height + 4) if kind == 1 else (width, height)
        corners = centre + turn * (corners.real * width + 1j * corners.imag * height) * (0.5 if is_cut else 1)
        places = (np.stack([corners.real, corners.imag], axis=1) + SIDE / 2) * FINE * 16
        cv2.fillPoly(canvas, [places.round().astype(np.int32)], 0 if is_cut else 255, shift=4)
    _, labels, areas, _ = cv2.connectedComponentsWithStats(canvas)
    body = labels == 1 + areas[1:, -1].argmax()
    if body.sum() < 3000 * FINE**2:
        return random_part(seed + 10**7)
    return cv2.resize(body * np.uint8(255), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def silhouettes(data, side=128):
    """One shape of each MPEG-7 class, fitted into a square."""
    shapes = {}
    for path in sorted((data / "silhouettes/mpeg7").glob("*-1.png")):
        left, top, width, height = cv2.boundingRect(whole := grey(path))
        shape = np.pad(whole[top : top + height, left : left + width], max(width, height) // 12)
        zoom = side / max(shape.shape)
        shapes[path.stem] = cv2.resize(shape, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return shapes


def photographs(data):
    return [grey(path) for path in sorted([*data.glob("urban/*.jpg"), *data.glob("rendered2d/empty/*.png")])]


def view_matrix(model, x, y, angle, scale, slant=0.0, towards=0.0, distance=np.inf):
    """From a model's pixels to the scene's. The camera is `distance` sides of the model away."""

    def turning(degrees):
        cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        return np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])

    def moving(right, down):
        return np.array([[1, 0, right], [0, 1, down], [0, 0, 1.0]])

    depth = np.sin(np.radians(slant)) / (distance * max(model.shape))
    slanting = (
        turning(towards) @ [[np.cos(np.radians(slant)), 0, 0], [0, 1, 0], [depth, 0, 1]] @ turning(-towards)
    )
    centring = moving(*((1 - side) / 2 for side in model.shape[::-1]))
    return moving(x, y) @ np.diag([scale, scale, 1]) @ turning(angle) @ slanting @ centring


def _cover(model, matrix, corner, side):
    """How much of each pixel of a square the model covers."""
    to_fine = np.array([[3, 0, 1 - 3 * corner[0]], [0, 3, 1 - 3 * corner[1]], [0, 0, 1]])
    fine = cv2.warpPerspective(model.astype(np.float32) / 255, to_fine @ matrix, (3 * side, 3 * side))
    return cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA)


def cluttered_scene(seed, models, photos, hidden, slant=0.0, distance=np.inf, scales=(0.7, 1.4), cells=3):
    """Some `models` (a dict) on a photograph, each with a share of its outline from `hidden` covered."""
    random, side = np.random.default_rng([seed, 29]), 340
    ground = np.rot90(photos[random.integers(len(photos))], random.integers(4))
    scene = cv2.resize(ground, (side * cells + 4,) * 2, interpolation=cv2.INTER_CUBIC).astype(np.float32)
    instances, names = [], list(models)
    for cell in range(cells * cells):
        corner, name = np.array(divmod(cell, cells)) * side, names[random.integers(len(names))]
        patch = scene[corner[1] : corner[1] + side, corner[0] : corner[0] + side]
        x, y = corner + side / 2 + random.uniform(-20, 20, 2)
        angle, scale = random.uniform(-180, 180), np.exp(random.uniform(*np.log(scales)))
        view = random.uniform(0, slant), random.uniform(0, 180), distance
        matrix = view_matrix(models[name], x, y, angle, scale, *view)
        cover = _cover(models[name], matrix, corner, side)
        outline, wanted = cv2.Canny((cover * 255).astype(np.uint8), 100, 200) > 0, random.uniform(*hidden)
        # A grey that stands out from nine tenths of the ground along the outline, or from as much as any
        # does.
        tones = random.uniform(5, 250, 40)
        tone = tones[np.minimum((abs(tones[:, None] - patch[outline]) > 30).mean(axis=1), 0.9).argmax()]
        patch += (tone - patch) * cover

        blocker, heading = (
            random_part(10**6 + int(random.integers(10**6))),
            np.exp(2j * np.pi * random.random()),
        )
        over = np.zeros_like(cover)
        for away in range(120, 0, -3) if wanted > 0 else ():
            place = view_matrix(blocker, x + away * heading.real, y + away * heading.imag, angle, scale)
            nearer = cv2.warpPerspective(
                blocker / np.float32(255),
                [[1, 0, -corner[0]], [0, 1, -corner[1]], [0, 0, 1]] @ place,
                (side, side),
            )
            if (nearer[outline] > 0.1).mean() > wanted:
                break
            over = nearer
        patch += (next(each for each in random.uniform(15, 240, 99) if abs(each - tone) > 30) - patch) * over
        pose = {"x": x, "y": y, "angle": angle, "scale": scale, "matrix": matrix}
        instances.append({"model": name, **pose, "ignore": False})
    scene = cv2.GaussianBlur(scene, (0, 0), 0.8) + random.normal(0, 4, scene.shape)
    return scene.clip(0, 255).round().astype(np.uint8), instances


def crop_trials(photos, trials, seed):
    """A distinctive part of a photograph, and a turned, rescaled, relit, defocused and noisy copy of it.

    A part is distinctive if it has contrast, and nothing else in its photograph correlates with it above 0.7.
    """
    random = np.random.default_rng(seed)
    while trials:
        photo = photos[random.integers(len(photos))]
        side = int(np.exp(random.uniform(np.log(20), np.log(400))))
        top, left = (random.integers(0, max(size - side, 1)) for size in photo.shape)
        template = photo[top : top + side, left : left + side]
        if template.shape != (side, side) or template.std() < 20:
            continue
        likeness = cv2.matchTemplate(photo, template, cv2.TM_CCOEFF_NORMED)
        likeness[max(top - side // 6, 0) : top + side // 6, max(left - side // 6, 0) : left + side // 6] = 0
        if likeness.max() > 0.7:
            continue
        angle, scale = random.uniform(-180, 180), random.uniform(0.8, 1.25)
        centre, place = np.array([left, top]) + (side - 1) / 2, random.uniform(360, 400, 2)
        matrix = cv2.getRotationMatrix2D(centre.tolist(), angle, scale)
        matrix[:, 2] += place - centre
        scene = cv2.warpAffine(
            photo.astype(np.float32), matrix, (760, 760), flags=cv2.INTER_CUBIC, borderValue=128
        )
        light = random.uniform(0.4, 1.0) * np.linspace(random.uniform(0.7, 1), 1, 760)
        scene = cv2.GaussianBlur(scene, (0, 0), random.uniform(0.3, 1.5)) * light + random.uniform(0, 30)
        scene = np.clip(scene + random.normal(0, random.uniform(1, 4), scene.shape), 0, 255).astype(np.uint8)
        trials -= 1
        yield template, scene, {"x": place[0], "y": place[1], "angle": angle, "scale": scale, "ignore": False}


def empty_crops(photos, count, seed, side=256):
    """Photographs at several enlargements, and noise of several grains."""
    random = np.random.default_rng(seed)
    for number in range(count):
        if number % 5 == 4:
            noise = cv2.GaussianBlur(random.normal(size=(side, side)), (0, 0), random.uniform(0.3, 5))
            yield (128 + noise * random.uniform(5, 60) / noise.std()).clip(0, 255).astype(np.uint8)
            continue
        photo = photos[random.integers(len(photos))]
        zoom = max(random.uniform(0.8, 2.5), (side + 2) / min(photo.shape))
        photo = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        top, left = (random.integers(size - side) for size in photo.shape)
        yield photo[top : top + side, left : left + side]
