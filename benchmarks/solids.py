"""Trihedral solids, their pictures by ray casting, and the true labels of their lines.

It shares no code with the nodes that it tests. A solid is a union of convex pieces, and a piece is an
array of half-spaces (nx, ny, nz, d) with n . X <= d. The camera looks along z, with y down.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

SIDE = 400
CLEARANCE = 8.0  # Pixels between a junction and any other line, in a general view.
NUDGE = 1e-6


def box(low, high):
    return np.vstack([np.column_stack([np.eye(3), high]), np.column_stack([-np.eye(3), np.negative(low)])])


def cut_block(random):
    """Convex: a box with up to three corners or edges cut off."""
    half = random.uniform(0.5, 1, 3)
    normals = random.choice([-1, 1], (3, 3)) * random.uniform(0.4, 1, (3, 3)) * (random.random((3, 3)) < 0.85)
    cuts = [
        [*each, abs(each) @ half * random.uniform(0.3, 0.7)] for each in normals if np.count_nonzero(each) > 1
    ]
    return [np.vstack([box(-half, half), *cuts[: random.integers(4)]])]


def prism(random):
    """Convex: three to six sides, which may taper."""
    count, taper = random.integers(3, 7), random.choice([0, 0.3])
    angles = (np.arange(count) + random.uniform(-0.12, 0.12, count)) * 2 * np.pi / count
    sides = [[np.cos(each), np.sin(each), taper, random.uniform(0.55, 0.65)] for each in angles]
    return [np.array([*sides, [0, 0, 1, 0.6], [0, 0, -1, 0.6]])]


def carved_block(random):
    """Concave: a box less one to three boxes, which makes steps, notches, slots, pits and holes."""
    filled = np.ones((3, 3, 3), bool)
    for _ in range(random.integers(1, 4)):
        filled[tuple(slice(*np.sort(random.choice(4, 2, replace=False))) for _ in range(3))] = False
    marks = np.array([-1, -1 / 3, 1 / 3, 1]) + random.uniform(-0.15, 0.15, (3, 4))
    pieces = [box(marks[range(3), cell], marks[range(3), cell + 1]) for cell in np.argwhere(filled)]
    return pieces if ndimage.label(filled)[1] == 1 else carved_block(random)


def sheared_block(random):
    """Concave, with no right angles."""
    shear = np.eye(4)
    shear[:3, :3] += random.uniform(-0.25, 0.25, (3, 3))
    return [piece @ shear for piece in carved_block(random)]


FAMILIES = (cut_block, carved_block, prism, sheared_block)


@dataclass
class Scene:
    """Pieces in camera coordinates, in pixels. The eye is at z = -`distance`, or infinitely far."""

    pieces: list
    distance: float | None = None

    def __post_init__(self):
        self.pieces = [piece / np.linalg.norm(piece[:, :3], axis=1, keepdims=True) for piece in self.pieces]
        planes = np.vstack(self.pieces)
        planes = planes * np.sign(planes[:, :3] @ [0.123, 0.456, 1])[:, None]
        _, first, numbers = np.unique(planes.round(7) + 0, axis=0, return_index=True, return_inverse=True)
        self.planes = planes[first]
        self.numbers = np.split(numbers, np.cumsum([len(piece) for piece in self.pieces])[:-1])

    @classmethod
    def posed(cls, pieces, rotation, scale=85.0, distance=None):
        return cls(
            [np.column_stack([rotation.apply(each[:, :3]), each[:, 3] * scale]) for each in pieces], distance
        )

    def holds(self, points):
        return np.any([(points @ each[:, :3].T <= each[:, 3]).all(axis=-1) for each in self.pieces], axis=0)

    def project(self, points):
        """To x + iy in the image."""
        zoom = 1 / (1 + points[..., 2] / self.distance) if self.distance else 1
        return (points[..., 0] + 1j * points[..., 1]) * zoom + (SIDE - 1) / 2 * (1 + 1j)

    def sight(self, pixels):
        """Where the lines of sight pass through z = 0, and their directions."""
        origins = np.stack([pixels.real, pixels.imag, 0 * pixels.real], axis=-1) - [
            (SIDE - 1) / 2,
            (SIDE - 1) / 2,
            0,
        ]
        return origins, origins / (self.distance or np.inf) + [0, 0, 1]

    def cast(self, origins, directions, start=-np.inf):
        """How far each ray goes to enter the solid, and through which plane and piece; or inf and -1."""
        depths, planes, owners = np.full(len(origins), np.inf), *np.full((2, len(origins)), -1)
        for number, piece in enumerate(self.pieces):
            rates = piece[:, :3] @ directions.T + 1e-300
            with np.errstate(over="ignore"):
                meetings = (piece[:, 3:] - piece[:, :3] @ origins.T) / rates
            entries = np.where(rates < 0, meetings, -np.inf)
            entry, leaving = entries.max(axis=0), np.where(rates > 0, meetings, np.inf).min(axis=0)
            hits = (np.maximum(entry, start) < leaving) & (entry < depths - NUDGE)
            depths[hits], owners[hits] = entry[hits], number
            planes[hits] = self.numbers[number][entries[:, hits].argmax(axis=0)]
        return depths, planes, owners

    def edges(self):
        """Each edge's ends and whether it is convex; None unless just three faces meet at every vertex."""
        corners, signs = {}, np.array(list(itertools.product((-1, 1), repeat=3)))
        for three in itertools.combinations(range(len(self.planes)), 3):
            planes = self.planes[list(three)]
            if abs(np.linalg.det(planes[:, :3])) > 1e-6:
                inverse = np.linalg.inv(planes[:, :3])
                filled = self.holds((planes[:, 3] + NUDGE * signs) @ inverse.T).reshape(2, 2, 2)
                if all((filled != np.flip(filled, axis)).any() for axis in range(3)):
                    if filled.sum() % 2 == 0 or ndimage.label(filled)[1] + ndimage.label(~filled)[1] > 2:
                        return None
                    for pair in itertools.combinations(three, 2):
                        corners.setdefault(pair, []).append(inverse @ planes[:, 3])
        edges = []
        for pair, points in corners.items():
            normals = self.planes[list(pair), :3]
            around = NUDGE * signs[:4, 1:] @ np.linalg.pinv(normals).T
            for start, end in itertools.pairwise(sorted(points, key=np.cross(*normals).__matmul__)):
                if (count := self.holds((start + end) / 2 + around).sum()) % 2:
                    edges.append((start, end, count == 1))
        return edges

    def lines(self, edges=None):
        """The visible lines as (start, end, label), cut at every junction."""
        edges = edges or self.edges()
        ends = self.project(np.array([edge[:2] for edge in edges]))
        pieces, owners = [], []
        for edge, (start, end) in zip(edges, ends, strict=True):
            seen = (ends - start) / (end - start)
            seen = seen[seen[:, 0].imag * seen[:, 1].imag < -1e-12]
            shares = (seen[:, 0] + np.diff(seen)[:, 0] * seen[:, 0].imag / -np.diff(seen.imag)[:, 0]).real
            stops = [0, *sorted(shares[(shares > 1e-7) & (shares < 1 - 1e-7)]), 1]
            for near, far in itertools.pairwise(start + np.array(stops) * (end - start)):
                if abs(far - near) > 1e-4:
                    pieces.append((near, far))
                    owners.append(edge)
        # An edge is seen on a side if the line of sight just beside it stops at the edge's own depth.
        beside = np.mean(pieces, axis=1)[:, None] + np.sign(np.diff(pieces)) * [-1e-5j, 1e-5j]
        origins, directions = self.sight(beside.ravel())
        starts, stops = np.repeat([edge[:2] for edge in owners], 2, axis=0).transpose(1, 0, 2)
        across = np.cross(directions, stops - starts)
        own = (np.cross(starts - origins, stops - starts) * across).sum(axis=1) / (across**2).sum(axis=1)
        is_seen = (abs(self.cast(origins, directions)[0] - own) < 0.02).reshape(-1, 2)
        lines = []
        for (near, far), (left, right), edge in zip(pieces, is_seen, owners, strict=True):
            if left and right:
                lines.append((near, far, "convex" if edge[2] else "concave"))
            elif left or right:
                lines.append((near, far, "occluding") if right else (far, near, "occluding"))
        return _rejoined(lines)


def _rejoined(pieces):
    """Undo the cuts at which no other visible line ends."""
    ends = np.array([piece[:2] for piece in pieces])
    for one, other in np.argwhere(abs(ends[:, 1:] - ends[:, 0]) < 1e-4):
        turn = np.sign(np.diff(ends[one]) / np.diff(ends[other]))[0]
        if abs(turn - 1) < 1e-6 and (abs(ends - ends[one, 1]) < 1e-4).sum() == 2:
            rest = [piece for number, piece in enumerate(pieces) if number not in (one, other)]
            return _rejoined([*rest, (ends[one, 0], ends[other, 1], pieces[one][2])])
    return pieces


def distances(points, lines):
    """By point and line."""
    start, end = np.array([line[:2] for line in lines]).T
    seen = (points[..., None] - start) / (end - start)
    return abs((seen - seen.real.clip(0, 1)) * (end - start))


def is_general(lines, clearance=CLEARANCE, least_angle=12.0):
    """Whether a view is no accident: junctions stand clear of other lines, and no angle is nearly 0."""
    ends = np.array([line[:2] for line in lines])
    apart = distances(ends.ravel(), lines)
    headings = np.sign(ends[:, ::-1] - ends).ravel()
    meeting = (abs(ends.ravel()[:, None] - ends.ravel()) < 1e-4) & ~np.eye(ends.size, dtype=bool)
    angles = abs(np.angle(headings[:, None] / headings, deg=True))[meeting]
    is_nearly_straight = (angles > 180 - least_angle / 2) & (angles < 180 - 1e-3)
    return (
        not ((apart > 1e-4) & (apart < clearance)).any()
        and angles.min() > least_angle
        and not is_nearly_straight.any()
    )


def _grid():
    return np.arange(SIDE) + 1j * np.arange(SIDE)[:, None]


def antialiased(shade):
    """`shade` gives grey values for points. Only the pixels at a change are sampled finely."""
    pixels = _grid()
    coarse = shade(pixels[1::3, 1::3].ravel()).reshape(SIDE // 3, -1)
    image = ndimage.zoom(coarse, 3, order=0, grid_mode=True, mode="nearest")
    image = np.pad(image, (0, SIDE % 3), "edge")
    for size, offsets in (
        (9, [0]),
        (3, np.add.outer(*np.outer([1, 1j], [-0.375, -0.125, 0.125, 0.375])).ravel()),
    ):
        changing = ndimage.maximum_filter(image, size) > ndimage.minimum_filter(image, size)
        image[changing] = (
            shade((pixels[changing][:, None] + offsets).ravel()).reshape(-1, len(offsets)).mean(axis=1)
        )
    return image


def photographed(image, random):
    blurred = ndimage.gaussian_filter(image, random.uniform(0.4, 0.9))
    return (blurred + random.normal(0, 2, image.shape)).clip(0, 255).round().astype(np.uint8)


def shaded(scene, lines, random, least_contrast=10):
    """Matte faces of several paints under one light, chosen so that every line shows."""
    sides = np.array([[(a + b) / 2 + each * np.sign(b - a) for each in (1e-3j, -1e-3j)] for a, b, _ in lines])
    planes = scene.cast(*scene.sight(sides.ravel()))[1].reshape(-1, 2)
    while True:
        light = Rotation.from_rotvec(random.normal(0, 0.5, 3)).apply([0, 0, 1])
        greys = (60 + 180 * (scene.planes[:, :3] @ light).clip(0)) * random.uniform(0.6, 1, len(scene.planes))
        greys = np.append(greys, random.uniform(10, 245))
        if abs(np.diff(greys[planes])).min() >= least_contrast:
            break
    return photographed(antialiased(lambda pixels: greys[scene.cast(*scene.sight(pixels))[1]]), random)


def inked(lines, random, width=None):
    """Strokes of one width, from 1 to 4 pixels."""
    pixels, width, cover = _grid(), width or random.uniform(1, 4), np.zeros((SIDE, SIDE))
    for line in lines:
        left, top = (
            max(int(min(each(line[0]), each(line[1])) - width - 2), 0) for each in (np.real, np.imag)
        )
        right, bottom = (int(max(each(line[0]), each(line[1])) + width + 3) for each in (np.real, np.imag))
        part = np.s_[top:bottom, left:right]
        cover[part] = np.maximum(cover[part], width / 2 + 0.5 - distances(pixels[part], [line])[..., 0])
    return photographed(240 - 210 * cover.clip(0, 1), random)


def random_view(seed, general=True):
    """A solid, its visible lines, and the generator to go on with. One view in three is in perspective.

    Odd seeds give concave solids, seen so that a concave edge shows.
    """
    random = np.random.default_rng(seed)
    while True:
        pieces = FAMILIES[seed % len(FAMILIES)](random)
        if not (edges := Scene.posed(pieces, Rotation.identity()).edges()):
            continue
        # Many views of each solid are tried, or the test for a general view would favour simple solids.
        for rotation in Rotation.random(40, random):
            scene = Scene.posed(pieces, rotation, distance=None if seed % 3 else 700)
            lines = scene.lines([(*rotation.apply(edge[:2]), edge[2]) for edge in edges])
            if len(pieces) > 1 and all(label != "concave" for *_, label in lines):
                continue
            is_inside = all(12 < each < SIDE - 12 for line in lines for each in (line[0].real, line[0].imag))
            if is_inside and (not general or is_general(lines)):
                return scene, lines, random


def has_labelling(table, lines, reach=CLEARANCE / 2):
    """Whether some labelling in a `labels` table has exactly these lines, to `reach` pixels, and labels."""
    found = np.stack([table["x0"] + 1j * table["y0"], table["x1"] + 1j * table["y1"]], axis=1)
    true, labels = np.array([line[:2] for line in lines]), np.array([line[2] for line in lines])
    forward, backward = (abs(found[:, None] - each).max(axis=2) <= reach for each in (true, true[:, ::-1]))
    is_directed = np.isin(labels, ("occluding", "shadow"))
    agree = (forward | (backward & ~is_directed)) & (np.asarray(table["label"])[:, None] == labels)
    figures, answers = np.asarray(table["figure"]), np.asarray(table["labelling"])
    covered = np.zeros(len(lines), bool)
    for figure in set(figures):
        options = (
            agree[(figures == figure) & (answers == answer)] for answer in set(answers[figures == figure])
        )
        if (right := next((each for each in options if each.any(axis=1).all()), None)) is None:
            return False
        covered |= right.any(axis=0)
    return bool(covered.all())


def table_top(blocks, random, light=None):
    """Blocks that stand on the ground z = 0, seen from above, and their picture. `light` casts shadows."""
    turn = Rotation.from_euler("zx", [random.uniform(25, 65), random.uniform(115, 130)], degrees=True)
    scene = Scene.posed([np.array([[0.0, 0, 1, 0]]), *blocks], turn, scale=60)
    # Each plane of each piece has a grey of its own, well apart from the others.
    faces = [(piece, plane) for piece, planes in enumerate(scene.numbers) for plane in planes]
    greys = np.zeros((len(scene.pieces), len(scene.planes)))
    shown = set(zip(*scene.cast(*scene.sight(_grid()[::4, ::4].ravel()))[:0:-1], strict=True))
    for face, grey in zip(filter(shown.__contains__, faces), np.linspace(240, 150, len(shown)), strict=True):
        greys[face] = grey

    def shade(pixels):
        origins, directions = scene.sight(pixels)
        depths, planes, pieces = scene.cast(origins, directions)
        if light is None:
            return greys[pieces, planes]
        points, rays = (
            origins + depths[:, None] * directions,
            np.broadcast_to(turn.apply(light), origins.shape),
        )
        return greys[pieces, planes] - 120 * (scene.cast(points, rays, start=1e-3)[1] >= 0)

    return scene, photographed(antialiased(shade), random)


def is_true_label(scene, image, start, end, label):
    """Whether a line that was found has the label that the surfaces on its two sides call for."""
    middle, leftward = (start + end) / 2, -1j * np.sign(end - start)
    beside = middle + leftward * np.array([1.5, -1.5])
    _, planes, pieces = scene.cast(*scene.sight(beside))
    if planes[0] == planes[1]:
        left, right = image[beside.imag.round().astype(int), beside.real.round().astype(int)]
        return label == "crack" if pieces[0] != pieces[1] else label == "shadow" and left > right
    origins, directions = scene.sight(np.array([start, end, beside[0]]))
    normals, offsets = scene.planes[planes, :3], scene.planes[planes, 3]
    *at_ends, on_left = -np.diff((offsets - origins @ normals.T) / (directions @ normals.T))[:, 0]
    if max(map(abs, at_ends)) < abs(on_left - np.mean(at_ends)):  # The two planes meet in this line.
        return label == ("convex" if on_left > 0 else "concave")
    return label == "occluding" and np.mean(at_ends) > 0


def true_answers(table, scene, image):
    """The labellings in a `labels` table that are right at every line, as pairs of figure and labelling."""
    answers = {}
    for row in table.to_dataframe().itertuples():
        is_true = is_true_label(scene, image, complex(row.x0, row.y0), complex(row.x1, row.y1), row.label)
        answers.setdefault((row.figure, row.labelling), []).append(is_true)
    return [answer for answer, verdicts in answers.items() if all(verdicts)]
