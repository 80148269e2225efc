"""Grouping on photographs of streets and rooms, and heights from the shadows of rendered boxes."""

import numpy as np

import flowvision as fv
from benchmarks.boxes import measured_heights, random_scene
from benchmarks.common import ed_seconds, grey, mosaic, seconds, show

SEEDS = range(1000, 1050)  # Development used other seeds.


def groups(data):
    graph = fv.load("groups")

    def timed(image, repeats=5):
        return seconds(lambda: graph.run(images=image, workers=1)["groups"], repeats)

    images = map(grey, sorted((data / "urban").glob("*.jpg")))
    own, unit = np.mean([(timed(image), ed_seconds(image)) for image in images], axis=0)
    show(
        "groups on urban, time",
        f"{own / unit:.2f} ED, {own * 1e3:.1f} ms",
        f"{unit * 1e3:.2f} ms",
        "at most 2 ED",
    )
    for side in (1024, 2048, 4096, 8192, 16384):
        show(f"groups on a mosaic, {side}²", f"{timed(mosaic(data, side), 1) / side**2 * 1e9:.0f} ns a pixel")


def heights(_):
    graph = fv.load("infer_3d")
    for tilt in (0, 15, 30):
        errors, outlined, false, aims = [], [], 0, []
        for seed in SEEDS:
            blocks, setting, image = random_scene(seed, np.radians(tilt))
            result = graph.run(images=image, workers=1)
            found, is_outlined, others = measured_heights(result["surfaces"], blocks, setting)
            errors += list(abs(found / [block.height for block in blocks] - 1))
            outlined, false = outlined + list(is_outlined), false + others
            aims.append(
                abs(
                    np.angle(
                        np.exp(1j * np.radians(result["light"].direction.item())) * setting.shadow_step(1.0),
                        True,
                    )
                )
            )
        errors, aims = np.array(errors), np.array(aims)
        figure = (
            f"{(errors <= 0.05).sum()} of {len(errors)} within 5%, {(errors > 0.05).sum()} beyond, "
            f"median {np.nanmedian(errors):.2%}; {sum(outlined)} outlined, {false} false surfaces; "
            f"light within 2° in {(aims <= 2).sum()} of {len(aims)}, not found in {np.isnan(aims).sum()}"
        )
        show(f"heights of boxes, seen {tilt}° off the vertical", figure, target="within 5%")
