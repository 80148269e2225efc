"""Files from other programs' writers give the pixels, and the results, of the picture in them."""

import io
import struct
from pathlib import Path

import imagecodecs
import img2pdf
import numpy as np
import openslide
import pytest
import rasterio
import tifffile
import xarray
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image, ImageOps

import flowvision as fv
from tests.pictures import DEEP, GREY, LUMA, RGB, UTM, counted, names, pixels, with_gdal
from tests.scenes import save

WIDE = GREY.astype(np.uint16) * 257
BANDS = np.moveaxis(RGB, 2, 0)
INK = GREY > 128
DISC = np.hypot(*(np.indices(GREY.shape) - 90)) < 70


def pillow(path, mode, **options):
    Image.fromarray(GREY).convert(mode).save(path, **options)
    return path


def written(path, content):
    Path(path).write_bytes(content)
    return path


def tiff(data, **options):
    tifffile.imwrite("image.tif", data, **options)
    return "image.tif"


def results(given):
    chains = fv.link_edges(fv.detect_edges(image := fv.read(given)))
    regions = fv.measure_regions(fv.threshold(image, fv.otsu(fv.histogram(image))))
    found = fv.Graph({"edges": chains, "regions": regions}).run(workers=1)
    return [found[name].drop_vars("image") for name in found]


@pytest.mark.parametrize(
    "write",
    [
        lambda: pillow("a.png", "RGB"),
        lambda: pillow("a.png", "P"),
        lambda: pillow("a.png", "RGBA"),
        lambda: pillow("a.bmp", "RGB"),
        lambda: save("a.png", WIDE),
        lambda: written("a.png", imagecodecs.png_encode(np.dstack([WIDE] * 3 + [WIDE | 0xFFFF]))),
        lambda: with_gdal("a.tif", WIDE, compress="lzw", predictor=2),
        lambda: with_gdal("a.tif", 255 - GREY, photometric="miniswhite"),
        lambda: with_gdal("a.tif", ~WIDE, photometric="miniswhite", tiled=True),
        lambda: GREY.astype(np.int32),
    ],
)
def test_one_picture_gives_one_result(write):
    for found, expected in zip(results(write()), results(GREY), strict=True):
        assert expected.sizes["row"]
        xarray.testing.assert_identical(found, expected)


def test_colour_in_sixteen_bits_gives_the_result_of_eight():
    wide = written("wide.png", imagecodecs.png_encode(RGB.astype(np.uint16) * 257))
    for found, expected in zip(results(wide), results(save("a.png", RGB)), strict=True):
        xarray.testing.assert_identical(found, expected)


@pytest.mark.parametrize("compress", ["none", "lzw", "deflate", "packbits", "zstd", "lzma", "lerc"])
@pytest.mark.parametrize(
    "layout",
    [{"blockysize": 13}, {"tiled": True, "blockxsize": 48, "blockysize": 32, "interleave": "band"}],
    ids=["strips", "tiles"],
)
def test_gdal_layouts(compress, layout):
    np.testing.assert_array_equal(pixels(with_gdal("a.tif", BANDS, compress=compress, **layout)), LUMA)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (DEEP >> 4, {"nbits": 12}),
        (DEEP, {"endianness": "big", "bigtiff": "yes"}),
        (GREY / np.float32(3), {"compress": "deflate", "predictor": 3}),
        (GREY.astype(np.int16) - 100, {"compress": "zstd", "predictor": 2}),
        (GREY * DISC, {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}),
    ],
)
def test_gdal_depths(data, options):
    np.testing.assert_array_equal(pixels(with_gdal("a.tif", data, **options)), data)


@pytest.mark.parametrize("compression", ["group4", "group3", "tiff_ccitt", "packbits", "raw"])
@pytest.mark.parametrize("tags", [{}, {262: 0}, {266: 2}], ids=["plain", "white-is-zero", "reversed-bits"])
def test_bilevel_scans(compression, tags):
    Image.fromarray(INK).save("scan.tif", compression=compression, tiffinfo=tags)
    with Image.open("scan.tif") as truth:
        np.testing.assert_array_equal(pixels("scan.tif"), truth.convert("L"))


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "RGB", {"progressive": True}),
        ("a.jpg", "CMYK", {}),
        ("a.tif", "CMYK", {"compression": "tiff_lzw"}),
        ("a.tif", "YCbCr", {"compression": "jpeg"}),
        ("a.tif", "RGB", {"compression": "jpeg"}),
        ("a.tif", "P", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.gif", "P", {}),
        ("a.jp2", "RGB", {}),
        ("a.pbm", "1", {}),
    ],
)
def test_other_colour_spaces_and_codecs(name, mode, options):
    Image.fromarray(RGB).convert(mode).save(name, **options)
    with Image.open(name) as truth:
        np.testing.assert_allclose(pixels(name), np.array(truth.convert("RGB").convert("L"), int), atol=1)


def test_sixteen_bit_colour_keeps_its_depth():
    deep = np.dstack([DEEP, DEEP[::-1], DEEP[:, ::-1]])
    header = b"170 300\n65535\n"
    files = [
        written("binary.ppm", b"P6\n# a comment\n" + header + deep.astype(">u2").tobytes()),
        written("plain.ppm", b"P3\n" + header + " ".join(map(str, deep.ravel())).encode()),
        with_gdal("a.jp2", np.moveaxis(deep, 2, 0), driver="JP2OpenJPEG", reversible=True, quality=100),
    ]
    for path in files:
        np.testing.assert_array_equal(pixels(path, channels="green"), DEEP[::-1])
        np.testing.assert_allclose(pixels(path), deep @ [0.299, 0.587, 0.114], atol=1.5)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation(orientation):
    (exif := Image.Exif())[274] = orientation
    for path in (save("a.jpg", GREY, exif=exif), save("a.webp", GREY, exif=exif, lossless=True)):
        with Image.open(path) as truth:
            np.testing.assert_array_equal(pixels(path), ImageOps.exif_transpose(truth).convert("L"))
    upright = pixels("a.webp")
    np.testing.assert_array_equal(pixels(save("deep.png", DEEP, exif=exif)), upright * np.uint16(251))
    tags = [(274, "H", 1, orientation)]
    np.testing.assert_array_equal(pixels(tiff(GREY, tile=(32, 48), extratags=tags)), upright)
    np.testing.assert_array_equal(pixels(pillow("a.tif", "CMYK", exif=exif)), upright)


def test_a_slide_is_read_as_openslide_reads_it():
    big, head = np.tile(RGB, (2, 3, 1))[:, :508], "Aperio Image Library v12.0.15\n"
    tiled = {"tile": (240, 240), "compression": "jpeg", "metadata": None}
    with tifffile.TiffWriter("slide.SVS") as writer:
        writer.write(big, description=f"{head}508x600 JPEG/RGB Q=70|AppMag = 20|MPP = 0.4990", **tiled)
        writer.write(big[::8, ::8], description=f"{head}508x600 -> 64x75", metadata=None)
        writer.write(big[::4, ::4], description=f"{head}508x600 -> 127x150", **tiled)
        writer.write(RGB[:40], description=f"{head}label 170x40", subfiletype=1, metadata=None)
        writer.write(RGB[:50], description=f"{head}macro 170x50", subfiletype=9, metadata=None)
    assert names(".") == ["slide.SVS"]
    with openslide.OpenSlide("slide.SVS") as slide:
        for level, size in enumerate(slide.level_dimensions):
            found = fv.read("slide.SVS", pyramid=level).compute()
            truth = np.array(slide.read_region((0, 0), level, size).convert("L"), int)
            np.testing.assert_allclose(found, truth, atol=1)
            assert found.pixel_size == pytest.approx([0.499 * slide.level_downsamples[level]] * 2)
            assert found.unit == "um"


@pytest.mark.parametrize("dpi", [200, 300, 437])
def test_a_scanned_pdf_gives_the_pixels_of_its_scans(dpi):
    Image.fromarray(INK).save("1.tif", compression="group4", dpi=(dpi, dpi))
    scans = ["1.tif", save("2.png", RGB[:201], dpi=(dpi, dpi)), save("3.jpg", GREY, dpi=(dpi, dpi))]
    written("scan.pdf", img2pdf.convert(scans))
    written(
        "turned.pdf", img2pdf.convert(save("4.png", GREY, dpi=(dpi, dpi)), rotation=img2pdf.Rotation["90"])
    )
    assert names("scan.pdf") == [f"scan.pdf#page={number}" for number in (1, 2, 3)]
    for number, scan in enumerate(scans, 1):
        found = fv.read("scan.pdf", pages=number).compute()
        np.testing.assert_array_equal(found, pixels(scan))
        assert found.pixel_size == pytest.approx([25.4 / dpi] * 2, rel=1e-3)
    np.testing.assert_array_equal(pixels("turned.pdf"), np.rot90(GREY, -1))


def test_a_drawn_pdf_is_read_if_it_is_named():
    figure = Figure((2, 1))
    figure.add_artist(Rectangle((0.25, 0.2), 0.5, 0.5, fc="k"))
    figure.savefig("sheet.pdf")
    save("a.png", GREY)
    assert names(".") == ["a.png"]
    drawn = pixels("sheet.pdf")
    assert drawn.shape == (300, 600)
    assert (drawn < 128).sum() == pytest.approx(300 * 150, rel=0.02)


def _in_xarray(data, version, fill):
    array = xarray.DataArray(np.where(DISC, data, np.nan), dims=("y", "x"), name="height")
    encoding = {"height": {"dtype": data.dtype, "_FillValue": fill}}
    array.to_zarr("a.zarr", zarr_format=version, encoding=encoding, consolidated=False)
    return "a.zarr"


@pytest.mark.parametrize(
    "write",
    [
        lambda: save("a.png", np.dstack([RGB * DISC[..., None], DISC * np.uint8(255)])),
        lambda: save("a.png", np.where(DISC, GREY | 1, 0), transparency=0),
        lambda: save("a.png", np.where(DISC, DEEP | 1, 0), transparency=0),
        lambda: save("a.gif", np.where(DISC, GREY | 1, 0), transparency=0, optimize=False),
        lambda: save("a.tif", np.dstack([GREY * DISC, DISC * np.uint8(255)])),
        lambda: tiff(np.where(DISC, GREY, np.nan).astype("f4")),
        lambda: with_gdal("a.tif", np.where(DISC, GREY, np.int16(-9999)), nodata=-9999),
        lambda: with_gdal("a.tif", np.where(DISC, GREY, np.finfo("f4").min), nodata=np.finfo("f4").min),
        lambda: with_gdal("a.tif", GREY * DISC, DISC),
        lambda: with_gdal("a.tif", BANDS * DISC, DISC, (2, 4), tiled=True, compress="deflate", **UTM),
        lambda: with_gdal("a.tif", BANDS * DISC, DISC, driver="COG", blocksize=128, **UTM),
        lambda: _in_xarray(GREY.astype("i2"), 2, -9999),
        lambda: _in_xarray(GREY.astype("i2"), 3, -9999),
        lambda: _in_xarray(GREY.astype("f4"), 2, -9999.9),
        lambda: _in_xarray(GREY.astype("f4"), 3, -9999.9),
        lambda: xarray.DataArray(np.where(DISC, GREY, -1.0), attrs={"_FillValue": -1}),
        lambda: np.ma.masked_array(GREY * DISC, ~DISC),
    ],
)
def test_missing_pixels_make_no_edges_and_enter_no_histogram(write):
    given = write()
    assert counted(given) == DISC.sum()
    points = fv.detect_edges(fv.read(given)).compute(tile=70, workers=1)
    assert 0 < np.hypot(points.x - 90, points.y - 90).max() < 68


def test_a_zero_that_xarray_did_not_mark_is_data():
    for version in (2, 3):
        xarray.DataArray(GREY * DISC, name="a").to_zarr(
            f"{version}.zarr", zarr_format=version, consolidated=False
        )
        assert counted(f"{version}.zarr") == GREY.size


def test_packed_values_are_unpacked_as_xarray_does():
    encoding = {"a": {"dtype": "i2", "scale_factor": -0.5, "add_offset": 20.0, "_FillValue": 999}}
    heights = xarray.DataArray(np.where(DISC, GREY, np.nan), dims=("y", "x"), name="a")
    heights.to_zarr("a.zarr", encoding=encoding, consolidated=False)
    np.testing.assert_array_equal(pixels("a.zarr"), heights)


def test_a_file_is_told_by_its_content():
    Image.fromarray(GREY).save(content := io.BytesIO(), "TIFF")
    np.testing.assert_array_equal(pixels(written("wrong.png", content.getvalue())), GREY)


def test_odd_paths_and_stray_files(cli):
    folder = Path("Prüfung 1 [a]::b#2")
    (folder / "__MACOSX").mkdir(parents=True)
    for stray in ("Thumbs.db", "desktop.ini", ".DS_Store", "._é.TIF", "notes.txt", "__MACOSX/a.png"):
        (folder / stray).write_bytes(b"\0stray")
    images = [save(str(folder / name), GREY) for name in ("50% a.JPEG", "é.TIF", "写真 #1.Png")]
    assert names(folder) == images
    cli("run", "labels", folder, "--out", "résultat 1::a", "--cache", "tampon é::a", "--format", "zarr")
    table = xarray.open_zarr(Path("résultat 1::a/regions.zarr").rename("plain.zarr"))
    assert sorted(set(table.image.values.tolist())) == images


def test_an_unnamed_fourth_sample_is_opacity():
    tiff(np.dstack([RGB, DISC * np.uint8(255)]), metadata=None)
    content = Path("image.tif").read_bytes()
    # As OpenCV writes it, without the tag ExtraSamples.
    written(
        "image.tif", content.replace(struct.pack("<HHI", 338, 3, 1), struct.pack("<HHI", 65_000, 3, 1), 1)
    )
    np.testing.assert_array_equal(pixels("image.tif"), LUMA * DISC)


def test_colours_that_were_multiplied_by_their_opacity():
    alpha = np.linspace(99, 255, 170).astype(np.uint8) + GREY * 0
    faded = np.dstack([(RGB * (alpha[..., None] / 255)).round().astype(np.uint8), alpha])
    np.testing.assert_allclose(pixels(tiff(faded, extrasamples=["assocalpha"])), LUMA.astype(int), atol=2)


def test_jpeg_in_separate_planes():
    with rasterio.open(with_gdal("a.tif", BANDS, compress="jpeg", interleave="band", **UTM)) as truth:
        np.testing.assert_allclose(pixels("a.tif", channels="all"), truth.read().astype(int), atol=1)
