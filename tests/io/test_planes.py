"""Pages, channels and pyramid levels are each an image, and none is lost."""

import os
import struct
from pathlib import Path

import numpy as np
import pandas
import pytest
import tifffile
import xarray
import zarr
from ome_zarr.writer import write_multiscale
from PIL import Image

import flowvision as fv
from flowvision.io.image_file import open_pages
from tests.pictures import GREY, LUMA, RGB, names, pixels, with_gdal
from tests.scenes import save

STACK = np.stack([np.roll(GREY, 17 * k, axis=1) for k in range(6)])


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("a.tif", {}),
        ("a.tif", {"compression": "tiff_lzw"}),
        ("a.png", {}),
        ("a.gif", {}),
        ("a.webp", {"lossless": True}),
    ],
)
def test_every_page_is_an_image(path, options):
    save(
        path, STACK[0], save_all=True, append_images=[Image.fromarray(each) for each in STACK[1:3]], **options
    )
    assert names(path) == [f"{path}#page={number}" for number in (1, 2, 3)]
    np.testing.assert_array_equal(pixels(path), STACK[:3])
    np.testing.assert_array_equal(pixels(f"{path}#page=2"), STACK[1])


def test_pages_may_differ_in_size_and_kind():
    pages = [GREY, RGB[:150, :85], GREY[:40] > 99, GREY[::-1]]
    save("a.tif", pages[0], save_all=True, append_images=[Image.fromarray(each) for each in pages[1:]])
    assert len(names("a.tif")) == 4
    for number, page in enumerate(pages, 1):
        np.testing.assert_array_equal(pixels("a.tif", pages=number), Image.fromarray(page).convert("L"))


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"imagej": True}, {"ome": True}])
def test_a_stack_of_pages_and_channels(options):
    data = STACK.reshape(3, 2, *GREY.shape)
    tifffile.imwrite("a.tif", data, photometric="minisblack", metadata={"axes": "ZCYX"}, **options)
    assert names("a.tif")[:3] == [f"a.tif#page={p}&channel={c}" for p, c in ((1, 1), (1, 2), (2, 1))]
    np.testing.assert_array_equal(pixels("a.tif"), STACK)
    np.testing.assert_array_equal(pixels("a.tif", pages="2-", channels=2), data[1:, 1])
    np.testing.assert_array_equal(pixels("a.tif", pages=[3, 1], channels=1), data[[2, 0], 0])


def test_channels_go_by_their_names():
    labels = ["DAPI", "GFP", "Cy5"]
    tifffile.imwrite(
        "a.ome.tif",
        STACK[:3],
        photometric="minisblack",
        metadata={"axes": "CYX", "Channel": {"Name": labels}},
    )
    with_gdal("b.tif", STACK[:3], descriptions=labels, photometric="minisblack")
    array = xarray.DataArray(STACK[:3], {"band": labels}, ("band", "y", "x"), "light")
    array.to_zarr("c.zarr", zarr_format=2, consolidated=False)
    for given, name in (("a.ome.tif",) * 2, ("b.tif",) * 2, ("c.zarr",) * 2, (array, "array")):
        assert names(given) == [f"{name}#channel={label}" for label in labels]
        np.testing.assert_array_equal(pixels(given, channels="gfp"), STACK[1])
    with pytest.raises(fv.InputError, match="DAPI"):
        pixels("a.ome.tif", channels="DAPY")


def test_colours_are_grey_unless_asked_for_and_further_bands_stay():
    bands = np.moveaxis(RGB, 2, 0)
    for given in (save("a.png", RGB), with_gdal("a.tif", bands), RGB):
        np.testing.assert_array_equal(pixels(given, channels="all"), bands)
        np.testing.assert_array_equal(pixels(given, channels=["blue", "grey"]), [bands[2], LUMA])
    with_gdal("infrared.tif", np.stack([*bands, STACK[1]]), photometric="rgb", alpha="unspecified")
    np.testing.assert_array_equal(pixels("infrared.tif"), [LUMA, STACK[1]])


def test_pyramid_levels():
    levels = [GREY[:, :168], GREY[::2, :168:2], GREY[::4, :168:4]]
    with tifffile.TiffWriter("a.ome.tif") as writer:
        for number, level in enumerate(levels):
            writer.write(level, tile=(32, 32), **{"subfiletype": 1} if number else {"subifds": 2})
    write_multiscale(levels, zarr.create_group("b.ome.zarr"), axes="yx")
    for path in ("a.ome.tif", "b.ome.zarr"):
        assert names(path) == [path]
        assert names(f"{path}#level=all") == [path, f"{path}#level=1", f"{path}#level=2"]
        for number, level in enumerate(levels):
            np.testing.assert_array_equal(pixels(path, pyramid=number), level)


def test_stacks_of_arrays():
    for order in "CF":
        np.save("a.npy", np.asarray(STACK, order=order))
        np.testing.assert_array_equal(pixels("a.npy", pages="all"), STACK)
    with pytest.raises(fv.InputError, match="ask for all its pages"):
        pixels("a.npy")
    np.testing.assert_array_equal(pixels(STACK, pages="all"), STACK)
    np.testing.assert_array_equal(pixels(xarray.DataArray(STACK, dims=("time", "y", "x"))), STACK)


def test_the_command_maps_over_pages_and_caches_each(cli):
    tifffile.imwrite("a.tif", STACK)
    cli("run", "labels", "a.tif", "--pages", "2", "--out", "out", "--no-report")
    cli("run", "labels", "a.tif", "--pages", "1-3,9", "--out", "out", "--no-report", status=1)
    images = pandas.read_csv("out/images.csv")
    assert images.image.tolist() == [f"a.tif#page={number}" for number in (1, 2, 3, 9)]
    assert images.error[3] == "it has no page 9, but only 6"
    regions = pandas.read_csv("out/regions.csv")
    for number in (1, 2, 3):
        alone = fv.load("labels").run(images=STACK[number - 1])
        assert (
            regions.area[regions.image == f"a.tif#page={number}"].tolist()
            == alone["regions"].area.values.tolist()
        )
        np.testing.assert_array_equal(pixels(f"out/labels/a-page{number}.ome.zarr"), alone["labels"])


def test_a_stack_is_parsed_once_a_run(monkeypatch):
    tifffile.imwrite("a.tif", STACK)
    lazy, calls = fv.read("a.tif"), []
    monkeypatch.setattr(
        "flowvision.io.image_file.open_pages", lambda file: calls.append(1) or open_pages(file)
    )
    lazy.compute(workers=2)
    assert len(calls) == 1


def test_pages_on_a_cluster(cluster):
    tifffile.imwrite("a.tif", STACK, compression="zlib")
    np.testing.assert_array_equal(fv.read("a.tif").compute(scheduler=cluster), STACK)


def test_a_model_with_pages_must_name_one():
    tifffile.imwrite("a.tif", STACK)
    with pytest.raises(fv.InputError, match="6 pages; add #page=1"):
        fv.load("find2d").run(images=GREY, models="a.tif")


@pytest.mark.parametrize("choice", [{"pages": 0}, {"pages": "3-1"}, {"pyramid": "top"}, {"channels": []}])
def test_a_senseless_choice_is_refused_at_once(choice):
    with pytest.raises(fv.InputError, match=r"count from|chooses no"):
        fv.read(GREY, **choice)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}])
def test_channels_that_tifffile_saved_last(options):
    tifffile.imwrite("a.tif", np.dstack(STACK[:5, :80]), **options)
    np.testing.assert_array_equal(pixels("a.tif"), STACK[:5, :80])
    tifffile.imwrite("crops.tif", STACK[0, :, :16].reshape(-1, 10, 16), **options)
    assert len(names("crops.tif")) == 30


@pytest.mark.parametrize("options", [{"compression": "zlib"}, {"imagej": True}, {"ome": True}, {}])
def test_pages_that_were_cut_off_are_reported(options):
    tifffile.imwrite("a.tif", STACK, **options)
    os.truncate("a.tif", os.path.getsize("a.tif") * 55 // 100)
    with pytest.raises(fv.FailedImagesError, match="cut short") as raised:
        fv.Graph({"image": fv.read("a.tif")}).run()
    np.testing.assert_array_equal(raised.value.result["image"].values.reshape(-1, *GREY.shape)[0], STACK[0])


def test_a_stereo_pair_has_two_pages_and_a_preview_is_none():
    save("a.jpg", STACK[0], format="MPO", save_all=True, append_images=[Image.fromarray(STACK[1])])
    assert names("a.jpg") == ["a.jpg"]
    content = bytearray(Path("a.jpg").read_bytes())
    second = content.index(b"MPF") + 70  # The type of the second picture.
    content[second : second + 4] = struct.pack("<I", 0x020002)
    Path("pair.mpo").write_bytes(content)
    np.testing.assert_allclose(pixels("pair.mpo").astype(int), STACK[:2], atol=20)
