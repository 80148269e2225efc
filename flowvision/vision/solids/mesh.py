"""Triangle meshes as users bring them, and tidying them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from flowvision.engine.documents import Document
from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.vision.maths.spatial import connect

MOST_FACES = 5_000_000
WELD = 2e-6  # Vertices this near, as a share of the mesh's size, are one.
COPLANAR = 0.9995  # The cosine between triangles that may have been cut from one polygon.


@dataclass(frozen=True, eq=False)
class Mesh(Document):
    """A solid's surface, in any unit: `vertices` (n, 3), and `faces` (m, 3) that index them.

    The surface may be open, and its triangles may be wound either way.
    """

    vertices: Array
    faces: Array
    is_model: ClassVar[bool] = True

    @classmethod
    def is_one(cls, given: Any) -> bool:
        is_pair = isinstance(given, tuple) and len(given) == 2 and hasattr(given[0], "shape")
        return is_pair or hasattr(given, "faces")

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a pair of vertices and faces, or anything that has both, such as a `trimesh.Trimesh`."""
        if not (cls.is_one(given) or (isinstance(given, tuple) and len(given) == 2)):
            raise InputError(f"{given!r:.60} is no mesh; give a file, or a pair of vertices and faces")
        vertices, faces = given if isinstance(given, tuple) else (given.vertices, given.faces)
        vertices, faces = np.array(vertices, np.float64), np.array(faces)
        if not faces.size:
            raise InputError("the mesh has no faces; export a surface, not points or lines")
        if (
            vertices.shape[1:] != (3,)
            or faces.ndim != 2
            or faces.shape[1] < 3
            or faces.dtype.kind not in "iu"
        ):
            raise InputError(
                "a mesh has vertices of shape (n, 3), and faces of whole numbers of shape (m, 3)"
            )
        if len(faces) > MOST_FACES:
            raise InputError(f"the mesh has {len(faces):,} faces; export it with at most {MOST_FACES:,}")
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise InputError(f"a face of the mesh names a vertex that it lacks; it has {len(vertices)}")
        if not np.isfinite(vertices).all(axis=1)[faces].all():
            raise InputError("a vertex of the mesh is not a finite number")
        fans = [faces[:, [0, corner, corner + 1]] for corner in range(1, faces.shape[1] - 1)]
        return cls(vertices, np.concatenate(fans).astype(np.int32))


def doubled_normals(vertices: Array, faces: Array) -> Array:
    """Each is as long as twice its triangle's area."""
    first, second, third = (vertices[faces[:, corner]] for corner in range(3))
    return np.cross(second - first, third - first)


def sides_of(faces: Array) -> tuple[Array, Array, Array]:
    """The distinct sides, how many faces have each, and the faces' corners sorted by their opposite side.

    A corner is 3 times its face plus its place in that.
    """
    one, other = faces[:, [1, 2, 0]].ravel().astype(np.int64), faces[:, [2, 0, 1]].ravel()
    keys = (np.minimum(one, other) << 32) + np.maximum(one, other)
    corners = np.argsort(keys, kind="stable")
    keys, counts = np.unique(keys[corners], return_counts=True)
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1), counts, corners


def tidied(mesh: Mesh) -> tuple[Array, Array]:
    """Vertices and faces without repeats, slivers of no area, or triangles that fold over their polygon."""
    from scipy.spatial import KDTree

    used, faces = np.unique(mesh.faces, return_inverse=True)
    places, same = np.unique((mesh.vertices[used] + 0.0).view("V24").ravel(), return_inverse=True)
    vertices = places.view(np.float64).reshape(-1, 3)
    size = np.ptp(vertices, axis=0).max()
    _, cluster = connect(len(vertices), KDTree(vertices).query_pairs(WELD * size, output_type="ndarray"))
    vertices, faces = vertices[np.unique(cluster, return_index=True)[1]], cluster[same[faces]].reshape(-1, 3)
    faces = faces[np.linalg.norm(doubled_normals(vertices, faces), axis=1) > (WELD * size) ** 2]
    if not len(faces):
        raise InputError("the mesh has no area: its vertices all lie on one line")
    _, distinct = np.unique(np.sort(faces, axis=1).astype(np.int32).view("V12"), return_index=True)
    return vertices, _unfolded(vertices, faces[np.sort(distinct)]).astype(np.int32)


def _unfolded(vertices: Array, faces: Array) -> Array:
    """Readers cut a polygon into a fan, which is wrong for a concave one. Those are cut anew."""
    sides, counts, corners = sides_of(faces)
    first = (np.cumsum(counts) - counts)[counts == 2]
    wings, shared = corners[np.stack([first, first + 1], axis=1)], sides[counts == 2]
    start = vertices[shared[:, :1]]
    normals = np.cross(vertices[shared[:, 1:]] - start, vertices[faces.ravel()[wings]] - start)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    alike = (normals[:, 0] * normals[:, 1]).sum(axis=1)
    if not (alike > COPLANAR).any():
        return faces
    _, patch = connect(len(faces), wings[abs(alike) > COPLANAR] // 3)
    folded = np.unique(patch[wings[alike > COPLANAR, 0] // 3])
    return np.concatenate(
        [faces[~np.isin(patch, folded)], *(_cut(vertices, faces[patch == n]) for n in folded)]
    )


def _cut(vertices: Array, fan: Array) -> Array:
    import shapely

    own = np.unique(fan)
    centred = vertices[own] - vertices[own].mean(axis=0)
    _, spread, axes = np.linalg.svd(centred, full_matrices=False)
    if spread[2] > 0.03 * spread[0]:
        return fan  # A finely divided curved face, which only has a sliver turned over.
    flat = np.zeros((len(vertices), 2))
    flat[own] = centred @ axes[:2].T
    sides, counts, _ = sides_of(fan)
    area = shapely.build_area(shapely.multilinestrings(flat[sides[counts % 2 == 1]]))
    if area.is_empty or not area.is_valid:
        return fan
    triangles = shapely.get_coordinates(shapely.constrained_delaunay_triangles(area)).reshape(-1, 4, 2)
    number = {tuple(flat[vertex]): vertex for vertex in own}
    return np.array([[number[tuple(corner)] for corner in triangle[:3]] for triangle in triangles])
