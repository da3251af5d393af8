"""Where the head camera sits on the board that is fixed to it."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from egopose.capture.poses import Sighting, refine
from egopose.errors import EgoposeError
from egopose.geometry.rigid import Rigid, mean_rigid, rigid

MIN_POSES = 4
MIN_TURN = 4.0
"""Degrees of spread that the poses need about their second axis."""


def averaged_pose(sightings: Sequence[Sighting], cameras_from_world: Sequence[Rigid]) -> Rigid:
    """A board in the world: the mean over the views, then refined on the corners of them all."""
    views = list(zip(sightings, cameras_from_world, strict=True))
    mean = mean_rigid(np.array([np.linalg.inv(camera) @ sighting.board_pose() for sighting, camera in views]))
    return refine(mean[None], lambda pose: np.concatenate([s.errors(camera @ pose[0]) for s, camera in views]))[0]


def tsai_lenz(world_from_head: Float[np.ndarray, "poses 4 4"], ego_from_board: Float[np.ndarray, "poses 4 4"]) -> Rigid:
    """head_from_ego, from poses in which the head camera sees one board that stands still."""
    if len(world_from_head) < MIN_POSES:
        raise EgoposeError(
            f"Both boards were found in {len(world_from_head)} poses, and hand-eye calibration needs {MIN_POSES}; "
            "check the boards' sizes, and take more."
        )
    turns = [
        Rotation.from_matrix(poses[0, :3, :3].T @ poses[:, :3, :3]).as_rotvec(degrees=True)
        for poses in (world_from_head, np.linalg.inv(ego_from_board))
    ]
    if (spread := np.linalg.svd(turns[0] - turns[0].mean(0), compute_uv=False)[1] / len(turns[0]) ** 0.5) < MIN_TURN:
        raise EgoposeError(
            f"The head turns about one axis only ({spread:.1f}° about any other), which leaves the camera's place "
            "along it unknown; also nod and tilt."
        )
    # The method is singular at a half turn, the usual mount. So it solves for what a rough turn leaves.
    rough = rigid(Rotation.align_vectors(*turns)[0].as_matrix())
    both = (
        list(part)
        for poses in (world_from_head @ rough, ego_from_board)
        for part in (poses[:, :3, :3], poses[:, :3, 3])
    )
    rotation, shift = cv2.calibrateHandEye(*both, method=cv2.CALIB_HAND_EYE_TSAI)  # type: ignore[call-overload]
    return rough @ rigid(rotation, shift.ravel())
