"""Scene meshes on disk."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh.resolvers import FilePathResolver

from egopose.errors import EgoposeError
from egopose.io.files import MEBIBYTE, require_file, write_bytes
from egopose.io.mesh_colours import MeshColours

MESH_SUFFIXES = (".ply", ".obj", ".glb", ".gltf", ".stl", ".off")
MAX_BYTES = 2048 * MEBIBYTE


@dataclass(frozen=True)
class ColouredMesh:
    shape: trimesh.Trimesh
    colours: MeshColours | None
    companions: dict[str, str]
    """The SHA-256 of each material, texture or buffer file that it names, by that name."""
    missing: list[str]
    """The ones that its folder lacks."""


class _Companions(FilePathResolver):
    """Notes the files that trimesh reads, and the missing ones that it passes over."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.checksums: dict[str, str] = {}
        self.missing: list[str] = []

    def get(self, name: str) -> bytes:
        try:
            content = super().get(name.replace("\\", "/"))
        except OSError, ValueError:
            self.missing.append(name.strip())
            raise
        self.checksums[name.strip()] = hashlib.sha256(content).hexdigest()
        return content


def read_coloured_mesh(path: Path) -> ColouredMesh:
    """All of a file's parts as one mesh."""
    companions = _Companions(require_file(path, MAX_BYTES))
    try:
        parts, shape = _joined(trimesh.load_scene(path, resolver=companions, process=False))
        decompressed = any(part.vertices.any() for part in parts)  # for Draco, trimesh gives zeros
        if decompressed and shape.faces.min() >= 0 and np.isfinite(shape.triangles).all():
            colours = MeshColours.of(parts, linear=path.suffix.lower() in (".glb", ".gltf"))
            return ColouredMesh(shape, colours, companions.checksums, companions.missing)
    except Exception:  # trimesh's loaders share no error class
        if companions.missing:
            raise missing_companion(path, companions.missing[0]) from None
    raise EgoposeError(
        f"{path} is damaged, compressed or without triangles; export it as a plain PLY, OBJ or GLB mesh."
    )


def _joined(scene: trimesh.Scene) -> tuple[list[trimesh.Trimesh], Any]:
    """The parts, and their bare shapes in place. `scene.dump` would copy a shared texture for each of them."""
    parts, shapes = [], []
    for transform, name in map(scene.graph.get, scene.graph.nodes_geometry):
        if isinstance(part := scene.geometry[name], trimesh.Trimesh):
            parts.append(part)
            shapes.append(trimesh.Trimesh(part.vertices, part.faces, process=False).apply_transform(transform))
    return parts, trimesh.util.concatenate(shapes)


def missing_companion(path: Path, name: str) -> EgoposeError:
    return EgoposeError(f"{path} needs {name}, which is not in its folder; copy it there, or export one GLB file.")


def read_mesh(path: Path) -> trimesh.Trimesh:
    """With any textures as vertex colours."""
    mesh = read_coloured_mesh(path)
    if mesh.colours:
        mesh.shape.visual = trimesh.visual.ColorVisuals(mesh.shape, vertex_colors=mesh.colours.at_vertices())
    return mesh.shape


def write_mesh(path: Path, mesh: trimesh.Trimesh) -> None:
    content: Any = mesh.export(file_type=path.suffix[1:])
    write_bytes(path, content.encode() if isinstance(content, str) else content)
