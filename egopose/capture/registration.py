"""Bringing cameras into one frame: by a board, by point pairs, and by ICP."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.sparse.csgraph import breadth_first_order
from scipy.spatial import KDTree

from egopose.capture.fusion import Points, open3d, point_cloud
from egopose.capture.poses import MAX_CORNER_ERROR, Sighting, refine, rms
from egopose.errors import EgoposeError
from egopose.geometry.rigid import Rigid, fit_rigid, mean_rigid, moved

MAX_PAIR_ERROR = 0.2
MIN_OVERLAP = 0.05
MIN_GRIP = 0.01
"""The least share of the overlap's normals that must resist each way of sliding or turning."""
_VOXEL = 0.03
_ALIKE = 0.95
_MAX_SAMPLES = 3e6


def calibrate_by_board(
    moments: Sequence[Mapping[str, Sighting]], cameras: Sequence[str]
) -> tuple[dict[str, Rigid], float]:
    """Each camera in the first one's frame, and the corners' RMS error in pixels."""
    moments = [moment for moment in moments if len(moment) > 1]
    boards = [{name: sighting.board_pose() for name, sighting in moment.items()} for moment in moments]
    together = np.array([[sum(a in m and b in m for m in moments) for b in cameras] for a in cameras])
    order, above = breadth_first_order(together, 0, directed=False)
    if alone := [name for n, name in enumerate(cameras) if n not in order]:
        raise EgoposeError(
            f"{alone[0]} never sees the board together with a camera linked to {cameras[0]}; "
            "show it to both at once, and for longer."
        )
    poses = {cameras[0]: np.eye(4)}
    for name, known in ((cameras[n], cameras[above[n]]) for n in order[1:]):
        links = [board[known] @ np.linalg.inv(board[name]) for board in boards if known in board and name in board]
        poses[name] = poses[known] @ mean_rigid(np.array(links))

    def errors(values: np.ndarray) -> np.ndarray:
        from_first = dict(zip(cameras, np.linalg.inv([np.eye(4), *values[: len(cameras) - 1]]), strict=True))
        pairs = zip(moments, values[len(cameras) - 1 :], strict=True)
        return np.concatenate(
            [s.errors(from_first[name] @ board) for moment, board in pairs for name, s in moment.items()]
        )

    places = [mean_rigid(np.array([poses[name] @ pose for name, pose in board.items()])) for board in boards]
    values = refine(np.array([*(poses[name] for name in cameras[1:]), *places]), errors)
    if not (error := rms(errors(values))) < MAX_CORNER_ERROR:
        raise EgoposeError(
            f"No poses fit the board's corners ({error:.1f} px RMS); hold it still, and check the intrinsics."
        )
    return dict(zip(cameras, [np.eye(4), *values], strict=False)), error


def fit_pairs(source: Points, target: Points, subject: object) -> Rigid:
    if len(source) < 3 or np.linalg.svd(source - source.mean(0), compute_uv=False)[1] < 0.1:
        raise EgoposeError(f"{subject} needs three or more points that are not in one line; pick some far apart.")
    transform = fit_rigid(source, target)
    if (error := np.linalg.norm(moved(transform, source) - target, axis=1).max()) > MAX_PAIR_ERROR:
        raise EgoposeError(
            f"{subject} has a pair that is {error:.2f} m off the best fit; check the pairs and their units."
        )
    return transform


@dataclass(frozen=True)
class Surface:
    points: Points
    normals: Points
    """Towards the side from which they were seen."""

    @staticmethod
    def seen_from_origin(points: Points) -> Surface:
        cloud = point_cloud(points).voxel_down_sample(_VOXEL)
        cloud.estimate_normals(open3d().geometry.KDTreeSearchParamKNN(20))
        cloud.orient_normals_towards_camera_location()
        return Surface(np.array(cloud.points), np.array(cloud.normals))

    @staticmethod
    def of_mesh(mesh: trimesh.Trimesh) -> Surface:
        count = int(min(2 * mesh.area / _VOXEL**2, _MAX_SAMPLES))
        points, faces = trimesh.sample.sample_surface(mesh, count, seed=0)[:2]
        return Surface(np.array(points), mesh.face_normals[faces])

    @staticmethod
    def joined(parts: Iterable[tuple[Rigid, Surface]]) -> Surface:
        """Each moved by its transform."""
        pairs = [(moved(pose, part.points), part.normals @ pose[:3, :3].T) for pose, part in parts]
        return Surface(*map(np.concatenate, zip(*pairs, strict=True)))


def icp(source: Surface, target: Surface, start: Rigid, reach: float, subject: object) -> Rigid | None:
    """target_from_source, from a start within `reach` metres. None if the overlap, like a bare floor, lets it slide."""
    registration, tree, transform = open3d().pipelines.registration, KDTree(target.points), start
    for distance, noise in ((reach + _VOXEL, reach), (_VOXEL, 0.015), (_VOXEL, 0.008)):
        # Opposite cameras see opposite faces of a thin thing, which ICP alone would pull together.
        ours = Surface.joined([(transform, source)])
        gaps, nearest = tree.query(ours.points, distance_upper_bound=distance)
        near = np.flatnonzero(np.isfinite(gaps))
        facing = (ours.normals[near] * target.normals[nearest[near]]).sum(1)
        kept = near[facing * (1 if facing.sum() > 0 else -1) > _ALIKE]  # a mesh may be wound either way
        if (overlap := len(kept) / max(len(gaps), 1)) < MIN_OVERLAP:
            raise EgoposeError(
                f"{subject} overlap in only {overlap:.0%} of their points; check that they show one room."
            )
        matched = np.unique(nearest[kept])
        clouds = point_cloud(source.points[kept]), point_cloud(target.points[matched], target.normals[matched])
        method = registration.TransformationEstimationPointToPlane(registration.TukeyLoss(noise))
        transform = registration.registration_icp(*clouds, distance, transform, method).transformation
    points, normals = target.points[nearest[kept]], target.normals[nearest[kept]]
    levers = (points - points.mean(0)) / points.std(0).max()
    resistance = np.c_[normals, np.cross(levers, normals)]
    return np.array(transform) if np.linalg.eigvalsh(resistance.T @ resistance / len(points))[0] > MIN_GRIP else None
