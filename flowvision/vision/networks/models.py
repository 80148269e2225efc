"""The networks that are sought: written by hand, or drawn from a picture of the thing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.documents import Document
from flowvision.engine.errors import GraphError, InputError
from flowvision.engine.node import node, param
from flowvision.engine.rasters import Image, Patch
from flowvision.engine.sources import ArraySource, is_array
from flowvision.engine.survey import Survey
from flowvision.engine.values import Array, Value
from flowvision.vision.networks.association import check_model
from flowvision.vision.networks.curves import GROUP_WORDS
from flowvision.vision.networks.network import Network, Properties
from flowvision.vision.networks.parts import LEAST_AREA, Split, find_parts
from flowvision.vision.networks.relations import ELONGATED, PART_WORDS, REACH, Reach, relate_parts
from flowvision.vision.pixels.ground import border_histogram, find_ground, mark_figures
from flowvision.vision.pixels.histogram import histogram
from flowvision.vision.pixels.objects import find_objects

MOST_PARTS = 40
# What a shape may be taken for when it is small, blurred or chipped.
LOOKALIKES = {
    "triangle": ["triangle", "quadrilateral"],
    "rectangle": ["rectangle", "quadrilateral"],
    "quadrilateral": ["triangle", "rectangle", "quadrilateral", "blob"],
    "ellipse": ["ellipse"],
}
FACTORS = {"elongation": 1.35, "ratio": 1.25, "distance": 1.17}
MARGINS = {"distance": 0.1, "angle": 15.0, "bearing": 15.0}
CONTACT_WEIGHT = 0.25
SURELY_NEAR = 0.65  # Of the reach: a chipped part is shorter, and its gaps wider.


@dataclass(frozen=True, eq=False)
class NetworkModel(Document):
    """An input of this type is a model set. A member is a network, or the pixels of a picture."""

    network: Network | None = None
    pixels: Array | None = None
    is_model: ClassVar[bool] = True

    @classmethod
    def is_one(cls, given: Any) -> bool:
        return Network.is_one(given)

    @classmethod
    def of(cls, given: Any) -> Self:
        if isinstance(given, cls):
            return given
        if is_array(given):
            source = ArraySource(given, "picture")
            given = source.read(source.frame())
        if isinstance(given, Patch):
            return cls(pixels=_on_ground(given))
        return cls(Network.of(given))


def _on_ground(patch: Patch) -> Array:
    """The transparent surroundings of a cut-out become a ground that is darker than all of it."""
    if patch.valid is None or not patch.valid.any():
        return np.nan_to_num(patch.pixels)
    low, high = Survey.of(patch.pixels, patch.valid).extremes
    return np.pad(np.where(patch.valid, patch.pixels - low + (high - low or 1), 0), 4)


@dataclass(frozen=True, eq=False)
class Knowledge(Value):
    """The models' networks by name."""

    networks: dict[str, Network]


@node
def pool_networks(
    models: dict[str, NetworkModel],
    *,
    of: Annotated[
        Literal["parts", "groups", "any"], param("What the scenes' networks are made of; it fixes the words")
    ] = "any",
    split: Split = "shape",
    reach: Reach = REACH,
) -> Knowledge:
    """Gather the models' networks: draw those of pictures, and check the words of those that were written."""
    networks = {}
    for name, model in models.items():
        try:
            if model.network is None and of == "groups":
                raise InputError("a picture gives a network of parts, which groups cannot match")
            if model.network is not None:
                check_model(model.network)
            if model.network is not None and of != "any":
                model.network.check_words(PART_WORDS if of == "parts" else GROUP_WORDS)
            networks[name] = model.network or network_of_picture(model, split=split, reach=reach)
        except InputError as error:
            raise GraphError(f"the model '{name}': {error}") from None
    return Knowledge(networks)


def network_of_picture(picture: Any, *, split: Split = "shape", reach: Reach = REACH) -> Network:
    """A model of the thing in an array of pixels, which holds at any angle, size and grey, and mirrored.

    Its nodes are the parts, and its arcs give their proportions and places with some latitude.
    """
    pixels = NetworkModel.of(picture).pixels
    assert pixels is not None
    image = Image(pixels)
    tile = Tile(image.box, image.box, image.box)
    ground = find_ground.function(
        histogram.function(image), border_histogram.function(image, tile=tile), faint=True
    )
    objects = find_objects.function(mark_figures.function(image, ground), min_area=LEAST_AREA, tile=tile)
    seen = relate_parts.function(
        find_parts.function(objects.finished, image, ground, split=split), reach=reach
    )
    if not 1 <= len(seen.nodes) <= MOST_PARTS:
        raise InputError(
            f"the picture has {len(seen.nodes)} parts; a model needs 1 to {MOST_PARTS}, on a plain ground"
        )
    names = {name: f"{each['shape']}{name}" for name, each in seen.nodes.items()}
    arcs = []
    for source, relation, target, measures in seen.arcs:
        one, other = seen.nodes[source], seen.nodes[target]
        # Each pair is described once, from the part with the clearer axis.
        is_first = (one["elongation"], source) > (other["elongation"], target)
        if relation == "near" and is_first and measures["gap"] <= SURELY_NEAR * reach:
            keys = ["ratio", "distance"]
            keys += ["angle"] * (other["elongation"] >= ELONGATED)
            keys += ["bearing"] * (one["elongation"] >= ELONGATED and measures["distance"] > 0.25)
            settings = {"weight": round(1 / (len(names) - 1), 3)} | _ranges(measures, keys)
        elif relation == "inside" or (relation == "touches" and is_first):
            settings = {"weight": CONTACT_WEIGHT, "optional": True}
        else:
            continue
        arcs.append((names[source], relation, names[target], settings))
    nodes = {
        names[name]: ({"shape": LOOKALIKES[each["shape"]]} if each["shape"] in LOOKALIKES else {})
        | _ranges(each, ["elongation"])
        for name, each in seen.nodes.items()
    }
    return Network(nodes, arcs)


def _ranges(measured: Properties, keys: list[str]) -> Properties:
    def around(key: str, value: float) -> Properties:
        factor, margin = FACTORS.get(key, 1), MARGINS.get(key, 0)
        return {"min": round(max(value / factor - margin, 0), 2), "max": round(value * factor + margin, 2)}

    return {key: around(key, measured[key]) for key in keys}
