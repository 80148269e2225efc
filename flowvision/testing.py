"""For authors of nodes: check that a result does not depend on how the work is split."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import ndimage

import flowvision as fv
from flowvision.engine.node import Node, fits, type_name
from flowvision.engine.values import Array

__all__ = ["assert_exact", "assert_same", "sample_images"]

TILES = (32, 45, 19)
SAMPLE = "sample_image"
ROUNDING = 1e-5  # Of the largest value.


def sample_images() -> dict[str, Array]:
    """Small images that are hard on seams. Their sides leave thin remainders with the default tiles."""
    random, (y, x) = np.random.default_rng(0), np.mgrid[:97, :130]
    smooth = ndimage.gaussian_filter(random.normal(size=x.shape), 3)
    blobs = (0.5 + 0.18 * smooth / smooth.std()).clip(0, 1)
    turns = np.hypot(x - 63.7, y - 47.7) / 2 - np.arctan2(y - 47.7, x - 63.7)
    holed = blobs.astype(np.float32)
    holed[28:36, 40:50] = np.nan
    return {
        "blobs": (255 * blobs).astype(np.uint8),
        "blobs in floats": blobs,
        "a spiral in 16 bits": (2048 + 1600 * np.tanh(3 * np.sin(turns))).astype(np.uint16),
        "noise": random.integers(0, 256, (65, 70), np.uint8),
        "invalid pixels": holed,
        "a blank": np.full((40, 70), 77, np.uint8),
        "one row": (255 * blobs[:1]).astype(np.uint8),
    }


def assert_exact(
    subject: Node | fv.Lazy | fv.Graph, /, *ports: Any, tiles: Sequence[int] = TILES, **given: Any
) -> None:
    """Raise `AssertionError` unless every tile size, several workers and the cache give the same bits.

    `subject` is a node with its ports and parameters, a lazy value, or a graph with its inputs and settings.
    Ports and image inputs that are left open get each of `sample_images`, or the mask, objects, regions, edge
    points, chains or segments of it. Empty results and an image of one tile prove nothing, so fail.
    """
    __tracebackhide__ = True
    graph, has_content = _graph_of(subject, ports, given), False
    inputs = graph.blueprint.inputs
    unfed = [name for name in inputs.keys() - graph.bound_inputs if inputs[name].kind is fv.Image]
    for name, image in (sample_images() if unfed else {"": np.empty(0)}).items():
        try:
            has_content |= _check(
                graph.bind(dict.fromkeys(unfed, image)), tiles, not unfed and _follows_tiles(graph)
            )
        except Exception as error:
            if name:
                error.add_note(f"on flowvision.testing.sample_images()['{name}']")
            raise
    if not has_content:
        raise AssertionError("every result is empty, so nothing was compared; give an input that has some")


def assert_same(first: Mapping[str, Any], second: Mapping[str, Any], ignore: Sequence[str] = ()) -> None:
    """Two runs' results agree to the bit, in dtype and in row order, but for the columns in `ignore`."""
    __tracebackhide__ = True
    if difference := next(_differences(first, second, ignore), None):
        raise AssertionError(difference)


def _graph_of(subject: Any, ports: Sequence[Any], given: dict[str, Any]) -> fv.Graph:
    if isinstance(subject, Node):
        image, declared = (
            fv.placeholder(SAMPLE),
            [each for each in subject.arguments.values() if each.is_port],
        )
        unfed = [each for each in declared[len(ports) :] if each.required and each.name not in given]
        name = subject.op
        subject, given = (
            subject(*ports, **given, **{each.name: _sample(each.name, each.kind, image) for each in unfed}),
            {},
        )
    elif ports:
        raise fv.GraphError("only a node takes ports by position; give a graph's inputs by name")
    else:
        name = "value"
    if isinstance(subject, fv.Lazy):
        subject = fv.Graph({name: subject})
    elif hasattr(subject, "_asdict"):
        subject = fv.Graph(subject._asdict())
    if not isinstance(subject, fv.Graph):
        raise fv.GraphError(f"assert_exact takes a node, a lazy value or a graph, not {subject!r:.60}")
    return subject.bind(given)


def _sample(port: str, kind: Any, image: fv.Lazy) -> fv.Lazy:
    def stages() -> Iterator[fv.Lazy]:
        yield image
        yield (counts := fv.histogram(image))
        yield (mask := fv.threshold(image, fv.otsu(counts)))
        yield fv.measure_regions(mask, image)
        yield (objects := fv.find_objects(mask))
        yield (numbered := fv.number_objects(objects))
        yield fv.paint_labels(numbered)
        yield (points := fv.detect_edges(image))
        yield (chains := fv.link_edges(points))
        yield fv.segment(chains)

    for stage in stages():
        if fits(stage.kind, kind):
            return stage
    raise fv.GraphError(f"there is no sample of {type_name(kind)}; give '{port}' to assert_exact")


def _check(graph: fv.Graph, tiles: Sequence[int], must_split: bool) -> bool:
    """Returns whether any result holds something."""
    __tracebackhide__ = True

    def run(**options: Any) -> fv.Result:
        return graph.bind().run(options=options)

    whole, was_split = run(workers=1), False
    with tempfile.TemporaryDirectory() as cache:
        trials: dict[str, dict[str, Any]] = {"when run again": {"workers": 1}}
        trials |= {f"with tile={tile}": {"tile": tile, "workers": 1} for tile in tiles}
        split = {"tile": max(tiles, default=None), "workers": 3, "shards": 2, "cache": cache}
        trials |= {
            "with 3 workers, 2 shards and a cache": split,
            "when read from the cache": {"cache": cache},
        }
        for how, options in trials.items():
            try:
                result = run(**options)
            except Exception as error:
                error.add_note(f"only {how}")
                raise
            if difference := next(_differences(whole, result), None):
                raise AssertionError(f"{how}, {difference}")
            was_split |= _pieces(result) > _pieces(whole)
    if must_split and not was_split:
        raise AssertionError("the image fits in one tile; give a larger one, or smaller `tiles`")
    return any(column.size for value in whole.values() for column in _columns(value).values())


def _follows_tiles(graph: fv.Graph) -> bool:
    splits = [step.node.split for step in graph.blueprint.steps.values()]
    has_pixels = any(each.kind in (fv.Image, fv.Mask) for each in graph.blueprint.inputs.values())
    return has_pixels and any(split.is_tiled and not isinstance(split, fv.Cells) for split in splits)


def _pieces(result: fv.Result) -> int:
    return sum(node.computed for node in result.nodes)


def _columns(value: Any) -> dict[str, Any]:
    return (
        dict(value.variables)
        if hasattr(value, "data_vars")
        else {"": value.variable, **value.coords.variables}
    )


def _differences(
    first: Mapping[str, Any], second: Mapping[str, Any], ignore: Sequence[str] = ()
) -> Iterator[str]:
    if list(first) != list(second):
        yield f"the outputs are {list(second)}, not {list(first)}"
        return
    for name in first:
        wanted, found = (_columns(each[name].drop_vars(ignore, errors="ignore")) for each in (first, second))
        if wanted.keys() != found.keys():
            yield f"'{name}' has the columns {list(found)}, not {list(wanted)}"
            continue
        for key in wanted:
            if difference := _difference(wanted[key], found[key]):
                yield f"the column '{key}' of '{name}' {difference}" if key else f"'{name}' {difference}"


def _difference(wanted: Any, found: Any) -> str | None:
    if wanted.sizes != found.sizes:
        return f"has the size {dict(found.sizes)}, not {dict(wanted.sizes)}"
    if wanted.dtype != found.dtype:
        return f"has the dtype {found.dtype}, not {wanted.dtype}"
    one, other = wanted.values, found.values
    differs = (one != other) & ((one == one) | (other == other))  # NaN is the same as NaN.
    if not differs.any():
        return None
    first = tuple(np.argwhere(differs)[0])
    place = ", ".join(f"{axis}={index}" for axis, index in zip(wanted.dims, first, strict=True))
    where = f"differs in {differs.sum()} of {differs.size} places, first at {place}" if first else "differs"
    cause = "The node may look beyond its halo, or use a statistic of its tile or a changing state"
    if one.dtype.kind == "f":
        largest = abs(one[np.isfinite(one)]).max(initial=0)
        if np.allclose(one, other, rtol=0, atol=ROUNDING * largest, equal_nan=True):
            cause = (
                "Only the last digits differ: sum in integers, or in an order that is the same in every tile"
            )
    return f"{where}: {other[first]}, not {one[first]}. {cause}."
