"""Pairing edges with the shadows that they cast (Lowe 5.3)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.grouping.elements import locate, meeting
from flowvision.vision.grouping.junctions import NONE
from flowvision.vision.grouping.surround import Scene
from flowvision.vision.inference.space.corners import MISS, SHORTEST_ARM, SHORTEST_SHADOW, leaves_shadow
from flowvision.vision.inference.space.light import Light
from flowvision.vision.inference.space.sketch import Sketch
from flowvision.vision.maths.jit import borrowing
from flowvision.vision.maths.significance import log_chance_of_product, significance
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.maths.spatial import count_touching_before

# Two points of the `caster`, `starts`, have their shadows `lengths` away. `side` is the side of the caster
# that faces the light, 1 for its left, and `sine` that of its angle with the ray.
PAIRING = np.dtype(
    [(name, "i8") for name in ("caster", "shadow", "side")]
    + [("significance", "f8"), ("sine", "f8"), ("ray", "c16"), ("starts", "c16", 2), ("lengths", "f8", 2)]
)
AIM = 0.02  # The share of its length by which a ray may miss, beside MISS.
FAINTEST = 0.4  # Of the contrast of the shadows that revealed the light. What is fainter is no shadow.
SHALLOWEST = math.sin(math.radians(18))  # Nearer the ray, any two lines side by side would pair.
STEEPEST = math.sin(math.radians(35))  # Between a sloping edge and its shadow.
LEVEL = math.sin(math.radians(3))


def pair_shadows(sketch: Sketch, light: Light | None, longest: float, least: float) -> Array:
    """The most significant caster of each shadow, best first. What casts a shadow is not one itself."""
    pairings = np.zeros(len(sketch.curves), PAIRING)
    pairings["caster"], pairings["significance"] = NONE, least
    if light and light.is_known:
        pairings["significance"][sketch.curves["contrast"] < FAINTEST * light.contrast] = np.inf
        rays = light.ray_at(np.c_[sketch.tips, sketch.curves["middle"]])
        _pair(sketch.scene, sketch.tips, rays, longest, np.zeros(1, PAIRING), pairings)
    pairings = pairings.compress(pairings["caster"] != NONE)
    pairings = pairings.compress(~np.isin(pairings["shadow"], pairings["caster"]))
    return pairings.take(np.argsort(-pairings["significance"], kind="stable"))


@borrowing
def _pair(scene: Scene, tips: Array, rays: Array, longest: float, scratch: Array, pairings: Array) -> None:
    """`rays` are those at each curve's two tips and its middle."""
    curves = scene.elements
    for number in range(len(curves)):
        shadow, ray, best = curves[number], rays[number, 2], scratch[0]
        facing = cross(locate(shadow, shadow.middle)[2], ray)
        # A shadow is dark towards the light, so on its right.
        if shadow.length < SHORTEST_ARM or abs(facing) < SHALLOWEST or (shadow.contrast and facing > 0):
            continue
        x, y = math.floor(-longest * ray.real), math.floor(-longest * ray.imag)
        box = (
            shadow.left + min(x, 0),
            shadow.top + min(y, 0),
            shadow.right + max(x, 0),
            shadow.bottom + max(y, 0),
        )
        near = scene.found[: count_touching_before(scene.boxes, box, len(curves), scene.found)]
        for other in near:
            caster, best.significance = curves[other], pairings[number].significance
            if (
                other == number
                or caster.length < SHORTEST_ARM
                or bool(caster.curvature) != bool(shadow.curvature)
            ):
                continue
            if caster.curvature:
                is_better = _pair_arcs(caster, shadow, rays[other, 2], longest, best)
            else:
                is_better = _pair_lines(caster, shadow, tips[other], tips[number], rays[other], longest, best)
            if is_better:
                best.caster, best.shadow, best.ray = other, number, rays[other, 2]
                start = shadow.middle - best.ray * (best.lengths[0] + best.lengths[1]) * 0.5
                if not leaves_shadow(curves, near, start, shadow.middle, shadow.contrast):
                    pairings[number] = best


@borrowing
def _pair_lines(
    caster: Any, shadow: Any, corners: Array, images: Array, rays: Array, longest: float, best: Any
) -> bool:
    """Both ends must match, or one if the lines are parallel: the rest may be hidden, or fall elsewhere."""
    way, shadow_way, ray = caster.outward[1], shadow.outward[1], rays[2]
    facing, sine = cross(way, ray), abs(cross(way, shadow_way))
    if abs(facing) < SHALLOWEST or (caster.contrast and facing < 0) or sine > STEEPEST:
        return False
    is_turned, product, matched, distance = int(dot(way, shadow_way) < 0), 1.0, 0, 0.0
    for end in range(2):
        step = images[end ^ is_turned] - corners[end]
        miss = abs(cross(rays[end], step))
        if miss < MISS + AIM * length(step) and SHORTEST_SHADOW <= dot(rays[end], step) <= longest:
            product, matched, distance = product * max(miss, 1.0), matched + 1, max(distance, length(step))
    shorter = min(caster.length, shadow.length)
    if not matched or (matched == 1 and (sine > LEVEL + 1 / shorter or shorter < 0.3 * caster.length)):
        return False
    # So many ends lie along the ray as near as this one; then the angle must suit, and the other end.
    trials = 2 * max(caster.end_density, shadow.end_density) * 2 * MISS * max(distance, shorter)
    product *= max(sine, 1 / shorter) / math.pi / MISS / (shorter * abs(facing) / 2 if matched == 2 else 1)
    strength = significance(log_chance_of_product(product, matched + 1), trials)
    if strength <= best.significance:
        return False
    best.significance, best.sine, best.side = strength, abs(facing), 1 if facing > 0 else -1
    for end in range(2):
        best.starts[end], best.lengths[end] = (
            corners[end],
            meeting(corners[end], rays[end], shadow.middle, shadow_way),
        )
    if matched == 1:
        best.lengths[0] = best.lengths[1] = -meeting(shadow.middle, ray, caster.middle, way)
    return True


@borrowing
def _pair_arcs(caster: Any, shadow: Any, ray: complex, longest: float, best: Any) -> bool:
    """A round edge has no corners, but its shadow has its radius, and the ray joins their centres."""
    step, radius = shadow.centre - caster.centre, 1 / abs(caster.curvature)
    miss, misfit = abs(cross(ray, step)), abs(1 / abs(shadow.curvature) - radius)
    start = shadow.middle - step
    along, _, heading = locate(caster, start)
    facing, distance = cross(heading, ray), dot(ray, step)
    is_cast = (
        0 <= along <= caster.length
        and (facing > 0 or not caster.contrast)
        and min(caster.length, shadow.length) > radius
    )
    if not (is_cast and max(miss, misfit) < MISS + AIM * distance and SHORTEST_SHADOW <= distance <= longest):
        return False
    product = max(miss, 1.0) / MISS * max(misfit, 1.0) / radius
    strength = significance(
        log_chance_of_product(product, 2), shadow.end_density * MISS * max(distance, radius)
    )
    if strength <= best.significance:
        return False
    best.significance, best.sine, best.side = strength, 1.0, 1 if facing > 0 else -1
    # An error in the radius shifts the centre, but not the curve.
    reach = distance + (1 / abs(shadow.curvature) - radius) * math.copysign(
        1.0, dot(ray, start - caster.centre)
    )
    best.starts[0], best.starts[1], best.lengths[0], best.lengths[1] = start, start, reach, reach
    return True
