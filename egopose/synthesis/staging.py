"""One sequence, ready to render: a dressed person moving in a room with a camera on their head."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from egopose.errors import EgoposeError
from egopose.synthesis import activities
from egopose.synthesis.body import Body, Posed, template
from egopose.synthesis.layout import Mount
from egopose.synthesis.outfit import Outfit
from egopose.synthesis.posture import tilt
from egopose.synthesis.props import Prop, choose_prop
from egopose.synthesis.retargeting import Clip
from egopose.synthesis.rig import BONES, pair
from egopose.synthesis.rooms import build_room
from egopose.synthesis.solids import Mesh
from egopose.synthesis.supports import DoesNotFit, support

# How far a sequence's camera strays from the mount: metres sideways, forward and down,
OFFSET_SPREAD = np.array([0.012, 0.03, 0.0225])
# and degrees of pitch, roll and yaw.
TILT_SPREAD = np.array([11.0, 4.0, 6.0])
_LOOKING_DOWN = np.diag([-1.0, 1.0, -1.0])

CAPTURED_SHARE = 0.4
LENS_CLEARANCE = 0.035
ATTEMPTS = 50


@dataclass(frozen=True)
class Staging:
    motion_name: str
    outfit: Outfit
    posed: Posed
    prop: Prop | None
    room: Mesh
    world_from_camera: Float[np.ndarray, "frames 4 4"]

    def joints(self) -> Float[np.ndarray, "frames 15 3"]:
        """In each frame's camera."""
        return (self.posed.joints() - self.world_from_camera[:, None, :3, 3]) @ self.world_from_camera[:, :3, :3]


def stage(
    rng: np.random.Generator, person: int, times: Float[np.ndarray, "frames"], clips: Sequence[Clip], mount: Mount
) -> Staging:
    outfit = Outfit(rng, Body.person(person))
    activity = None if clips and rng.random() < CAPTURED_SHARE else activities.choose_activity(rng)
    for attempt in range(ATTEMPTS):
        if activity is None and attempt < ATTEMPTS // 2:
            weights = np.sqrt([clip.seconds for clip in clips])
            motion = clips[rng.choice(len(clips), p=weights / weights.sum())].excerpt(rng, times)
        else:
            # An activity gets several tries, so that the hard ones are not under-represented.
            activity = activity if activity and attempt % 10 < 9 else activities.choose_activity(rng)
            motion = activities.perform(activity, rng, times)
        try:
            posed, supports = support(rng, outfit.body, motion, outfit.body.pose(motion))
            world_from_camera = _mount_camera(rng, posed, mount)
        except DoesNotFit:
            continue
        swept = np.concatenate([posed.vertices[:, ::12].reshape(-1, 3), world_from_camera[:, :3, 3]])
        room = Mesh(build_room(rng, swept, supports))
        return Staging(motion.name, outfit, posed, choose_prop(rng), room, world_from_camera)
    raise EgoposeError("No motion kept the camera clear of the body for a whole sequence; use shorter sequences.")


def _mount_camera(rng: np.random.Generator, posed: Posed, mount: Mount) -> Float[np.ndarray, "frames 4 4"]:
    head = posed.rotations[:, BONES["head"]]
    world_from_camera = np.tile(np.eye(4), (len(head), 1, 1))
    world_from_camera[:, :3, :3] = (
        head @ tilt(rng.uniform(-TILT_SPREAD, TILT_SPREAD) - (mount.pitch, 0, 0)) @ _LOOKING_DOWN
    )
    # The head's axes point left, back and up.
    offset = rng.uniform(-OFFSET_SPREAD, OFFSET_SPREAD) - (mount.right, mount.forward, mount.down)
    world_from_camera[:, :3, 3] = posed.bones[:, pair("eye")].mean(1) + head @ offset
    others = posed.vertices[:, template().share("head") < 0.5] - world_from_camera[:, None, :3, 3].astype(np.float32)
    if np.square(others).sum(-1).min() < LENS_CLEARANCE**2 or world_from_camera[:, 2, 3].min() < 0.1:
        raise DoesNotFit
    return world_from_camera
