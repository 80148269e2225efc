import json
from pathlib import Path

import numpy as np
import pytest

import flowvision as fv
from flowvision.vision.maths.camera import OptionalCamera, RequiredCamera

FULL = (-0.27, 0.09, 0.002, -0.003, 0.01, 0.05, -0.02, 0.004, 0.003, -0.001, 0.002, 0.0015)
CAMERA = fv.Camera(520.5, 490, 310, 250, (-0.25, 0.1, 1e-05, 0, 0), 640, 480)
MATRIX, COEFFICIENTS = "5.205e+02, 0., 310., 0., 490.,\n       250., 0., 0., 1.", "-0.25, 0.1, 1e-05, 0., 0."

OPENCV_YAML = f"""%YAML:1.0
---
calibration_time: "Mon 4 Jan 10:00:00"
image_width: 640
image_height: 480
# flags: +fix_k4
fisheye_model: 0
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ {MATRIX} ]
distortion_coefficients: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ {COEFFICIENTS} ]
avg_reprojection_error: 3.2e-01
"""
OPENCV_XML = f"""<?xml version="1.0"?>
<opencv_storage>
<imageSize>640 480</imageSize>
<!-- flags: +fix_k4 -->
<Camera_Matrix type_id="opencv-matrix"><rows>3</rows><cols>3</cols><dt>d</dt>
  <data>{MATRIX.replace(",", "")}</data></Camera_Matrix>
<distCoeffs type_id="opencv-matrix"><rows>1</rows><cols>5</cols><dt>d</dt>
  <data>{COEFFICIENTS.replace(",", "")}</data></distCoeffs>
</opencv_storage>
"""
ROS = f"""image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix: {{rows: 3, cols: 3, data: [{MATRIX}]}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: [{COEFFICIENTS}]}}
projection_matrix: {{rows: 3, cols: 4, data: [400, 0, 300, 0, 0, 400, 240, 0, 0, 0, 1, 0]}}
"""
ECHOED = f"""header:
  frame_id: camera
height: 480
width: 640
distortion_model: "plumb_bob"
D: [{COEFFICIENTS}]
K: [{MATRIX}]
roi: {{x_offset: 0, height: 0, width: 0}}
---
"""
SCRIPT = {"ret": 0.3, "mtx": CAMERA.matrix.tolist(), "dist": [CAMERA.distortion], "image_size": [640, 480]}
FLAT = "fx: 520.5\nfy: 490\ncx: 310\ncy: 250\nk1: -0.25\nk2: 0.1\np1: 1e-05\nk3: 0\nw: 640\nh: 480\n"
FILES = {
    "opencv.yml": OPENCV_YAML,
    "old.yaml": OPENCV_YAML.replace("---\n", ""),
    "opencv.xml": OPENCV_XML,
    "ros.yaml": ROS,
    "echoed.txt": ECHOED,
    "script.json": json.dumps(SCRIPT, indent=1),
    "nested.json": json.dumps({"camera": SCRIPT, "site": "http://example.com"}),
    "flat.yaml": FLAT,
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_calibration_files(name, encoding, newline):
    Path(name).write_text(FILES[name], encoding, newline=newline)
    assert fv.Camera.of(name) == CAMERA


def test_arrays_and_their_archives():
    np.savez("camera.npz", **SCRIPT, rvecs=np.array([None]))
    assert fv.Camera.of("camera.npz") == CAMERA
    assert fv.Camera.of({key: np.array(value) for key, value in SCRIPT.items()}) == CAMERA


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_what_opencv_writes_projects_as_in_opencv(suffix, count, random):
    cv2 = pytest.importorskip("cv2")
    coefficients = np.array([[*FULL, 0, 0][:count]])
    storage = cv2.FileStorage(f"camera.{suffix}", cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.writeComment("flags: +fix_k4")
    storage.write("image_height", 480)
    storage.writeComment("pixels", True)
    storage.write("cameraMatrix", CAMERA.matrix)
    storage.write("dist_coeffs", coefficients)
    storage.release()
    camera, points = fv.Camera.of(f"camera.{suffix}"), random.uniform([-1, -1, 2], [1, 1, 3], (50, 3))
    pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), CAMERA.matrix, coefficients)[0][:, 0]
    assert (camera.width, camera.height) == (640, 480)
    assert camera.project(points) == pytest.approx(pixels, abs=1e-9)


def test_all_twelve_coefficients_forwards_and_back(random):
    k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = FULL
    x, y = random.uniform(-0.9, 0.9, (2, 4, 50))
    r2, points = x * x + y * y, np.stack([x, y, np.ones_like(x)], axis=-1)
    radial = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    u = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + s1 * r2 + s2 * r2**2
    v = y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y + s3 * r2 + s4 * r2**2
    camera, pixels = fv.Camera(520, 490, 310, 250, FULL), np.stack([520 * u + 310, 490 * v + 250], axis=-1)
    assert camera.project(2 * points) == pytest.approx(pixels, abs=1e-9)
    assert camera.rays(pixels) == pytest.approx(points, abs=1e-12)
    assert camera.rays(pixels[0, 0]) == pytest.approx(points[0, 0])


def test_a_strong_lens_is_undone_up_to_its_fold_and_no_farther():
    camera = fv.Camera(500, 500, 0, 0, (-0.4,))  # It folds at x = 0.913, which is pixel 304.3.
    assert camera.rays(camera.project([0.9, 0, 1])) == pytest.approx([0.9, 0, 1])
    for x in (306, 400, 900, 5000):
        with pytest.raises(fv.InputError, match="cannot be undone"):
            camera.rays([x, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OPENCV_YAML.replace("fisheye_model: 0", "fisheye_model: 1"), "fisheye"),
        (ROS.replace("plumb_bob", "equidistant"), "'equidistant', but fisheye"),
        (ROS.replace(COEFFICIENTS, "0, " * 12 + "0.01, 0"), "tilt"),
        (ROS.replace("coefficients", "coefficents"), "unknown camera key 'distortion_coefficents'"),
        (ROS.replace("5.205e+02, 0.", "520, 3"), "skew of 3"),
        (ROS.replace("5.205e+02, 0.,", "520,"), "8 numbers where 9"),
        (ROS.replace("490.", ".Nan"), "must hold numbers"),
        (ROS + "K: [1, 0, 0, 0, 1, 0, 0, 0, 1]", "both 'camera_matrix' and 'K'"),
        (json.dumps({"K": CAMERA.matrix.T.tolist()}), "transposed"),
        (json.dumps({"left": SCRIPT, "right": SCRIPT}), "several cameras, left and right"),
        ("M1: [1]\nM2: [2]", "its keys are M1, M2"),
        (OPENCV_XML[:200], "not XML"),
        (OPENCV_YAML[:250], "not YAML"),
        ("", "keys fx, fy"),
    ],
    ids=lambda value: value[:30],
)
def test_unusable_calibrations(text, message):
    Path("camera.txt").write_text(text)
    with pytest.raises(fv.InputError, match=message):
        fv.Camera.of("camera.txt")


@fv.node
def focal_length(image: fv.Image, *, camera: RequiredCamera) -> float:
    return camera.fx


GRAPH = """version = 1
outputs = ["focal"]
inputs = { images = "Image" }
parameters = { camera = "focal.camera" }
nodes = { focal = { op = "focal_length", image = "images" } }
"""


@pytest.fixture
def graph():
    Path("graph.toml").write_text(GRAPH)
    return fv.load("graph.toml", [focal_length])


def test_a_required_camera_may_be_left_open_until_the_run(graph, cli):
    np.save("image.npy", np.zeros((480, 640), np.uint8))
    graph.save("saved.toml")
    with pytest.raises(fv.GraphError, match=r"needs the camera.*--camera"):
        fv.load("saved.toml", [focal_length]).run(images="image.npy")
    with pytest.raises(fv.GraphError, match="needs the camera"):
        focal_length(np.zeros((4, 4))).compute()
    Path("nodes.py").write_text("from tests.vision.test_cameras import focal_length")
    command = ["run", "graph.toml", "image.npy", "--plugin", "nodes.py", "--no-report", "--out", "out"]
    assert "--camera" in cli(*command, status=1)
    Path("camera.yml").write_text(OPENCV_YAML)
    cli(*command, "--camera", "camera.yml")
    assert "520.5" in Path("out/focal.csv").read_text()


@pytest.mark.parametrize("window", [None, (0, 0, 320, 240)])
def test_a_camera_for_another_image_size(graph, window):
    graph.run(images=np.zeros((480, 640)), camera=CAMERA, window=window)
    for height, width in [(240, 320), (960, 1280), (640, 480)]:
        with pytest.raises(fv.InputError, match=f"640 x 480 pixels, but this one has {width} x {height}"):
            graph.run(images=np.zeros((height, width)), camera=CAMERA, window=window)
    with pytest.raises(fv.InputError, match=r"principal point .* outside this image of 640 x 480"):
        graph.run(images=np.zeros((480, 640)), camera=fv.Camera(900, 900, 960, 540), window=window)
    graph.run(images=np.zeros((480, 640)), camera=fv.Camera(900, 900, 960, 540, (), 640, 480), window=window)


def test_a_camera_may_belong_to_a_resized_image():
    @fv.node
    def halve(image: fv.Image) -> fv.Image:
        return image[::2, ::2]

    @fv.node
    def width(image: fv.Image, *, camera: OptionalCamera = None) -> int:
        return camera.width

    assert width(halve(np.zeros((960, 1280))), camera=CAMERA).compute() == 640


def test_a_camera_that_reaches_the_image_through_another_node():
    @fv.node
    def focal(*, camera: RequiredCamera) -> float:
        return camera.fx

    @fv.node
    def field_of_view(image: fv.Image, focal: float) -> float:
        return image.shape[1] / focal

    assert field_of_view(np.zeros((480, 640)), focal(camera=CAMERA)).compute() == 640 / 520.5
    with pytest.raises(fv.InputError, match="but this one has 320 x 240"):
        field_of_view(np.zeros((240, 320)), focal(camera=CAMERA)).compute()
