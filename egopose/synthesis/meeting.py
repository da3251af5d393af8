"""Two people in a room: one wears a forward-facing camera and looks at the other, and Kinects stand around them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from egopose.bodies.model import BodyParameters
from egopose.bodies.registry import anny_model
from egopose.bodies.skeleton import indices
from egopose.errors import EgoposeError
from egopose.geometry.camera import PinholeCamera
from egopose.geometry.distorted import DistortedCamera
from egopose.geometry.rigid import looking_along, rigid
from egopose.recordings.kinect import Kinect
from egopose.synthesis import activities
from egopose.synthesis.body import Body
from egopose.synthesis.dressing import anny_parameters
from egopose.synthesis.gestures import wander
from egopose.synthesis.posture import LEFTWARD, UP, about, unit
from egopose.synthesis.rooms import build_room
from egopose.synthesis.solids import Mesh
from egopose.synthesis.sources import ClipFile
from egopose.synthesis.staging import performances

DISTANCES = (1.0, 3.3)
CLOSEST = 0.8
_PLACES = 10


@dataclass(frozen=True)
class Meeting:
    """In the room's frame."""

    interactee: BodyParameters
    camera_wearer: BodyParameters
    room: Mesh
    world_from_headset: Float[np.ndarray, "frames 4 4"]
    world_from_kinects: Float[np.ndarray, "kinects 4 4"]
    gaze_targets: Float[np.ndarray, "frames 3"]


def headset_camera(height: int, zoom: float = 1.0) -> PinholeCamera:
    """Like a HoloLens 2's, whose focal length changes as it focuses."""
    camera = PinholeCamera.create((1920, 1080), (1480 * zoom, 1480 * zoom), (941.0, 512.0))
    return camera.resized((round(height * 16 / 9), height))


def kinect(height: int) -> Kinect:
    """Like an Azure Kinect, whose depth camera sits beside the colour one and looks 6° further down."""
    colour = DistortedCamera.from_opencv(
        (1920, 1080), [[915, 0, 957], [0, 915, 551]], [0.45, -2.6, 8e-4, -3e-4, 1.55, 0.33, -2.42, 1.47]
    )
    depth = DistortedCamera.from_opencv((640, 576), [[504, 0, 324], [0, 504, 335]], [-0.28, 0.07, 1e-4, -1e-4])
    return Kinect(
        colour.resized((round(height * 16 / 9), height)),
        depth.resized((round(height * 8 / 9), round(height * 0.8))),
        rigid(about(LEFTWARD, np.radians(-6)), np.array([-0.032, -0.002, 0.004])),
    )


def meet(
    rng: np.random.Generator, people: tuple[int, int], times: np.ndarray, clips: Sequence[ClipFile], kinects: int
) -> Meeting:
    """`people` are the interactee and the wearer."""
    model = anny_model()
    standing = anny_parameters(Body.person(people[1]).pose(activities.perform("stand", rng, times)), people[1])
    for _, posed, supports in performances(rng, Body.person(people[0]), times, clips):
        interactee = anny_parameters(posed, people[0])
        joints = model.pose(interactee, np.s_[:0]).joints.numpy()
        chest, middle = joints[:, indices("chest")[0]], joints[:, 0].mean(0) * (1, 1, 0)
        leftward = posed.rotations[:, 0, :, 0].mean(0)
        for _ in range(_PLACES):
            aside = rng.uniform(-np.pi, np.pi) if rng.random() < 0.12 else rng.normal(0, 0.7)
            turn = about(UP, np.arctan2(leftward[1], leftward[0]) + aside + np.pi)
            spot = middle + turn[:, 1] * rng.uniform(*DISTANCES)
            wearer = model.moved(standing, rigid(turn, spot))
            eyes = model.points(wearer, ("left_eye", "right_eye")).mean(1).numpy() + turn @ (0, -0.05, 0.04)
            taken = np.concatenate(
                [model.pose(wearer, np.s_[::40]).vertices.flatten(0, 1).numpy(), _between(eyes, chest)]
            )
            if np.linalg.norm((joints[:, 0] - spot)[:, :2], axis=1).min() < CLOSEST or any(
                s.touches(taken) for s in supports
            ):
                continue
            watched = chest + wander(rng, times, lambda: rng.normal((0, 0, -0.05), (0.2, 0.2, 0.22)))
            down = wander(rng, times, lambda: rng.normal(-UP, 0.05))
            places = _kinect_places(rng, (middle + spot) / 2, np.linalg.norm(spot - middle) / 2, kinects)
            sights = [_between(places[:, :3, 3], target + UP) for target in (middle, spot)]
            swept = np.concatenate([posed.vertices[:, ::12].reshape(-1, 3), taken, *sights])
            glances = np.where(rng.random(len(times)) < 0.6, indices("head")[0], rng.integers(22, size=len(times)))
            return Meeting(
                interactee,
                wearer,
                Mesh.of(build_room(rng, swept, supports)),
                rigid(looking_along(watched - eyes, down), eyes),
                places,
                joints[np.arange(len(times)), glances] + rng.normal(0, 0.06, chest.shape),
            )
    raise EgoposeError("No motion kept the two people apart for a whole sequence; use shorter sequences.")


def _between(starts: np.ndarray, ends: np.ndarray) -> Float[np.ndarray, "points 3"]:
    return np.linspace(starts, np.broadcast_to(ends, starts.shape), 20).reshape(-1, 3)


def _kinect_places(rng: np.random.Generator, centre: np.ndarray, reach: float, count: int) -> np.ndarray:
    bearings = 2 * np.pi * (rng.random() + np.arange(count) / max(count, 1)) + rng.normal(0, 0.15, count)
    outward = np.stack([np.cos(bearings), np.sin(bearings), 0 * bearings], 1)
    places = centre + outward * (reach + rng.uniform(1.7, 2.1, (count, 1))) + UP * rng.uniform(1.3, 1.9, (count, 1))
    return rigid(looking_along(unit(centre + 0.9 * UP - places), -UP), places)
