"""Rendered chromosomes, blobs, digits, tools and houses. A figure is a list of polygons with their greys."""

import numpy as np
import shapely
from PIL import Image, ImageDraw
from scipy import ndimage
from shapely import affinity


def render(parts, random, scale=1.0, angle=0.0, noise=8.0, blur=0.8, ground=30.0, margin=12):
    """Later parts cover earlier ones. Also gives the parts as they were placed."""
    shapes = [
        affinity.scale(affinity.rotate(s, angle, (0, 0)), scale, scale, origin=(0, 0)) for s, _ in parts
    ]
    left, top, right, bottom = shapely.total_bounds(shapes)
    shift = margin + random.random(2) - (left, top)
    shapes = [affinity.translate(shape, *shift) for shape in shapes]
    size = (int(right - left) + 2 * margin + 1, int(bottom - top) + 2 * margin + 1)
    picture = Image.new("F", (4 * size[0], 4 * size[1]), ground)
    for shape, (_, grey) in zip(shapes, parts, strict=True):
        for piece in shapely.get_parts(shape):
            for number, ring in enumerate(shapely.get_rings(piece)):
                corners = (shapely.get_coordinates(ring) + 0.5) * 4
                ImageDraw.Draw(picture).polygon(corners.ravel().tolist(), ground if number else float(grey))
    pixels = ndimage.gaussian_filter(np.array(picture.reduce(4)), blur)
    return np.clip(pixels + random.normal(0, noise, pixels.shape), 0, 255).astype(np.uint8), shapes


def sheet(images, across=4, ground=30):
    """Images side by side, and the centre of each."""
    side = max(max(image.shape) for image in images)
    whole, centres = np.full((-(-len(images) // across) * side, across * side), ground, np.uint8), []
    for number, image in enumerate(images):
        top, left = number // across * side, number % across * side
        whole[top : top + image.shape[0], left : left + image.shape[1]] = image
        centres.append((left + image.shape[1] / 2, top + image.shape[0] / 2))
    return whole, np.array(centres)


def _limb(start, heading, length, bend=0.0, radii=(1.0, 1.0)):
    """`heading` and `bend`, by which it turns along its length, are in degrees from straight up."""
    headings = np.radians(heading + np.linspace(0, bend, 12))
    points = start + np.r_[0, np.cumsum(-1j * np.exp(1j * headings))] * length / 12
    discs = shapely.buffer(shapely.points(points.real, points.imag), np.linspace(*radii, 13))
    return shapely.union_all(shapely.convex_hull(shapely.union(discs[:-1], discs[1:])))


def chromosome(kind, random):
    """Arms of radius about 1: straight or bent, even, tapering or club-shaped, from one point or two."""
    style = random.choice(["straight", "bent", "joined"])
    radii = random.uniform(0.85, 1.15, 2)
    length, arms = random.uniform(6, 12), []
    for pair in range(2 if kind == "submedian" else 1):
        half = random.uniform(17, 33)
        for side in (-1, 1):
            heading = side * (half + random.uniform(-3, 3)) + 180 * pair
            bend = -side * random.uniform(-10, 20) if style != "straight" else 0
            start = side * (-1) ** pair * random.uniform(0.3, 0.7) if style == "joined" else 0
            arms.append(_limb(start, heading - bend / 2, length * random.uniform(0.9, 1.1), bend, radii))
        length = max(length * random.uniform(0.45, 0.85), 4.0)
    return shapely.union_all(arms)


BLOBS = ("ellipse", "potato", "rod", "bent rod", "polygon", "star", "cross", "fork", "clump", "pie", "ring")


def blob(kind, random):
    """Of about a chromosome's size."""
    turn, size = np.linspace(0, 2 * np.pi, 120, endpoint=False), random.uniform(4, 8)

    def polar(radii, angles):
        return shapely.Polygon(np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1))

    if kind == "ellipse":
        return affinity.scale(polar(size, turn), 1, random.uniform(0.3, 1))
    if kind == "potato":
        waves = [random.uniform(0, 0.5 / k) * np.cos(k * turn + random.uniform(0, 7)) for k in range(2, 7)]
        return polar(size * (1 + sum(waves)), turn)
    if kind in ("rod", "bent rod"):
        return _limb(0, 0, 2 * size, 0 if kind == "rod" else random.uniform(20, 80))
    if kind in ("polygon", "star"):
        count = random.integers(3, 8) * (2 if kind == "star" else 1)
        inner = random.uniform(0.3, 0.6) if kind == "star" else 1
        return polar(size * np.resize([1, inner], count), np.arange(count) * 2 * np.pi / count)
    if kind in ("cross", "fork"):
        count = 4 if kind == "cross" else random.choice([3, 5, 6])
        return shapely.union_all([_limb(0, 360 * arm / count, size) for arm in range(count)])
    if kind == "clump":
        steps = np.cumsum(3 * np.exp(1j * np.cumsum(random.uniform(-1.5, 1.5, random.integers(2, 5)))))
        return shapely.union_all(shapely.buffer(shapely.points(steps.real, steps.imag), 2))
    if kind == "pie":
        return polar(size, turn) - polar(
            np.array([0, 3, 3]) * size, np.array([0, 0, random.uniform(0.5, 1.6)])
        )
    return polar(size, turn) - polar(size - 2, turn)


def specimen(kind, random):
    """A chromosome or a blob at any angle, with arms 6 to 24 pixels wide, and noise of 5 to 20 greys."""
    shape = blob(kind, random) if kind in BLOBS else chromosome(kind, random)
    scale, angle = 3 * 4 ** random.random(), random.uniform(0, 360)
    grey, noise, blur = random.uniform(130, 230), random.uniform(5, 20), random.uniform(0.5, 1.2)
    return render([(shape, grey)], random, scale, angle, noise, blur)[0]


SEGMENTS = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]


def digit(name, stroke=0.16, width=0.65):
    """A seven-segment digit of height 1, without gaps."""
    x, y = width - stroke, (1 - stroke) / 2
    lines = {"a": (0, 0, x, 0), "b": (x, 0, x, y), "c": (x, y, x, 2 * y), "d": (0, 2 * y, x, 2 * y)}
    lines |= {"e": (0, y, 0, 2 * y), "f": (0, 0, 0, y), "g": (0, y, x, y)}
    boxes = [np.add(lines[each], (0, 0, stroke, stroke)) for each in SEGMENTS[int(name)]]
    return shapely.union_all([shapely.box(*box) for box in boxes])


def hammer(greys=(120, 220, 170, 160), gap=0.0, hidden=None):
    """Its parts by name. With one grey and no gap, it is a bare silhouette."""
    parts = {
        "handle": shapely.box(-7, 14 + gap, 7, 130),
        "head": shapely.box(-24, -14, 24, 14),
        "claw": shapely.Polygon([(-24 - gap, -9), (-24 - gap, 9), (-66, 6)]),
        "face": shapely.box(24 + gap, -20, 44, 20),
    }
    return {
        name: (shape, grey)
        for (name, shape), grey in zip(parts.items(), greys, strict=True)
        if name != hidden
    }


def house(windows=2, chimney=True, door=True):
    parts = [(shapely.box(0, 0, 120, 70), 150), (shapely.Polygon([(-8, 0), (128, 0), (60, -50)]), 220)]
    parts += [(shapely.box(10 + 26 * n, 12, 26 + 26 * n, 28), 30) for n in range(windows)]
    parts += [(shapely.box(88, 34, 106, 70), 230)] * door
    return [(shapely.box(88, -52, 100, -10), 110)] * chimney + parts


def hammer_scene(random, hidden=None, way="absent", style="greys", others=0):
    """A hammer at any angle and 0.7 to 2 times its size, and the centre of each part that can be seen.

    The `hidden` part is "absent" or "covered" by a patch. In `style` the parts have their own "greys", or are
    one "silhouette", or have "gaps". `others` are stray shapes around it.
    """
    greys = random.permutation([110, 150, 190, 230]) if style == "greys" else [random.uniform(130, 230)] * 4
    parts = hammer(greys, gap=4.0 * (style == "gaps"))
    cover = []
    if hidden:
        shape, grey = parts.pop(hidden)
        if way == "covered":
            # It reaches far beyond the part, and chips the neighbours.
            rest = shapely.union_all([each for each, _ in parts.values()]).buffer(-random.uniform(0, 1.5))
            patch = affinity.translate(shape.buffer(random.uniform(8, 14)), *random.uniform(-5, 5, 2)) - rest
            cover = [(patch, grey if style == "greys" else 80)]
    taken = shapely.union_all([shape for shape, _ in hammer().values()]).buffer(10 * bool(cover))
    drawn = [*parts.values(), *cover, *strays(others, random, taken)]
    image, shapes = render(drawn, random, 0.7 * 2.86 ** random.random(), random.uniform(0, 360))
    centres = {name: (shape.centroid.x, shape.centroid.y) for name, shape in zip(parts, shapes, strict=False)}
    return (255 - image if random.random() < 0.5 else image), centres


def strays(count, random, taken=None):
    """Bars, boxes, triangles and ellipses of the sizes of a hammer's parts, which do not touch."""
    found, taken = [], taken or shapely.Polygon()
    while len(found) < count:
        length, width = random.uniform(20, 70), random.uniform(14, 36)
        shape = [
            shapely.box(0, 0, 2 * length, width / 2 + 5),
            shapely.box(0, 0, length, width),
            shapely.Polygon([(0, 0), (0, width), (length, random.uniform(0, width))]),
            affinity.scale(shapely.Point(0, 0).buffer(0.5), length, width),
        ][random.integers(4)]
        place = random.uniform(-1, 1, 2) * (60 + 30 * np.sqrt(count)) + (0, 50)
        shape = affinity.translate(affinity.rotate(shape, random.uniform(0, 360)), *place)
        if not shape.dwithin(taken, 10):
            found.append((shape, random.uniform(110, 230)))
            taken |= shape
    return found
