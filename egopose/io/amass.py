"""AMASS motion files (Mahmood et al., ICCV 2019). They play on a typical skeleton, so no body model is needed."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from egopose.errors import EgoposeError
from egopose.io.arrays import read_arrays
from egopose.io.bvh import BvhClip, BvhJoint
from egopose.io.files import files_below

KEPT_RATE = 30
_RATE_KEYS = ("mocap_framerate", "mocap_frame_rate")
# SMPL's joints in its order and T-pose, under BVH names: the parent, and the offset from it in metres.
_SKELETON = (
    ("Hips", -1, (0, 0, 0)),
    ("LeftUpLeg", 0, (0.07, -0.09, 0)),
    ("RightUpLeg", 0, (-0.07, -0.09, 0)),
    ("Spine", 0, (0, 0.11, -0.03)),
    ("LeftLeg", 1, (0.03, -0.38, 0)),
    ("RightLeg", 2, (-0.03, -0.38, 0)),
    ("Spine1", 3, (0, 0.14, 0)),
    ("LeftFoot", 4, (-0.01, -0.4, -0.04)),
    ("RightFoot", 5, (0.01, -0.4, -0.04)),
    ("Spine2", 6, (0, 0.05, 0.03)),
    ("LeftToeBase", 7, (0.03, -0.06, 0.12)),
    ("RightToeBase", 8, (-0.03, -0.06, 0.12)),
    ("Neck", 9, (0, 0.21, -0.04)),
    ("LeftShoulder", 9, (0.08, 0.12, -0.03)),
    ("RightShoulder", 9, (-0.08, 0.12, -0.03)),
    ("Head", 12, (0, 0.07, 0.05)),
    ("LeftArm", 13, (0.09, 0.03, -0.01)),
    ("RightArm", 14, (-0.09, 0.03, -0.01)),
    ("LeftForeArm", 16, (0.26, -0.01, -0.03)),
    ("RightForeArm", 17, (-0.26, -0.01, -0.03)),
    ("LeftHand", 18, (0.25, 0.01, 0)),
    ("RightHand", 19, (-0.25, 0.01, 0)),
)


def find_amass(folder: Path) -> list[Path]:
    """The motion files at any depth. Each subject's shape is in an .npz of its own, which is left out."""
    files = files_below(folder, (".npz",))
    return sorted(file for file in files if file.stem != "shape" and not file.stem.endswith("_stagei"))


def read_amass(path: Path) -> BvhClip:
    """Thinned to about 30 frames a second."""
    arrays = read_arrays(path, ("poses", "trans"), _RATE_KEYS)
    poses, places = arrays["poses"], arrays["trans"]
    rate = next((arrays[key] for key in _RATE_KEYS if key in arrays), np.zeros(()))
    numeric = all(values.dtype.kind in "fiu" and np.isfinite(values).all() for values in arrays.values())
    if not (numeric and poses.ndim == 2 and poses.shape[1] >= 66 and places.shape == (len(poses) or -1, 3)):
        raise EgoposeError(f"{path}: expected finite poses (frames, 156) and trans (frames, 3), as AMASS has them.")
    if rate.size != 1 or not rate > 0:
        raise EgoposeError(f"{path} has no positive {' or '.join(_RATE_KEYS)}; download it again.")
    stride = max(1, round(rate.item() / KEPT_RATE))
    turns = Rotation.from_rotvec(poses[::stride, :66].reshape(-1, 3))
    angles = turns.as_euler("ZXY", degrees=True, suppress_warnings=True).reshape(-1, 66)
    joints = [
        BvhJoint(name, parent, [*map(float, offset)], [f"{axis}rotation" for axis in "zxy"])
        for name, parent, offset in _SKELETON
    ]
    joints[0].channels[:0] = [f"{axis}position" for axis in "xyz"]
    return BvhClip(joints, stride / rate.item(), np.c_[places[::stride], angles].astype(np.float32))
