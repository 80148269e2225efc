import numpy as np
import pytest
from scipy import ndimage, spatial
from skimage import measure

import flowvision as fv
from tests.scenes import assert_same, blobs
from tests.shapes_to_classify import polygon, sheet


def describe(image, features="all"):
    return fv.describe_image(image, features=features).compute().isel(row=0)


def vector(row, family):
    return np.array([row[name] for name in row if name.startswith(family)])


def test_measures_equal_scikit_image_in_any_tiles():
    image = blobs((70, 90), 3, 1.3)
    mask = image > np.median(image)
    features = fv.Graph({"features": fv.describe_objects(fv.find_objects(mask), image, features="all")})
    assert_same(features.run(), features.run(tile=23))
    found, regions = features.run()["features"], measure.regionprops(measure.label(mask), image)
    same = {
        "area": "area",
        "perimeter": "perimeter_crofton",
        "major_axis": "axis_major_length",
        "minor_axis": "axis_minor_length",
        "euler_number": "euler_number",
        "extent": "extent",
    } | {f"{name}_intensity": f"intensity_{name}" for name in ("mean", "min", "max", "std")}
    for name, theirs in same.items():
        np.testing.assert_allclose(found[name], [each[theirs] for each in regions], atol=1e-6, err_msg=name)
    np.testing.assert_allclose(np.c_[found.y, found.x], [each.centroid for each in regions])
    corners = [(each.coords[:, None] + list(np.ndindex(2, 2))).reshape(-1, 2) for each in regions]
    np.testing.assert_allclose(
        found.area / found.solidity, [spatial.ConvexHull(each).volume for each in corners]
    )


def test_the_texts_features_of_known_figures():
    y, x = np.mgrid[:121, :200]
    inside = (y >= 10) & (y <= 110)
    leaning = describe(inside & (x >= y) & (x < y + 30))
    assert leaning.straightness == pytest.approx(np.sqrt(0.5))
    stepped = describe(inside & (x >= 10) & (x < np.where(y < 60, 50, 70)))
    assert (stepped.straightness, stepped.top_bottom_ratio) == (1, 1.5)


@pytest.mark.parametrize("sides", [3, 4, 5])
def test_shape_ignores_size_and_angle(sides):
    one, other = (
        describe(polygon(sides, radius, turn, 130), "shape") for radius, turn in ((35, 0.3), (60, 1.1))
    )
    assert vector(one, "lobes").argmax() == sides - 3
    for name in ("circularity", "solidity", "roundness", "spread", f"lobes_{sides}"):
        assert one[name].item() == pytest.approx(other[name].item(), abs=0.05)


def test_descriptors_ignore_size_place_and_contrast():
    small = polygon(3, 13)
    large = np.pad(np.kron(small // 2 + 7, np.ones((3, 3), np.uint8)), ((40, 0), (0, 9)), "edge")
    one, other, turned = describe(small), describe(large), describe(small[:, ::-1])
    for family in ("outline", "patch"):
        assert vector(one, family) @ vector(other, family) > 0.99
        assert vector(one, family) @ vector(turned, family) < 0.8
    box = small[one.top.item() : one.bottom.item(), one.left.item() : one.right.item()]
    cells = np.kron(box, np.ones((8, 8))).reshape(8, len(box), 8, -1).mean(axis=(1, 3)).ravel()
    np.testing.assert_allclose(vector(one, "patch"), (cells - cells.mean()) / cells.std() / 8, atol=1e-9)


def test_the_figure_is_found_on_any_ground():
    mask = ndimage.binary_dilation(polygon(3, 12) > 120)
    cut_out = np.zeros((32, 32, 4), np.uint8)
    cut_out[mask, 3] = 255
    specked = mask.copy()
    specked[2, 2] = True
    for picture in (mask, ~mask, cut_out, specked, mask * 1e-3 + 5):
        assert describe(picture, "area").area == mask.sum()
    assert np.isnan(describe(np.zeros((5, 5))).area)


@pytest.mark.parametrize("settings", [{}, {"count": 3}, {"count": 3, "method": "mixture"}])
def test_clusters_are_the_kinds_of_shape(settings):
    graph = fv.load("cluster").bind(
        images=[sheet(8, seed)[0] for seed in (1, 2)], features="shape", **settings
    )
    result = graph.run()
    classes = result["classes"]
    assert len(set(zip(classes.label.values, classes.y.values // 32, strict=True))) == 3
    assert set(classes.label.values) == {"1", "2", "3"}
    assert_same(result, graph.run(tile=50))


def test_a_blot_and_specks_do_not_hide_the_clusters():
    image = np.pad(sheet(12)[0], ((0, 120), (0, 0)), "edge")
    image[110:200, 20:300] = image[205, 5] = image[205, 50] = 220
    classes = fv.load("cluster").run(images=image, count=3)["classes"]
    shapes = classes.isel(row=classes.y < 96)
    assert len(set(zip(shapes.label.values, shapes.y.values // 32, strict=True))) == 3
    assert len(set(shapes.label.values)) == 3
    assert classes.distance[36:].min() > shapes.distance.max()


def test_the_eigenspace_equals_scikit_learn():
    from sklearn.decomposition import PCA

    image, _ = sheet(8)
    table = fv.describe_objects(fv.find_objects(image > 120), image, features="patch")
    space = fv.find_eigenspace(table)
    result = fv.Graph({"table": table, "space": space, "rows": fv.project_rows(table, space)}).run()
    values = vector(result["table"], "patch").T
    peer = PCA(2).fit(values)
    np.testing.assert_allclose(result["space"].explained[:2], peer.explained_variance_ratio_.cumsum())
    unit = np.sqrt(values.var(axis=0).mean())
    np.testing.assert_allclose(
        vector(result["rows"], "component").T * unit, peer.transform(values), atol=1e-9
    )


def test_an_unknown_feature_is_refused_at_once():
    with pytest.raises(fv.GraphError, match="did you mean 'solidity'"):
        fv.load("features").bind(features="area,solidty")
