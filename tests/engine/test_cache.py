"""Never stale, never torn."""

import os
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
import zarr

import flowvision as fv
from flowvision.engine.cache import Cache
from flowvision.engine.codec import decode, encode
from flowvision.engine.store import RECORD, Store
from flowvision.io import files
from tests.scenes import PARTS, assert_same, blobs, computed, photograph, save, template

IMAGE = blobs((100, 120))


def run(name="lines", **options):
    return fv.load(name).run(**{"images": IMAGE, "cache": "cache"} | options)


def pieces():
    return [file for file in Store("cache").files() if file.address != RECORD]


def age_everything(seconds):
    for file in Store("cache").files():
        os.utime(file.path, (time.time() - seconds,) * 2)


@pytest.mark.parametrize("tile", [50, 2048])
@pytest.mark.parametrize("name", ["regions", "lines", "labels"])
def test_an_unchanged_rerun_computes_nothing(name, tile):
    first, again = run(name, tile=tile), run(name, tile=tile)
    assert_same(first, again)
    assert computed(again) == {}
    assert all(node.cached for node in again.nodes)


def test_python_caches_only_when_asked():
    fv.load("lines").run(images=IMAGE, tile=50)
    assert os.listdir() == []


def test_a_changed_parameter_recomputes_only_what_depends_on_it():
    run(tile=60)
    plan = fv.load("lines").plan(images=IMAGE, cache="cache", tile=60, min_length=9)
    assert [(node.to_run, node.reasons) for node in plan.nodes] == [
        (0, []),
        (0, []),
        (4, ["min_length changed from 0.0 to 9.0"]),
    ]
    assert computed(run(tile=60, min_length=9)) == {"lines": 4}
    plan = fv.load("lines").plan(images=IMAGE, cache="cache", sigma=2, min_length=9)
    assert plan.nodes[-1].reasons == ["it depends on chains/points, which changed"]


def test_force_recomputes_a_node_and_what_follows():
    run("regions", tile=60)
    assert computed(run("regions", tile=60, force="level")) == {"level": 1, "mask": 4, "regions": 4}


def test_adding_an_image_computes_one_image_and_paths_are_no_part_of_a_key():
    paths = [save(f"{seed}.png", blobs((50, 50), seed)) for seed in range(6)]
    run(images=paths[:5])
    os.rename(paths[0], "moved.png")
    later = {"images": ["moved.png", *paths[1:]], "cache": "cache"}
    assert fv.load("lines").plan(**later).nodes[-1].reasons == ["new or changed input: 5.png"]
    assert set(computed(run(**later)).values()) == {1}


def test_adding_a_model_describes_one_model_and_reuses_the_image_stage():
    scene = photograph((200, 200), [(PARTS["gear"], 100, 100, 0, 1, 220)])
    models = {name: template(PARTS[name]) for name in PARTS}
    run("find2d", images=scene, models={name: models[name] for name in PARTS if name != "bracket"})
    result = run("find2d", images=scene, models=models)
    assert computed(result)["shapes"] == 1
    assert "features" not in computed(result)
    assert result["detections"].model.item() == "gear"
    assert computed(run("find2d", images=scene, models=models, min_score=0.7)) == dict.fromkeys(
        ("detections", "cutoffs", "best"), 1
    )
    renamed = {"cog" if name == "gear" else name: model for name, model in models.items()}
    assert run("find2d", images=scene, models=renamed)["detections"].model.item() == "cog"


def test_shape_dtype_and_validity_are_part_of_an_arrays_key():
    for image in (IMAGE, IMAGE.reshape(120, 100), IMAGE.view(np.int8), np.ma.masked_less(IMAGE, 50)):
        assert_same(run("regions", images=image), run("regions", images=image, cache=None))


def test_an_input_overwritten_with_the_same_size_and_mtime_is_a_miss(monkeypatch):
    monkeypatch.setattr(files, "REMEMBER_FROM_BYTES", 0)
    monkeypatch.setattr(files, "SETTLE_SECONDS", 0.02)
    np.save("image.npy", IMAGE)
    time.sleep(0.03)
    run(images="image.npy")
    with monkeypatch.context() as patched:
        patched.setattr(files.File, "_hash", lambda _: pytest.fail("the hash was not remembered"))
        assert computed(run(images="image.npy")) == {}
    before = os.stat("image.npy")
    np.save("image.npy", IMAGE[::-1])
    os.utime("image.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_same(run(images="image.npy"), run(images=IMAGE[::-1], cache=None), ignore="image")


def test_a_file_that_changes_during_a_run_is_refused():
    @fv.node(halo=0)
    def meddle(image: fv.Image) -> fv.Image:
        time.sleep(0.02)
        np.save("image.npy", IMAGE[::-1])
        return image

    np.save("image.npy", IMAGE)
    with pytest.raises(fv.InputError, match="changed while it was being read"):
        meddle(fv.read("image.npy")).compute(cache="cache", tile=60, workers=1)


def flip(path):
    data = bytearray(Path(path).read_bytes())
    data[len(data) // 2] ^= 4
    Path(path).write_bytes(data)


@pytest.mark.parametrize("harm", [flip, os.remove, lambda path: os.truncate(path, 9)])
@pytest.mark.parametrize(("name", "tile"), [("lines", 50), ("labels", 50), ("lines", 2048)])
def test_damage_is_computed_again(harm, name, tile, random):
    expected = run(name, tile=tile)
    for later_tile in (tile, 2048, 70):
        for file in Store("cache").files():
            if random.random() < 0.3:
                harm(file.path)
        assert_same(expected, run(name, tile=later_tile))


def test_one_damaged_tile_costs_one_tile():
    run(tile=50)
    cache = Cache("cache")
    (entry,) = [entry for entry in cache.entries() if cache.label(entry).op == "segment"]
    flip(max((file for file in entry.files if file.address != RECORD), key=lambda file: file.size).path)
    assert computed(run(tile=50)) == {"lines": 1}


def test_verify_finds_damage_and_loss():
    run(tile=50)
    assert Cache("cache").verify() == []
    flip(pieces()[0].path)
    assert len(Cache("cache").verify()) == 1
    run(tile=50, force="chains/edges")
    os.remove(next(file.path for file in pieces() if file.address.layers))
    assert "lacks 1 of its pieces" in Cache("cache").verify()[0]
    assert Cache("cache").verify() == []


def test_pruning_by_age_and_size_touches_only_the_caches_own_files():
    run(images=IMAGE[::-1])
    folder = Path(next(Store("cache").files()).path).parent
    foreign = [
        Path("cache/notes.txt"),
        folder / "c.1.2",
        folder / "thesis.partial",
        folder.parent / "live/mine",
    ]
    for path in foreign:
        path.write_text("mine")
    age_everything(7200)
    run()
    assert Cache("cache").prune(max_age=3600)
    assert computed(run()) == {}
    assert computed(run(images=IMAGE[::-1]))
    Cache("cache").prune(max_size=0)
    assert Cache("cache").entries() == []
    assert all(path.read_text() == "mine" for path in foreign)


def test_the_size_limit_evicts_the_least_recently_used(monkeypatch):
    images = [blobs((100, 120), seed) for seed in range(4)]
    run(images=images[:3])
    monkeypatch.setenv("FLOWVISION_CACHE_SIZE", str(sum(file.size for file in Store("cache").files())))
    age_everything(100)
    run(images=images[0])
    run(images=images[3])
    assert computed(run(images=[images[0], images[3]])) == {}
    assert sum(file.size for file in Store("cache").files()) <= int(os.environ["FLOWVISION_CACHE_SIZE"])


def test_eviction_spares_a_live_run():
    run()
    run("regions")
    age_everything(100)
    with Cache("cache").lease():
        run()
        assert Cache("cache").prune(max_size=0)
    assert computed(run()) == {}
    assert computed(run("regions"))


def test_a_run_survives_the_cache_being_emptied_under_it():
    emptied = []

    def empty_once(what, done, total):
        if what == "lines" and not emptied:
            emptied.append(Store("cache").remove(file.path for file in Store("cache").files()))

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("flowvision.engine.evaluation.MEMORY_BUDGET", 1)
        assert_same(run(tile=40, workers=1, progress=empty_once), run(cache=None))
    assert emptied


def test_a_cache_at_a_url():
    url = f"memory://{uuid.uuid4().hex}"
    assert_same(run(cache=url, tile=50), again := run(cache=url))
    assert computed(again) == {}
    assert Cache(url).verify() == []
    assert Cache(url).prune(max_size=0)


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
def test_the_cache_is_versioned_zarr():
    run("regions")
    group = zarr.open_group("cache/v1.zarr", mode="r")
    assert group.attrs["flowvision_cache"] == 1
    for file in Store("cache").files():
        place = tuple(slice(int(each), int(each) + 1) for each in file.path.rpartition("/")[2].split(".")[1:])
        assert (
            decode(memoryview(group[file.key[0]][place].item()))[0] == Store("cache").get(file.key, RECORD)[0]
        )


def test_values_are_stored_exactly_and_never_pickled():
    value = {"a": (1, 2.5, None, "é"), 3: [np.float32(0.1), np.array(7), np.zeros((0, 3)), float("inf")]}
    assert repr(decode(memoryview(b"".join(map(bytes, encode(value)))))) == repr(value)
    with pytest.raises(fv.StorageError, match="cannot be stored"):
        encode(np.array([object()]))


def test_a_cache_that_cannot_be_written_is_reported():
    Path("cache").write_text("a file")
    with pytest.raises(fv.StorageError, match="cannot write to the cache"):
        run()
