"""Labelling and measuring regions. The peers are handed the mask; flowvision starts from the pixels."""

import cc3d
import cv2
import numpy as np

import flowvision as fv
from benchmarks.common import mosaic, seconds, show


def _scikit_image(mask, image):
    from skimage import measure

    return measure.regionprops_table(measure.label(mask), properties=("area", "centroid", "bbox"))


def _dask_image(mask, image):
    import dask.array
    from dask_image import ndmeasure

    chunked = dask.array.from_array(mask, 96)
    labels, count = ndmeasure.label(chunked, np.ones((3, 3)))
    numbers = np.arange(1, count.compute(scheduler="synchronous") + 1)
    measures = ndmeasure.area(chunked, labels, numbers), ndmeasure.center_of_mass(chunked, labels, numbers)
    return dask.compute(*measures, scheduler="synchronous")


def run(data):
    graph = fv.load("regions")
    for side in (4096, 16384):
        image = mosaic(data, side)
        mask = cv2.threshold(image, 0, 1, cv2.THRESH_OTSU)[1]
        rate, repeats = image.size / 1e6, 7 if side == 4096 else 2
        opencv = seconds(lambda mask=mask: cv2.connectedComponentsWithStats(mask, connectivity=8), repeats)
        cc = seconds(
            lambda mask=mask: cc3d.statistics(cc3d.connected_components(mask.view(bool), connectivity=8)),
            repeats,
        )
        own = seconds(lambda image=image: graph.run(images=image, workers=1)["regions"], repeats)
        peers = f"OpenCV {rate / opencv:.0f}, cc3d {rate / cc:.0f} Mpx/s"
        show(
            f"regions, {side}², one thread",
            f"{min(opencv, cc) / own:.1f} times, {rate / own:.0f} Mpx/s",
            peers,
            "6 times",
        )
        marked = mask.view(bool)
        own = seconds(lambda marked=marked: fv.measure_regions(marked).compute(workers=1), repeats)
        show(
            "  given the mask, as the peers are", f"{min(opencv, cc) / own:.1f} times, {rate / own:.0f} Mpx/s"
        )
    for name, peer, side in (("scikit-image", _scikit_image, 4096), ("dask-image", _dask_image, 192)):
        took = seconds(lambda peer=peer, side=side: peer(mask[:side, :side], image[:side, :side]), 1)
        show(f"{name}, {side}²", f"{side**2 / 1e6 / took:.3g} Mpx/s")
