import os
import uuid
from pathlib import Path

import dask.array
import fsspec
import imagecodecs
import numpy as np
import pytest
import tifffile
import xarray
import zarr
from PIL import Image

import flowvision as fv
from flowvision.io.formats.tiff_reader import TiffReader
from flowvision.io.images import find_images
from flowvision.io.models.finding import find_models
from tests.pictures import DEEP, GREY, LUMA, RGB, pixels
from tests.scenes import save


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (GREY, {}, GREY),
        (DEEP, {"byteorder": ">", "bigtiff": True}, DEEP),
        (GREY, {"rowsperstrip": 7, "compression": "lzw", "predictor": True}, GREY),
        (DEEP, {"tile": (48, 64), "compression": "zstd"}, DEEP),
        (GREY / np.float32(3), {"tile": (160, 32)}, GREY / np.float32(3)),
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        (GREY > 128, {"photometric": "miniswhite"}, (GREY <= 128) * 255),
        (RGB, {"compression": "packbits"}, LUMA),
        (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}, LUMA),
        (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "planarconfig": "separate", "tile": (32, 32)}, LUMA),
        (255 - GREY, {"colormap": np.tile(np.arange(256, dtype=np.uint16)[::-1] * 257, (3, 1))}, GREY),
        (GREY[::-1, ::-1], {"extratags": [(274, "H", 1, 3)]}, GREY),
    ],
)
def test_tiff_layouts(data, options, expected):
    tifffile.imwrite("image.tif", data, **options)
    np.testing.assert_array_equal(pixels("image.tif"), expected)


def test_a_jpeg_pyramid_is_read_at_full_size():
    with tifffile.TiffWriter("slide.ome.tif") as writer:
        writer.write(RGB, subifds=1, tile=(64, 64), compression="jpeg")
        writer.write(RGB[::2, ::2], subfiletype=1, tile=(64, 64), compression="jpeg")
    np.testing.assert_array_equal(
        pixels("slide.ome.tif"), Image.fromarray(tifffile.imread("slide.ome.tif")).convert("L")
    )


def test_strips_are_decoded_once_and_only_where_needed(monkeypatch):
    tifffile.imwrite("image.tif", np.tile(GREY, (3, 3)), rowsperstrip=8, compression="zlib")
    decoded, decode = [], TiffReader._decode_block
    monkeypatch.setattr(
        TiffReader, "_decode_block", lambda self, *corner: decoded.append(corner) or decode(self, *corner)
    )
    fv.load("edges").run(images="image.tif", tile=100, workers=2, window=(0, 0, 510, 500))
    assert sorted(decoded) == [(top, 0) for top in range(0, 500, 128)]


@pytest.mark.parametrize("data", [GREY, RGB, DEEP.astype(">u2")], ids=["grey", "colour", "big-endian"])
@pytest.mark.parametrize("order", "CF")
def test_npy(data, order):
    np.save("image.npy", np.asarray(data, order=order))
    np.testing.assert_array_equal(pixels("image.npy"), LUMA if data.ndim == 3 else data)


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_and_ome_zarr(version):
    zarr.create_array("plain.zarr", data=GREY, chunks=(64, 64), zarr_format=version)
    scales = {
        "multiscales": [
            {"axes": [{"name": name} for name in "tczyx"], "datasets": [{"path": "0"}, {"path": "1"}]}
        ]
    }
    group = zarr.create_group(
        "image.ome.zarr", zarr_format=version, attributes=scales if version == 2 else {"ome": scales}
    )
    group.create_array("0", data=np.moveaxis(RGB, 2, 0)[None, :, None])
    xarray.Dataset({"height": (("x", "y"), DEEP.T)}).to_zarr(
        "named.zarr", zarr_format=version, consolidated=False
    )
    for path, expected in (("plain.zarr", GREY), ("image.ome.zarr", LUMA), ("named.zarr", DEEP)):
        np.testing.assert_array_equal(pixels(path), expected)


def test_dask_and_xarray_arrays():
    lazy = dask.array.from_array(GREY, 45)
    for given in (lazy, xarray.DataArray(lazy.T, dims=("x", "y")), xarray.DataArray(GREY)):
        np.testing.assert_array_equal(pixels(given), GREY)
    np.testing.assert_array_equal(
        pixels(xarray.DataArray(np.moveaxis(RGB, 2, 0), dims=("band", "y", "x"))), LUMA
    )


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "png"), ("RGB", "PNG"), ("P", "png"), ("RGBA", "png"), ("L", "bmp"), ("L", "pgm")],
)
def test_one_picture_in_many_files(mode, suffix):
    Image.fromarray(GREY).convert(mode).save(f"a picture é.{suffix}")
    np.testing.assert_array_equal(pixels(f"a picture é.{suffix}"), GREY)


def test_sixteen_bit_png_keeps_its_depth():
    for data in (DEEP, np.stack([DEEP] * 3, axis=-1)):
        Path("deep.png").write_bytes(imagecodecs.png_encode(data))
        np.testing.assert_array_equal(pixels("deep.png"), DEEP)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_exif_orientation_is_applied(suffix):
    (exif := Image.Exif())[274] = 6
    np.testing.assert_array_equal(pixels(save(f"turned.{suffix}", np.rot90(GREY), exif=exif)), GREY)


def test_transparent_and_no_data_pixels_are_invalid():
    save("cut.png", np.stack([GREY, (GREY > 99) * np.uint8(255)], axis=-1))
    tifffile.imwrite("cut.tif", GREY * (GREY > 99), extratags=[(42113, "s", 0, "0")])
    for path in ("cut.png", "cut.tif"):
        assert fv.histogram(fv.read(path)).compute(tile=70)["count"].sum() == (GREY > 99).sum()


def test_inputs_at_a_url():
    folder = f"memory://{uuid.uuid4().hex}"
    tifffile.imwrite("a.tif", GREY, tile=(64, 64))
    np.save("b.npy", GREY)
    for name in ("a.tif", "b.npy", save("c.png", GREY)):
        fsspec.filesystem("memory").put_file(name, f"{folder}/{name}")
    zarr.create_array(f"{folder}/d.zarr", data=GREY)
    np.testing.assert_array_equal(pixels(folder, cache="cache"), [GREY] * 4)


def test_folders_globs_and_names():
    for path in ("in/a/part.png", "in/b/part.png", "in/b/part.bmp", "in/b/[1].PNG", "in/.hidden/x.png"):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        save(path, GREY)
    Path("in/Thumbs.db").write_text("stray")

    def names(given, find=find_images):
        return [source.name for source in find(given)]

    assert names("in") == ["in/a/part.png", "in/b/[1].PNG", "in/b/part.bmp", "in/b/part.png"]
    assert names(["in/*/part.png", "in/a", "in/b/[1].PNG"]) == [
        "in/a/part.png",
        "in/b/part.png",
        "in/b/[1].PNG",
    ]
    assert names("in/*/part.png", find_models) == ["a/part", "b/part"]
    assert names("in/b", find_models) == ["[1]", "part.bmp", "part.png"]


def test_what_cannot_be_read_is_refused_with_the_cause():
    Path("text.png").write_text("hello")
    os.mkdir("empty")
    tifffile.imwrite("short.tif", GREY)
    os.truncate("short.tif", 20_000)
    causes = {
        "gone.png": "no such file",
        "text.png": "not an image",
        "empty": "holds no images",
        "*.jpg": "no image matches",
        "short.tif": "cut short",
    }
    for given, cause in [
        *causes.items(),
        (np.zeros((5, 9, 9)), "has the shape"),
        (np.zeros((9, 9), complex), "real numbers"),
    ]:
        with pytest.raises(fv.InputError, match=cause):
            pixels(given)
