from pathlib import Path

import numpy as np

from egopose import JOINT_NAMES
from egopose.geometry.skeleton import STANDARD_BONE_LENGTHS
from egopose.io.bvh import read_bvh
from egopose.io.bvh_writer import write_bvh


def written(motion):
    write_bvh(Path("a.bvh"), 0.04, motion, np.array(STANDARD_BONE_LENGTHS))
    return read_bvh(Path("a.bvh"))


def test_the_wearer_is_upright_and_faces_z_as_the_rest_pose_does(samples):
    clip = written(np.mean([sample.joints for sample in samples], 0)[None])
    at = dict(zip((joint.name for joint in clip.joints), clip.forward_kinematics()[0][0], strict=True))
    assert at["left_shoulder"][0] - at["right_shoulder"][0] > 20
    assert at["neck"][1] - at["left_hip"][1] > 20
    assert at["left_toe"][2] - at["left_ankle"][2] > 5
    offsets = {joint.name: joint.offset for joint in clip.joints}
    assert offsets["left_elbow"][0] > 0 > offsets["right_elbow"][0]


def test_angles_do_not_jump_as_a_limb_circles():
    """A program that interpolates between frames would spin it the long way round."""
    motion = np.tile(np.random.default_rng(0).normal(size=(15, 3)), (40, 1, 1))
    angles, wrist = np.linspace(0, 4 * np.pi, 40), JOINT_NAMES.index("left_wrist")
    motion[:, wrist - 2 : wrist] = motion[:, :1] - np.array([[0.1, 0, 0], [0.2, 0, 0]])  # as at rest
    motion[:, wrist] = motion[:, wrist - 1] + np.c_[-np.cos(angles), 0 * angles, np.sin(angles)]
    assert np.abs(np.diff(written(motion).values, axis=0)).max() < 20
