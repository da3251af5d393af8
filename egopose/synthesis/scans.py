"""A user's scene mesh as a room: its floor is found, and a place on it where a motion fits."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import trimesh
from jaxtyping import Float
from scipy.spatial import KDTree

from egopose.errors import EgoposeError
from egopose.geometry.rigid import Rigid, moved, rigid
from egopose.io.meshes import missing_companion, read_coloured_mesh
from egopose.synthesis import materials
from egopose.synthesis.layout import UpAxis
from egopose.synthesis.posture import LEFTWARD, UP, about
from egopose.synthesis.solids import Mesh
from egopose.synthesis.supports import DoesNotFit

PLACEMENTS = 40
CLEARANCE = 0.08
FLOOR_TOLERANCE = 0.04
HEADROOM = 1.5
WIDTHS = (1.5, 150.0)
_SAMPLES_PER_SQUARE_METRE = 800
_MAX_SAMPLES = 2_000_000


class Scan:
    """In a frame whose z is up, with the floor at 0 and the middle of its extent above the origin."""

    def __init__(self, path: Path, up: UpAxis | None) -> None:
        scan = read_coloured_mesh(path)
        if scan.missing:
            raise missing_companion(path, scan.missing[0])
        self.path, self.mesh, self.colours, self.companions = path, scan.shape, scan.colours, scan.companions
        if up == "y":
            self.mesh.apply_transform(rigid(about(LEFTWARD, np.pi / 2)))
        if not WIDTHS[0] < (width := self.mesh.extents[:2].max()) < WIDTHS[1]:
            raise EgoposeError(f"{path} is {width:.4g} across; give scenes in metres, up to {WIDTHS[1]:g} wide.")
        count = int(np.clip(self.mesh.area * _SAMPLES_PER_SQUARE_METRE, 100, _MAX_SAMPLES))
        points, faces = trimesh.sample.sample_surface(self.mesh, count, seed=0)[:2]
        level = points[np.abs(self.mesh.face_normals[faces, 2]) > 0.9]
        if not len(level):
            raise EgoposeError(f"{path} has no level floor; check its up axis.")
        origin = np.append(self.mesh.bounds.mean(0)[:2], _floor_height(level))
        self.mesh.apply_translation(-origin)
        points = points - origin
        self.spots = points[np.abs(points[:, 2]) < FLOOR_TOLERANCE] * (1, 1, 0)
        self._raised = points[points[:, 2] > FLOOR_TOLERANCE]

    @cached_property
    def _obstacles(self) -> KDTree:
        return KDTree(self._raised, balanced_tree=False)

    @cached_property
    def _room(self) -> Mesh:
        return Mesh.scanned(self.mesh, self.colours)

    def room(self, rng: np.random.Generator) -> Mesh:
        return self._room.painted_if_bare(replace(materials.flooring(rng), gloss=0.0))

    def free_place(self, rng: np.random.Generator, swept: Float[np.ndarray, "points 3"]) -> Rigid:
        """What moves `swept` to where it has floor under all of it, and touches nothing."""
        for _ in range(PLACEMENTS):
            place = rigid(about(UP, rng.uniform(0, 2 * np.pi)), self.spots[rng.integers(len(self.spots))])
            points = moved(place, swept)
            drops = self._room.casters.sight.distances(points * (1, 1, 0) + 0.3 * UP, -UP)
            if (np.abs(drops - 0.3) < FLOOR_TOLERANCE).all() and self._is_free(points):
                return place
        raise DoesNotFit

    def _is_free(self, points: np.ndarray) -> bool:
        """Near no surface, and not inside a large closed thing either, whose top would show from below."""
        if np.isfinite(self._obstacles.query(points, distance_upper_bound=CLEARANCE)[0]).any():
            return False
        return not self._room.casters.sight.distances(points[points[:, 2].argmax()], UP) < 0.2


def _floor_height(level: Float[np.ndarray, "points 3"]) -> float:
    """The lowest large level, or the top of a slab that starts there. Unlike a bed, a thick slab covers all of it."""
    heights, areas = np.unique((level[:, 2] / FLOOR_TOLERANCE).round() * FLOOR_TOLERANCE, return_counts=True)
    large = heights[areas > 0.3 * areas.max()]

    def at(height: float) -> np.ndarray:
        return level[np.abs(level[:, 2] - height) < FLOOR_TOLERANCE]

    def covers_the_lowest(height: float) -> bool:
        return bool((KDTree(at(height)[:, :2]).query(at(large[0])[:1000, :2])[0] < 0.2).mean() > 0.95)

    tops = [
        height for height in large[large < large[0] + HEADROOM] if height < large[0] + 0.25 or covers_the_lowest(height)
    ]
    return float(np.median(at(tops[-1])[:, 2]))
