import struct

import numpy as np
import pytest
import trimesh

import flowvision as fv
from flowvision.io.meshes import read_mesh
from flowvision.vision.solids.wireframe import CREASE

# A prism on a concave L, whose ends a fan from the first corner would cut wrongly.
OUTLINE = [(80, 0), (80, 30), (30, 30), (30, 70), (0, 70), (0, 0)]
CORNERS = np.array([(x, y, z) for z in (0, 20) for x, y in OUTLINE], float)
POLYGONS = [
    [5, 4, 3, 2, 1, 0],
    [6, 7, 8, 9, 10, 11],
    *([n, (n + 1) % 6, (n + 1) % 6 + 6, n + 6] for n in range(6)),
]
FANS = [[5, 0, 1], [5, 1, 2], [5, 2, 3], [5, 3, 4]]
TRIANGLES = [
    *FANS,
    *np.add(FANS, 6),
    *(side[:3] for side in POLYGONS[2:]),
    *(s[2:] + s[:1] for s in POLYGONS[2:]),
]


def obj(corner="{}", start="", newline="\n"):
    lines = [f"v {x} {y} {z}" for x, y, z in CORNERS] + ["vt 0 0", "vn 0 0 1"]
    for number, polygon in enumerate(POLYGONS):
        lines += [
            f"g side{number}",
            f"usemtl m{number % 2}",
            "f " + " ".join(corner.format(n + 1) for n in polygon),
        ]
    return start + newline.join(lines) + newline


def ply(form):
    header = f"ply\nformat {form} 1.0\ncomment by hand\nelement vertex 12\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += "element face 8\nproperty list uchar int vertex_indices\nend_header\n"
    if form == "ascii":
        rows = [*CORNERS.tolist(), *([len(polygon), *polygon] for polygon in POLYGONS)]
        return (header + "".join(" ".join(map(str, row)) + "\n" for row in rows)).encode()
    order = "<" if "little" in form else ">"
    faces = b"".join(struct.pack(f"{order}B{len(each)}i", len(each), *each) for each in POLYGONS)
    return header.encode() + CORNERS.astype(order + "f4").tobytes() + faces


def exported(kind):
    content = trimesh.Trimesh(CORNERS, TRIANGLES, process=False).export(file_type=kind)
    return content.encode() if isinstance(content, str) else content


FILES = {
    "plain.obj": obj().encode(),
    "textured.obj": obj("{}/1/1", "mtllib missing.mtl\n").encode(),
    "windows.OBJ": obj("{}//1", newline="\r\n").encode("utf-8-sig"),
    "old mac.obj": obj(newline="\r").encode(),
    "old mac.stl": exported("stl_ascii").replace(b"\n", b"\r"),
    "old mac.ply": ply("ascii").replace(b"\n", b"\r"),
    "latin.obj": obj(start="# Würfel, 20 µm\n").encode("latin-1"),
    "binary.stl": exported("stl"),
    "named solid.STL": b"solid part".ljust(80) + exported("stl")[80:],
    "text.stl": exported("stl_ascii"),
    "windows.stl": exported("stl_ascii").decode().replace("\n", "\r\n").encode("utf-8-sig"),
    "triangles.ply": exported("ply"),
    "text.ply": ply("ascii"),
    "little.ply": ply("binary_little_endian"),
    "big.ply": ply("binary_big_endian"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_export_has_the_same_creases(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    solid = fv.describe_solid.function(fv.Mesh.of(read_mesh(tmp_path / name)))
    ends = solid.wire.vertices[solid.wire.edges[solid.wire.bends >= CREASE, :2]] * solid.radius
    assert len(ends) == 18
    assert np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1).sum() == pytest.approx(2 * 300 + 6 * 20)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("empty.stl", b"", "no faces"),
        ("points.obj", b"v 0 0 0\nv 1 0 0\n", "no faces"),
        ("line.obj", b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "no area"),
        ("nan.obj", b"v 0 0 0\nv nan 0 0\nv 2 1 0\nf 1 2 3\n", "finite"),
        ("cut.stl", exported("stl")[:-30], "cut.stl"),
        ("cut.ply", exported("ply")[:-30], "cut.ply"),
        ("noise.ply", bytes(range(256)), "noise.ply"),
        ("ball.stl", trimesh.creation.icosphere().export(file_type="stl"), "nothing fixes its pose"),
    ],
)
def test_a_bad_mesh_is_named_with_the_cause(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(fv.FlowvisionError) as caught:
        fv.load("find3d").run(
            images=np.zeros((48, 64)), models=tmp_path / name, camera=fv.Camera(70, 70, 32, 24)
        )
    message = " ".join([str(caught.value), *getattr(caught.value, "__notes__", ())])
    assert words in message
    assert name.split(".")[0] in message


def test_a_huge_file_is_refused_before_it_is_parsed(monkeypatch, tmp_path):
    monkeypatch.setattr("flowvision.io.meshes.MOST_BYTES", 100)
    (tmp_path / "big.stl").write_bytes(exported("stl"))
    with pytest.raises(fv.InputError, match="coarser"):
        read_mesh(tmp_path / "big.stl")
