"""Classifying characters and regions, and binarising documents."""

import time

import numpy as np

import flowvision as fv
from benchmarks.common import grey, show

TEXT_FEATURES = "straightness,top_bottom_ratio"
PEER_PROPERTIES = (
    "area",
    "perimeter_crofton",
    "axis_major_length",
    "axis_minor_length",
    "euler_number",
    "extent",
)


def _cpu_seconds(function, repeats):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        result = function()
        times.append(time.process_time() - started)
    return min(times), result


def _error(pictures, labels, seed, **settings):
    """The folds are scikit-learn's, and the graph never sees the labels of the one that it is tested on."""
    from sklearn.model_selection import StratifiedKFold

    wrong = 0
    for known, held in StratifiedKFold(5, shuffle=True, random_state=seed).split(labels, labels):
        train = {name: [pictures[at] for at in known if labels[at] == name] for name in set(labels)}
        result = fv.load("classify").run(
            images=[pictures[at] for at in held], train=train, folds=0, **settings
        )
        wrong += (result["classes"].label.values != labels[held]).sum()
    return wrong / len(labels)


def characters(data):
    sets = np.load(data / "characters" / "b_and_8.npz")
    pictures = [picture for name in sets for picture in sets[name]]
    labels = np.array([name[-1] for name in sets for _ in sets[name]])
    errors = [_error(pictures, labels, seed) for seed in range(5)]
    show(
        "B and 8, five shuffles of five folds",
        f"{np.mean(errors):.1%}, at worst {max(errors):.1%}",
        "",
        "3.4%",
    )
    show("  dark on light", f"{_error([255 - each for each in pictures], labels, 0):.1%}")
    for model in ("nearest_mean", "diagonal", "shared", "full"):
        error = _error(pictures, labels, 0, features=TEXT_FEATURES, model=model)
        show(f"  the text's two features, {model}", f"{error:.1%}")
    for rule in ("midpoint", "equal_density", "equal_error", "least_error"):
        show(
            f"  straightness, {rule}",
            f"{_error(pictures, labels, 0, features='straightness', model=rule):.1%}",
        )


def other_classes(data):
    """The same defaults on many classes, on greys and on textures."""
    from skimage import data as photos
    from sklearn.datasets import load_digits

    paths, digits = sorted((data / "silhouettes" / "mpeg7").glob("*.png")), load_digits()
    textures = {name: getattr(photos, name)() for name in ("brick", "grass", "gravel")}
    squares = [
        square for each in textures.values() for band in np.vsplit(each, 8) for square in np.hsplit(band, 8)
    ]
    for title, pictures, labels in (
        (
            "70 classes of silhouettes",
            list(map(grey, paths)),
            [path.stem.rpartition("-")[0] for path in paths],
        ),
        ("digits of 8 x 8", list(digits.images), digits.target),
        ("three textures", squares, np.repeat(list(textures), 64)),
    ):
        show(title, f"{_error(pictures, np.array(labels, str), 0):.1%}")


def binarization(data):
    from skimage.filters import threshold_sauvola

    graph, rows = fv.load("binarize"), []
    for path in sorted((data / "binarization").glob("*_gt.png")):
        page, ink = grey(str(path).replace("_gt", "")), grey(path) < 128
        own = _cpu_seconds(lambda page=page: graph.run(images=page, workers=1)["mask"].values, 9)
        peer = _cpu_seconds(lambda page=page: page <= threshold_sauvola(page, 51, 0.2), 9)
        scores = [200 * (mask & ink).sum() / (mask.sum() + ink.sum()) for _, mask in (own, peer)]
        rows.append([*scores, own[0], peer[0], page.size / 1e6])
        show(
            path.stem.removesuffix("_gt"),
            f"F {scores[0]:.1f}, {peer[0] / own[0]:.1f} times",
            f"{scores[1]:.1f}",
        )
    score, peer_score, took, peer_took, size = np.mean(rows, axis=0)
    show("mean F", f"{score:.1f}", f"Sauvola {peer_score:.1f}", "no less")
    speeds = f"{peer_took / took:.1f} times, {size / took:.0f} Mpx/s", f"{size / peer_took:.0f} Mpx/s"
    show("speed, one thread", *speeds, "5 times")


def _polygons(count, seed):
    """Triangles, squares and discs of any angle and of several sizes, each in 32 x 32 pixels."""
    random = np.random.default_rng(seed)
    sides, (y, x) = random.choice([3, 4, 40], count), np.mgrid[:32, :32] - 15.5
    turns, radii = random.uniform(0, 7, (count, 1, 1)), random.uniform(8, 14, (count, 1, 1))
    sector = 2 * np.pi / sides[:, None, None]
    reach = np.hypot(x, y) * np.cos((np.arctan2(y, x) + turns) % sector - sector / 2) / np.cos(sector / 2)
    return (np.clip(radii - reach + 0.5, 0, 1) * 200 + 20).astype(np.uint8), sides.astype(str)


def regions(data):
    from skimage import filters, measure
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    def sheet(stamps, columns):
        return stamps.reshape(-1, columns, 32, 32).swapaxes(1, 2).reshape(-1, columns * 32)

    def peer_features(image):
        labels = measure.label(image > filters.threshold_otsu(image))
        table = measure.regionprops_table(labels, properties=("centroid", *PEER_PROPERTIES))
        rows, columns = (table[f"centroid-{axis}"].astype(int) // 32 for axis in (0, 1))
        return np.stack([table[name] for name in PEER_PROPERTIES], axis=1), (rows, columns)

    (known, known_labels), (stamps, labels) = _polygons(150, 0), _polygons(4000, 1)
    image, truth = np.tile(sheet(stamps, 80), (5, 5)), np.tile(labels.reshape(-1, 80), (5, 5))
    features, (rows, _) = peer_features(sheet(known, 1))
    model = LinearDiscriminantAnalysis().fit(features, known_labels[rows])

    def peer():
        features, cells = peer_features(image)
        return (model.predict(features) == truth[cells]).mean()

    peer_took, peer_right = _cpu_seconds(peer, 1)
    train = {name: known[known_labels == name] for name in set(known_labels)}
    for title, features in (("default", None), ("size and shape", "size,shape"), ("all 287 features", "all")):
        graph = fv.load("classify_regions").bind(train=train, features=features)
        graph.run(images=image[:64, :64])
        took, classes = _cpu_seconds(lambda graph=graph: graph.run(images=image, workers=1)["classes"], 2)
        right = (
            classes.label.values
            == truth[classes.y.values.astype(int) // 32, classes.x.values.astype(int) // 32]
        ).mean()
        figure = f"{peer_took / took:.1f} times, {took:.2f} s, {right:.2%} right"
        show(
            f"{classes.sizes['row']:,} regions, {title}",
            figure,
            f"{peer_took:.1f} s, {peer_right:.2%}",
            "5 times",
        )
