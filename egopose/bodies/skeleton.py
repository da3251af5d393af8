"""The joints that every body model has, in SMPL's order, and the surface points that detectors mark."""

SHAPE_VALUES = 10

_PARENT_OF = {
    "pelvis": None,
    "left_hip": "pelvis",
    "right_hip": "pelvis",
    "waist": "pelvis",
    "left_knee": "left_hip",
    "right_knee": "right_hip",
    "ribs": "waist",
    "left_ankle": "left_knee",
    "right_ankle": "right_knee",
    "chest": "ribs",
    "left_toe": "left_ankle",
    "right_toe": "right_ankle",
    "neck": "chest",
    "left_clavicle": "chest",
    "right_clavicle": "chest",
    "head": "neck",
    "left_shoulder": "left_clavicle",
    "right_shoulder": "right_clavicle",
    "left_elbow": "left_shoulder",
    "right_elbow": "right_shoulder",
    "left_wrist": "left_elbow",
    "right_wrist": "right_elbow",
}
BODY_JOINTS = tuple(_PARENT_OF)
BODY_PARENTS = tuple(BODY_JOINTS.index(parent) if parent else -1 for parent in _PARENT_OF.values())
LANDMARKS = (
    "nose",
    *(f"{side}_{point}" for point in ("eye", "ear") for side in ("right", "left")),
    *(f"{side}_{point}" for side in ("left", "right") for point in ("big_toe", "small_toe", "heel")),
)
POINTS = BODY_JOINTS + LANDMARKS

BODY_25 = (
    "nose",
    "between_shoulders",
    *(f"{side}_{joint}" for side in ("right", "left") for joint in ("shoulder", "elbow", "wrist")),
    "between_hips",
    *(f"{side}_{joint}" for side in ("right", "left") for joint in ("hip", "knee", "ankle")),
    *LANDMARKS[1:],
)
"""OpenPose's order. It calls the two midpoints neck and mid-hip."""


def other_side(name: str) -> str:
    side, _, rest = name.partition("_")
    return {"left": f"right_{rest}", "right": f"left_{rest}"}.get(side, name)


MIRRORED_BODY = [BODY_JOINTS.index(other_side(name)) for name in BODY_JOINTS]


def indices(*names: str) -> list[int]:
    """In `POINTS`, and so for joints in `BODY_JOINTS` too."""
    return [POINTS.index(name) for name in names]


def sources_of(name: str) -> list[int]:
    """The two of `POINTS` whose mean a point is; one twice, unless it is a midpoint."""
    if name.startswith("between_"):
        return indices(*(f"{side}_{name.removeprefix('between_')[:-1]}" for side in ("left", "right")))
    return indices(name, name)
