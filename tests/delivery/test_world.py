"""Pixel sizes and map positions reach the results, and exports open in other programs' readers."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas
import pytest
import rasterio
import rasterio.warp
import shapely
import tifffile
import xarray
import zarr
from ome_zarr.io import parse_url
from ome_zarr.reader import Reader
from ome_zarr_models import open_ome_zarr
from PIL import Image

import flowvision as fv
from tests.pictures import UTM, with_gdal
from tests.scenes import save

# A block of 40 x 20 pixels around (49.5, 29.5).
BLOCK = np.full((80, 120), 30, np.uint8)
BLOCK[20:40, 30:70] = 220


def regions(given, **choice):
    return fv.load("regions").run(images=fv.read(given, **choice), workers=1)["regions"]


def tiff(path, **options):
    tifffile.imwrite(path, BLOCK, **options)
    return path


def features(path):
    found = json.loads(Path(path).read_text("utf-8"))["features"]
    return shapely.from_geojson(Path(path).read_bytes()).geoms, [each["properties"] for each in found]


@pytest.mark.parametrize(
    ("write", "size", "unit"),
    [
        (lambda: save("a.png", BLOCK, dpi=(254, 508)), (0.1, 0.05), "mm"),
        (lambda: save("a.jpg", BLOCK, dpi=(254, 254), quality=100), (0.1, 0.1), "mm"),
        (lambda: tiff("a.tif", resolution=(50, 100), resolutionunit="centimeter"), (0.2, 0.1), "mm"),
        (
            lambda: tiff("a.tif", imagej=True, resolution=(4, 2), metadata={"unit": "micron"}),
            (0.25, 0.5),
            "um",
        ),
        (lambda: tiff("a.ome.tif", metadata={"PhysicalSizeX": 0.3, "PhysicalSizeY": 0.6}), (0.3, 0.6), "um"),
        (
            lambda: xarray.DataArray(
                BLOCK,
                {"y": np.arange(80) * 3.0, "x": ("x", np.arange(120) * 2.0, {"units": "nm"})},
                ("y", "x"),
            ),
            (2, 3),
            "nm",
        ),
    ],
)
def test_pixel_size_reaches_the_results(write, size, unit):
    (row,) = regions(write()).to_dataframe().itertuples()
    assert (row.x, row.y, row.area, row.unit) == (49.5, 29.5, 800, unit)
    assert (row.world_x, row.world_y) == pytest.approx((49.5 * size[0], 29.5 * size[1]))
    assert row.world_area == pytest.approx(800 * size[0] * size[1])
    variances = sorted([(40**2 - 1) / 12 * size[0] ** 2, (20**2 - 1) / 12 * size[1] ** 2])
    assert (row.world_minor_axis, row.world_major_axis) == pytest.approx(4 * np.sqrt(variances))


def test_what_is_no_pixel_size_adds_no_columns():
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x829A] = 0.01
    exif[0x8769] = exif.get_ifd(0x8769)
    for path in (save("a.bmp", BLOCK), save("a.png", BLOCK, dpi=(72, 72)), tiff("a.tif")):
        assert "world_x" not in regions(path)
    assert "world_x" not in regions(save("camera.jpg", BLOCK, dpi=(300, 300), exif=exif))


def test_a_given_size_replaces_the_file_s_and_is_never_stale(cli):
    save("a.png", BLOCK, dpi=(300, 300))
    for size, area in (("2um", 3200), ("0.5x3 mm", 1200), ("254dpi", 8)):
        cli("run", "regions", "a.png", "--pixel-size", size, "--out", "out", "--no-report")
        assert pandas.read_csv("out/regions.csv").world_area.tolist() == pytest.approx([area])
    assert pandas.read_csv("out/images.csv").pixel_width[0] == pytest.approx(0.1)
    assert "write it like" in cli("run", "regions", "a.png", "--pixel-size", "-1", status=1)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_images_with_and_without_a_size_share_a_table(format):
    images = [save("a.png", BLOCK), save("b.png", BLOCK, dpi=(254, 254))]
    fv.load("regions").write("out", images=images, format=format, report=False)
    table = getattr(pandas, f"read_{format}")(f"out/regions.{format}")
    np.testing.assert_allclose(table.world_area, [np.nan, 8])


def test_the_size_turns_with_the_picture():
    (exif := Image.Exif())[274] = 6
    assert fv.read(save("a.png", BLOCK, dpi=(254, 508), exif=exif)).compute().pixel_size == pytest.approx(
        [0.05, 0.1]
    )


ASKEW = rasterio.Affine(0.47, -0.17, 500_000, -0.17, -0.47, 5_000_000)
ALBERS = "+proj=aea +lat_0=10 +lon_0=21 +lat_1=31 +lat_2=44 +ellps=GRS80 +units=m"


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("a.tif", UTM),
        ("a.tif", UTM | {"transform": ASKEW}),
        ("a.tif", UTM | {"crs": ALBERS}),
        ("a.tif", {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 11, 0, -1e-4, 48)}),
        ("a.png", UTM | {"driver": "PNG", "worldfile": True}),
        ("a.png", UTM | {"driver": "PNG"}),
    ],
)
def test_map_positions_are_gdal_s(path, options):
    with rasterio.open(with_gdal(path, BLOCK, **options)) as truth:
        x, y = truth.xy(30, 50, offset="ul")
        (longitude,), (latitude,) = rasterio.warp.transform(truth.crs, "EPSG:4326", [x], [y])
    fv.load("regions").write("out", images=path, format="geojson", report=False, window=(10, 10, 100, 70))
    (point,), (row,) = features("out/regions.geojson")
    assert (row["world_x"], row["world_y"]) == pytest.approx((x, y), abs=1e-7)
    assert (point.x, point.y) == pytest.approx((longitude, latitude), abs=1e-8)


def test_points_and_overviews_keep_their_place():
    with rasterio.open(with_gdal("a.tif", BLOCK, overviews=[2], **UTM), "r+") as file:
        file.update_tags(AREA_OR_POINT="Point")
    with rasterio.open("a.tif") as truth:
        centre = truth.xy(30, 50, offset="ul")
    found = regions("a.tif", pyramid="all")
    assert found.area.values.tolist() == [800, 200]
    np.testing.assert_allclose(
        np.c_[found.world_x, found.world_y, found.world_area], [(*centre, 200)] * 2, 0, 1e-6
    )


def test_lines_arcs_and_chains_as_geojson():
    y, x = np.indices((120, 200))
    scene = np.clip(40.5 - np.hypot(x - 140, y - 60), 0, 1) * 200
    scene[30:90, 20:70] = 200
    save("a.png", scene.astype(np.uint8))
    chains = fv.link_edges(fv.detect_edges(fv.placeholder("images")))
    graph = fv.Graph({"chains": chains, "segments": fv.segment(chains, arcs=True)})
    graph.write("out", images="a.png", format="geojson", report=False)
    rings, _ = features("out/chains.geojson")
    assert [shapely.Polygon(ring.coords).area for ring in rings] == pytest.approx(
        [np.pi * 1600, 3000], rel=0.01
    )
    shapes, rows = features("out/segments.geojson")
    assert any(row["curvature"] for row in rows)
    for shape, row in zip(shapes, rows, strict=True):
        assert shape.length == pytest.approx(row["length"], rel=0.01)
        assert shapely.MultiLineString(list(rings)).buffer(1.5).contains(shape)

    graph.write(
        "map", images=with_gdal("a.tif", scene.astype(np.uint8), **UTM), format="geojson", report=False
    )
    for on_map, shape, row in zip(
        features("map/segments.geojson")[0], shapes, features("map/segments.geojson")[1], strict=True
    ):
        metres = rasterio.warp.transform("EPSG:4326", UTM["crs"], *on_map.xy)
        back = (np.transpose(metres) - [500_000, 5_000_000]) * [2, -2] - 0.5
        np.testing.assert_allclose(back, shape.coords, atol=1e-3)
        assert row["world_length"] == pytest.approx(row["length"] / 2, rel=1e-4)


def test_exports_open_in_xarray_and_ome_zarr():
    big = np.tile(BLOCK, (13, 2))
    tifffile.imwrite("a.ome.tif", big, metadata={"PhysicalSizeX": 0.3, "PhysicalSizeY": 0.6})
    graph = fv.load("labels")
    graph.write("out", images="a.ome.tif", format="zarr", report=False)
    result = graph.run(images="a.ome.tif")
    table = xarray.open_zarr("out/regions.zarr").load()
    for name, column in result["regions"].variables.items():
        assert table[name].values.tolist() == column.values.tolist()

    (path,) = Path("out/labels").iterdir()
    open_ome_zarr(zarr.open_group(path, mode="r"))
    image = next(Reader(parse_url(path))())
    np.testing.assert_array_equal(image.data[0], result["labels"])
    np.testing.assert_array_equal(image.data[1], result["labels"][::2, ::2])
    assert image.metadata["axes"][1] == {"name": "x", "type": "space", "unit": "micrometer"}
    assert image.metadata["coordinateTransformations"][1][0]["scale"] == [1.2, 0.6]
    full_size = xarray.open_zarr(path, drop_variables=list("12345"), consolidated=False)
    np.testing.assert_array_equal(full_size["0"], result["labels"])


def test_a_raster_keeps_its_place_through_export():
    fv.load("labels").write(
        "out", images=with_gdal("a.tif", BLOCK, **UTM), report=False, window=(10, 6, 99, 70)
    )
    again = regions("out/mask/a.ome.zarr")
    assert (again.world_x.item(), again.world_y.item(), again.crs.item()) == (500_025, 4_999_985, UTM["crs"])
    raster = fv.read("a.tif").to_xarray()
    assert raster.transform == list(UTM["transform"][:6])
    assert regions(raster).world_x.item() == 500_025


def test_names_stay_text_in_csv_cells():
    labels = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", 'a,"b"\nc', "-1.5", "é"]
    fv.load("regions").write("out", images=dict.fromkeys(labels, BLOCK), report=False)

    @fv.node
    def named(image: fv.Image) -> dict:
        return {"=model": np.array(labels)}

    fv.Graph({"named": named(BLOCK)}).write("out2", report=False)
    for path, column, guard in (("out/images.csv", "image", "./"), ("out2/named.csv", "'=model", "'")):
        with open(path, newline="", encoding="utf-8") as file:
            cells = [row[column] for row in csv.DictReader(file)]
        assert cells == [guard + label for label in labels[:5]] + labels[5:]
