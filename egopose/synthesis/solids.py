"""Boxes, cushions, cylinders and balls: what rooms are built from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Literal

import numpy as np
import trimesh
from jaxtyping import Float, Float32, Int

from egopose.geometry.casting import Caster
from egopose.io.mesh_colours import MeshColours
from egopose.synthesis.materials import Material
from egopose.synthesis.posture import unit

Shape = Literal["box", "cushion", "cylinder", "ball"]
Vector = Sequence[float] | np.ndarray

# Shadow rays stop short of the ceiling, since the lights hang below it.
SHADOW_REACH = 2.2


@dataclass(frozen=True, eq=False)
class Solid:
    shape: Shape
    centre: Float[np.ndarray, "3"]
    half_size: Float[np.ndarray, "3"]
    material: Material
    rotation: Float[np.ndarray, "3 3"] = field(default_factory=lambda: np.eye(3))

    def moved(self, rotation: np.ndarray, shift: Vector) -> Solid:
        return replace(self, centre=rotation @ self.centre + shift, rotation=rotation @ self.rotation)

    def touches(self, points: Float[np.ndarray, "points 3"], margin: float = 0.0) -> bool:
        """Whether any point lies in the solid's box, grown by `margin`."""
        near = points[np.abs(points[:, 0] - self.centre[0]) < np.linalg.norm(self.half_size + abs(margin))]
        return bool((np.abs((near - self.centre) @ self.rotation) < self.half_size + margin).all(1).any())


def spanning(low: Vector, high: Vector, material: Material, shape: Shape = "box") -> Solid:
    low, high = np.asarray(low, float), np.asarray(high, float)
    return Solid(shape, (low + high) / 2, np.abs(high - low) / 2, material)


def standing(at: Vector, size: Vector, material: Material, shape: Shape = "box") -> Solid:
    """A solid the middle of whose underside is at `at`."""
    half = np.asarray(size, float) / 2
    return Solid(shape, np.add(at, (0, 0, half[2])), half, material)


@cache
def _unit_mesh(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    if shape == "box":
        mesh = trimesh.creation.box((2, 2, 2))
    elif shape == "cylinder":
        mesh = trimesh.creation.cylinder(1, 2, sections=14)
    else:
        mesh = trimesh.creation.icosphere(2)
    vertices = np.array(mesh.vertices)
    if shape == "cushion":
        vertices = np.sign(vertices) * np.abs(vertices).round(6) ** 0.3
    return vertices, np.array(mesh.faces)


@dataclass(frozen=True, eq=False)
class Casters:
    """Built once, however often their mesh is repainted: for a scan, each takes as long as ten frames."""

    vertices: Float32[np.ndarray, "vertices 3"]
    faces: Int[np.ndarray, "faces 3"]

    @cached_property
    def sight(self) -> Caster:
        return Caster(self.vertices, self.faces)

    @cached_property
    def shadow(self) -> Caster:
        return Caster(self.vertices, self.faces[self.vertices[self.faces, 2].max(1) <= SHADOW_REACH])


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles, each with its normal, material and the plane its texture lies in."""

    vertices: Float32[np.ndarray, "vertices 3"]
    faces: Int[np.ndarray, "faces 3"]
    normals: Float32[np.ndarray, "faces 3"]
    texture_axes: Float32[np.ndarray, "faces 2 3"]
    materials: list[Material]
    material_ids: Int[np.ndarray, "faces"]
    casters: Casters
    two_sided: bool = False
    """A scan's faces may point either way."""
    scanned_colours: MeshColours | None = None
    """They replace the material's."""

    @staticmethod
    def of(solids: Sequence[Solid]) -> Mesh:
        materials = list(dict.fromkeys(solid.material for solid in solids))
        vertices, faces, start = [], [], 0
        for solid in solids:
            corners, triangles = _unit_mesh(solid.shape)
            vertices.append((corners * solid.half_size) @ solid.rotation.T + solid.centre)
            faces.append(triangles + start)
            start += len(corners)
        counts = [len(triangles) for triangles in faces]
        return _textured(
            np.concatenate(vertices),
            np.concatenate(faces),
            np.repeat([solid.rotation.T for solid in solids], counts, 0),
            materials,
            np.repeat([materials.index(solid.material) for solid in solids], counts),
        )

    @staticmethod
    def scanned(scan: trimesh.Trimesh, colours: MeshColours | None) -> Mesh:
        axes, ids = np.broadcast_to(np.eye(3), (len(scan.faces), 3, 3)), np.zeros(len(scan.faces), int)
        mesh = _textured(scan.vertices, scan.faces, axes, [Material(np.ones(3), np.ones(3), 0, 1.0)], ids)
        return replace(mesh, two_sided=True, scanned_colours=colours)

    def painted_if_bare(self, material: Material) -> Mesh:
        """Of a scan."""
        return self if self.scanned_colours else replace(self, materials=[material])

    def as_trimesh(self) -> trimesh.Trimesh:
        return trimesh.Trimesh(self.vertices, self.faces, process=False)


def _textured(
    vertices: np.ndarray, faces: np.ndarray, axes: np.ndarray, materials: list[Material], ids: np.ndarray
) -> Mesh:
    """A face's texture lies in the plane of the two of its `axes` that it faces least."""
    vertices, faces, axes = np.array(vertices, np.float32), np.array(faces, np.int32), axes.astype(np.float32)
    a, b, c = vertices[faces.T]
    normals = unit(np.cross(b - a, c - a))
    facing = np.abs(np.einsum("fij,fj->fi", axes, normals)).argmax(1)
    texture_axes = axes[np.arange(len(axes))[:, None], np.array([[1, 2], [0, 2], [0, 1]])[facing]]
    return Mesh(vertices, faces, normals, texture_axes, materials, ids, Casters(vertices, faces))
