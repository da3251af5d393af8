"""Scene meshes on disk."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from egopose.errors import EgoposeError
from egopose.io.files import MEBIBYTE, require_file, write_bytes

MESH_SUFFIXES = (".ply", ".obj", ".glb", ".gltf", ".stl", ".off")
MAX_BYTES = 2048 * MEBIBYTE


def read_mesh(path: Path) -> trimesh.Trimesh:
    """All of a file's parts as one mesh, with any texture as vertex colours."""
    require_file(path, MAX_BYTES)
    try:
        parts = [part for part in trimesh.load_scene(path, process=False).dump() if isinstance(part, trimesh.Trimesh)]
        for part in parts:
            if isinstance(part.visual, trimesh.visual.TextureVisuals):
                colours = part.visual.to_color().vertex_colors
                part.visual = trimesh.visual.ColorVisuals(part, vertex_colors=colours if len(colours) else None)
        mesh: Any = trimesh.util.concatenate(parts)
        usable = mesh.faces.min() >= 0 and np.isfinite(mesh.triangles).all()
    except Exception:  # trimesh's loaders share no error class
        usable = False
    if not usable:
        raise EgoposeError(f"{path} is damaged, or holds no triangles; export it as a PLY, OBJ or GLB mesh.")
    return mesh


def write_mesh(path: Path, mesh: trimesh.Trimesh) -> None:
    content: Any = mesh.export(file_type=path.suffix[1:])
    write_bytes(path, content.encode() if isinstance(content, str) else content)
