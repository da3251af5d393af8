"""Bringing cameras into one frame: by a board, by point pairs, and by ICP."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from egopose.capture.fusion import Points, open3d, point_cloud
from egopose.capture.poses import Sighting, refine, rms
from egopose.errors import EgoposeError
from egopose.geometry.rigid import Rigid, fit_rigid, mean_rigid, moved

MAX_BOARD_ERROR = 2.0
MAX_PAIR_ERROR = 0.2
MIN_OVERLAP = 0.1
MIN_GRIP = 0.01
"""The least share of the overlap's normals that must resist each way of sliding or turning."""
_VOXEL = 0.03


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
            f"{alone[0]} never sees the board together with a camera linked to {cameras[0]}; show it to both at once."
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
    if not (error := rms(errors(values))) < MAX_BOARD_ERROR:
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


def icp(source: Points, target: Points, start: Rigid, reach: float, subject: object) -> Rigid | None:
    """target_from_source, from a start within `reach` metres. None if the overlap, like a bare floor, lets it slide."""
    o3d = open3d()
    registration = o3d.pipelines.registration
    ours, theirs = (point_cloud(points).voxel_down_sample(_VOXEL) for points in (source, target))
    theirs.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(4 * _VOXEL, 30))
    transform = start
    for distance, noise in ((reach + _VOXEL, reach), (_VOXEL, 0.008)):
        method = registration.TransformationEstimationPointToPlane(registration.TukeyLoss(noise))
        result = registration.registration_icp(ours, theirs, distance, transform, method)
        transform = result.transformation
    if result.fitness < MIN_OVERLAP:
        raise EgoposeError(
            f"{subject} overlap in only {result.fitness:.0%} of their points; check that they show one room."
        )
    matched = np.asarray(result.correspondence_set)[:, 1]
    points, normals = np.asarray(theirs.points)[matched], np.asarray(theirs.normals)[matched]
    levers = (points - points.mean(0)) / points.std(0).max()
    resistance = np.c_[normals, np.cross(levers, normals)]
    return np.array(transform) if np.linalg.eigvalsh(resistance.T @ resistance / len(points))[0] > MIN_GRIP else None
