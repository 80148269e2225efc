"""The edges that a search expects of a solid."""

from __future__ import annotations

import io
import itertools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from flowvision.views.marks import PALETTE
from flowvision.vision.solids.describe import TYPICAL_DISTANCE, Solid
from flowvision.vision.solids.sight import look

SIDE = 320  # Pixels, for each view.
CAPTION_HEIGHT = 26
SPACING = 0.006  # Radii.
OUTLINE, INNER = PALETTE[:2]
EYES = np.array([(x, 1.4 * y, z) for z, x, y in itertools.product((1, -1), repeat=3)])


def draw_solid(solid: Solid) -> bytes:
    """A PNG of four views from above and four from below, with z up and hidden lines removed."""
    picture = Image.new("RGB", (4 * SIDE, 2 * SIDE + CAPTION_HEIGHT))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(15)
    pen.text((6, 2 * SIDE + 4), "outline", OUTLINE, font)
    pen.text((80, 2 * SIDE + 4), "inner edges", INNER, font)
    for number, back in enumerate(EYES / np.linalg.norm(EYES, axis=1, keepdims=True)):
        right = np.cross((0, 0, 1), back) / np.hypot(*back[:2])
        samples, _ = look(solid.wire, tuple(TYPICAL_DISTANCE * back), SPACING, np.empty((0, 3)))
        x, y, z = np.array([right, np.cross(right, back), back]) @ samples["point"].T
        centre = complex(number % 4 + 0.5, number // 4 + 0.5)
        places = SIDE * (centre + 0.46 * (x + 1j * y) / (1 - z / TYPICAL_DISTANCE))
        for place, weight in zip(places.tolist(), samples["weight"].tolist(), strict=True):
            pen.circle((place.real, place.imag), 1, OUTLINE if weight == 1 else INNER)
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()
