"""One sequence, ready to render: a dressed person moving in a room with a camera on their head."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from egopose.bodies.rig import BONES, pair
from egopose.errors import EgoposeError
from egopose.geometry.rigid import Rigid, rigid
from egopose.synthesis import activities
from egopose.synthesis.activities import ACTIVITIES, Repertoire
from egopose.synthesis.body import Body, Posed, template
from egopose.synthesis.furniture import Piece
from egopose.synthesis.layout import Mount
from egopose.synthesis.outfit import Outfit
from egopose.synthesis.posture import Motion, tilt
from egopose.synthesis.props import Prop, choose_prop
from egopose.synthesis.renderer import Person, Renderer, Rendering
from egopose.synthesis.rooms import build_room
from egopose.synthesis.scans import Scan
from egopose.synthesis.solids import Mesh
from egopose.synthesis.sources import ClipFile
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
    added: Mesh | None = None
    """What the person rests on, where the room is a scan."""

    def joints(self) -> Float[np.ndarray, "frames 15 3"]:
        """In each frame's camera."""
        return (self.posed.joints() - self.world_from_camera[:, None, :3, 3]) @ self.world_from_camera[:, :3, :3]

    def render(self, renderer: Renderer, frame: int, wearer: bool = True) -> Rendering:
        if not wearer:
            return renderer.render(self.world_from_camera[frame])
        held = self.prop.held(self.posed, frame) if self.prop else None
        return renderer.render(self.world_from_camera[frame], [Person(self.outfit, self.posed.vertices[frame])], held)


def stage(
    rng: np.random.Generator,
    person: int,
    times: Float[np.ndarray, "frames"],
    clips: Sequence[ClipFile],
    mount: Mount,
    scan: Scan | None = None,
    repertoire: Repertoire = ACTIVITIES,
) -> Staging:
    outfit = Outfit(rng, Body.person(person))
    for motion, posed, supports in performances(rng, outfit.body, times, clips, repertoire):
        try:
            world_from_camera = _mount_camera(rng, posed, mount)
            swept = np.concatenate([posed.vertices[:, ::12].reshape(-1, 3), world_from_camera[:, :3, 3]])
            if scan is None:
                room = Mesh.of(build_room(rng, swept, supports))
                return Staging(motion.name, outfit, posed, choose_prop(rng), room, world_from_camera)
            place = scan.free_place(rng, swept)
        except DoesNotFit:
            continue
        added = Mesh.of([solid.moved(place[:3, :3], place[:3, 3]) for solid in supports]) if supports else None
        room = scan.room(rng)
        return Staging(
            motion.name, outfit, posed.moved(place), choose_prop(rng), room, place @ world_from_camera, added
        )
    if scan:
        raise EgoposeError(f"{scan.path} has no free floor to move on; check its units and its up axis.")
    raise EgoposeError("No motion kept the camera clear of the body for a whole sequence; use shorter sequences.")


def performances(
    rng: np.random.Generator,
    body: Body,
    times: Float[np.ndarray, "frames"],
    clips: Sequence[ClipFile],
    repertoire: Repertoire = ACTIVITIES,
) -> Iterator[tuple[Motion, Posed, Piece]]:
    """Motions with the furniture that they rest on, for the caller to take the first that suits it."""
    activity = None if clips and rng.random() < CAPTURED_SHARE else activities.choose_activity(rng, repertoire)
    for attempt in range(ATTEMPTS):
        if activity is None and attempt < ATTEMPTS // 2:
            weights = np.sqrt([clip.seconds for clip in clips])
            motion = clips[rng.choice(len(clips), p=weights / weights.sum())].excerpt(rng, times)
        else:
            # An activity gets several tries, so that the hard ones are not under-represented.
            activity = activity if activity and attempt % 10 < 9 else activities.choose_activity(rng, repertoire)
            motion = activities.perform(activity, rng, times, repertoire)
        with suppress(DoesNotFit):
            yield motion, *support(rng, body, motion, body.pose(motion))


def camera_on_head(rng: np.random.Generator, head: np.ndarray, eyes: np.ndarray, mount: Mount) -> Rigid:
    """`head` turns axes that point left, back and up; `eyes` is the point between them."""
    turn = head @ tilt(rng.uniform(-TILT_SPREAD, TILT_SPREAD) - (mount.pitch, 0, 0)) @ _LOOKING_DOWN
    offset = rng.uniform(-OFFSET_SPREAD, OFFSET_SPREAD) - (mount.right, mount.forward, mount.down)
    return rigid(turn, eyes + head @ offset)


def _mount_camera(rng: np.random.Generator, posed: Posed, mount: Mount) -> Float[np.ndarray, "frames 4 4"]:
    eyes = posed.bones[:, pair("eye")].mean(1)
    world_from_camera = camera_on_head(rng, posed.rotations[:, BONES["head"]], eyes, mount)
    others = posed.vertices[:, template().share("head") < 0.5] - world_from_camera[:, None, :3, 3].astype(np.float32)
    if np.square(others).sum(-1).min() < LENS_CLEARANCE**2 or world_from_camera[:, 2, 3].min() < 0.1:
        raise DoesNotFit
    return world_from_camera
