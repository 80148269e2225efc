"""Real faults in real processes. Each ends in the right result or a clear error."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

import flowvision as fv
from flowvision.engine.cache import Cache
from flowvision.engine.fingerprint import PACKAGE
from tests.scenes import blobs

FLOWVISION = [sys.executable, "-m", "flowvision"]
RUN = [*FLOWVISION, "run", "regions", "image.npy", "--tile", "40", "--no-report", "--cache", "cache"]
PATIENCE = 120


@pytest.fixture
def expected():
    """The right regions.csv. Making it also compiles the kernels for the other processes."""
    np.save("image.npy", blobs((600, 600)))
    fv.load("regions").write("expected", images="image.npy", tile=40, report=False)
    return Path("expected/regions.csv").read_text()


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def cached_pieces():
    return sum(len(names) for _, _, names in os.walk("cache"))


def finish(command, out="out", **options):
    subprocess.run([*command, "--out", out], check=True, timeout=PATIENCE, **options)
    return Path(out, "regions.csv").read_text()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
def test_a_run_stopped_at_random_moments(expected, blow, random):
    os.mkdir("out")
    Path("out/mine.csv").write_text("mine")
    for pieces in np.sort(random.integers(20, 700, 3)):
        # A shell's background jobs inherit an ignored SIGINT.
        heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
        with started([*RUN, "--out", "out"], stderr=subprocess.PIPE, **heed) as run:
            least = max(pieces, cached_pieces() + 5)
            wait_until(lambda least=least: cached_pieces() >= least or run.poll() is not None)
            run.send_signal(blow)
            assert "Traceback" not in run.communicate(timeout=PATIENCE)[1]
        assert not Path("out/regions.csv").exists() or Path("out/regions.csv").read_text() == expected
    assert finish(RUN) == expected
    assert json.loads(Path("out/run.json").read_text())["nodes"][0]["cached"] > 0
    assert sorted(os.listdir("out")) == ["images.csv", "mine.csv", "regions.csv", "run.json"]
    assert Cache("cache").verify() == []


def test_two_runs_on_one_cache(expected):
    with started([*RUN, "--out", "other"]) as other:
        assert finish(RUN) == expected
        assert other.wait(PATIENCE) == 0
    assert Path("other/regions.csv").read_text() == expected
    assert Cache("cache").verify() == []


def test_a_worker_killed_in_the_middle_of_a_run(expected):
    dask, local = (
        [sys.executable, "-m", "dask"],
        ["--scheduler-file", "scheduler.json", "--host", "127.0.0.1"],
    )
    local += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as processes:

        def start(*command):
            return processes.enter_context(started(command, stderr=subprocess.DEVNULL))

        start(*dask, "scheduler", "--port", "0", *local)
        worker = [*dask, "worker", "--no-nanny", "--nthreads", "1", "--local-directory", "workers", *local]
        doomed = start(*worker)
        wait_until(lambda: Path("scheduler.json").exists() and Path("scheduler.json").stat().st_size)
        run = start(*RUN, "--out", "out", "--scheduler", "scheduler.json")
        wait_until(lambda: cached_pieces() > 100 or run.poll() is not None)
        doomed.kill()
        assert run.poll() is None
        start(*worker)
        assert run.wait(PATIENCE) == 0
    assert Path("out/regions.csv").read_text() == expected


def with_mounts(mounts, command):
    """A command in a mount namespace of its own, which holds even root to its limits."""
    if (
        sys.platform != "linux"
        or subprocess.run(f"unshare -rm sh -c {shlex.quote(mounts)}", shell=True).returncode
    ):
        pytest.skip("this system does not allow private mounts")
    return ["unshare", "-rm", "sh", "-c", f'{mounts} && exec "$@"', "sh", *command]


@pytest.mark.parametrize("full", ["cache", "out"])
def test_a_full_disk(expected, full):
    os.mkdir(full)
    command = with_mounts(f"mount -t tmpfs -o size=16k none {full}", [*RUN, "--out", "out"])
    run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert run.returncode == 1
    (line,) = run.stderr.splitlines()
    assert line.startswith("Error: cannot write to")
    assert "No space left on device" in line
    assert not Path("out/regions.csv").exists()


def test_read_only_package_and_home_folders(expected):
    os.mkdir("home")
    folders = [shlex.quote(str(folder)) for folder in (PACKAGE, Path("home").resolve())]
    mounts = " && ".join(f"mount --bind {each} {each} && mount -o remount,bind,ro {each}" for each in folders)
    bare = {
        name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    assert finish(with_mounts(mounts, RUN), env=bare | {"HOME": str(Path("home").resolve())}) == expected


def test_an_s3_cache_input_and_output(expected):
    import s3fs

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    endpoint = f"http://127.0.0.1:{port}"
    settings = {"FSSPEC_S3_ENDPOINT_URL": endpoint, "AWS_ENDPOINT_URL": endpoint, "NO_PROXY": "127.0.0.1"}
    settings |= {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("AWS_")
    } | settings

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def command(*arguments):
        return subprocess.check_output(
            [*FLOWVISION, *arguments], env=environment, text=True, timeout=PATIENCE
        )

    server = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with started(server, stderr=subprocess.DEVNULL, env=environment):
        wait_until(is_listening)
        bucket = s3fs.S3FileSystem(key="test", secret="test", endpoint_url=endpoint, use_listings_cache=False)
        bucket.mkdir("work")
        bucket.put_file("image.npy", "work/in/image.npy")
        cache = "--cache", "s3://work/cache"
        run = (
            "run",
            "regions",
            "s3://work/in",
            "--tile",
            "400",
            "--no-report",
            "--out",
            "s3://work/out",
            *cache,
        )
        assert "0 cached" in command(*run)
        assert " 0 pieces computed" in command(*run)
        assert bucket.read_text("work/out/regions.csv").replace("s3://work/in/", "") == expected
        assert len(bucket.find("work/out")) == 3
        assert "intact" in command("cache", "verify", *cache)
        command("cache", "prune", "--max-size", "0", *cache)
        assert [path for path in bucket.find("work/cache") if "/c." in path] == []
