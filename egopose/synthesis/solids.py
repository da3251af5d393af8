"""Boxes, cushions, cylinders and balls: what rooms are built from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

import numpy as np
import trimesh
from jaxtyping import Float, Float32, Int

from egopose.synthesis.materials import Material
from egopose.synthesis.posture import unit

Shape = Literal["box", "cushion", "cylinder", "ball"]
Vector = Sequence[float] | np.ndarray


@dataclass(frozen=True, eq=False)
class Solid:
    shape: Shape
    centre: Float[np.ndarray, "3"]
    half_size: Float[np.ndarray, "3"]
    material: Material
    rotation: Float[np.ndarray, "3 3"] = field(default_factory=lambda: np.eye(3))

    def moved(self, rotation: np.ndarray, shift: Vector) -> "Solid":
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


class Mesh:
    """Solids as triangles, each with its normal, material and the plane its texture lies in."""

    def __init__(self, solids: Sequence[Solid]) -> None:
        self.materials = list(dict.fromkeys(solid.material for solid in solids))
        vertices, faces, start = [], [], 0
        for solid in solids:
            corners, triangles = _unit_mesh(solid.shape)
            vertices.append((corners * solid.half_size) @ solid.rotation.T + solid.centre)
            faces.append(triangles + start)
            start += len(corners)
        self.vertices: Float32[np.ndarray, "vertices 3"] = np.concatenate(vertices).astype(np.float32)
        self.faces: Int[np.ndarray, "faces 3"] = np.concatenate(faces).astype(np.int32)
        counts = [len(triangles) for triangles in faces]
        self.material_ids = np.repeat([self.materials.index(solid.material) for solid in solids], counts)

        a, b, c = self.vertices[self.faces.T]
        self.normals = unit(np.cross(b - a, c - a))
        axes = np.repeat([solid.rotation.T for solid in solids], counts, 0).astype(np.float32)
        facing = np.abs(np.einsum("fij,fj->fi", axes, self.normals)).argmax(1)
        self.texture_axes = axes[np.arange(len(axes))[:, None], np.array([[1, 2], [0, 2], [0, 1]])[facing]]
