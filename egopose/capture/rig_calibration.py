"""Every device of a rig in the master Kinect's frame, and that in the scene's."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import trimesh
from jaxtyping import Float

from egopose.capture.fitting_terms import RAY_ERROR
from egopose.capture.hand_eye import averaged_pose
from egopose.capture.people import depth_in_colour
from egopose.capture.poses import Sighting, refine, sight_board
from egopose.capture.registration import Surface, calibrate_by_board, fit_pairs, icp
from egopose.capture.rig import Device, Rig
from egopose.concurrency import prefetched
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.resampling import image_size
from egopose.geometry.rigid import Rigid, mean_rigid, moved, separation
from egopose.io.images import read_mask, read_rgb
from egopose.io.tables import Row, read_table
from egopose.recordings.kinect import DEPTH_STEPS_PER_METRE, Kinect
from egopose.recordings.layout import HEADSET
from egopose.terminal import progress, say

BOARD_FRAMES = 40
ROOM_FRAMES = 5
SCALE_FRAMES = 20
_JOINT_UNDER_CLOTHES = 0.08  # metres
_NEAREST_ROOM = 0.8  # metres; depth in millimetres reads eight times too near
# How far the estimate before ICP may be off, in metres.
_AFTER_BOARD, _AFTER_PAIRS = 0.03, 0.15


class _Pair(Row):
    x: float
    y: float
    z: float
    scene_x: float
    scene_y: float
    scene_z: float


@dataclass(frozen=True)
class RigCalibration:
    master_from: dict[str, Rigid]
    """For the HoloLens, from its own world."""
    report: dict[str, Any]
    headset_sightings: list[tuple[Sighting, Rigid]]
    """Corners in the master's frame, each with its frame's camera_from_world."""

    def master_from_camera(self, name: str, device: Device, number: int) -> Rigid:
        own = np.eye(4) if device.kinect else device.headset_view(number).world_from_camera
        return self.master_from[name] @ own


def calibrate_rig(rig: Rig) -> RigCalibration:
    """By the board, and then the Kinects by ICP."""
    board, headset = rig.setup.board.board(), rig.devices[HEADSET]
    # First, so that wrong depth is refused before the slow search for the board.
    clouds = {name: _room_points(rig, *pair) for name, pair in rig.kinects.items()}
    numbers = [number for number in rig.devices["master"].times if number < rig.setup.start_frame]
    numbers = numbers[:: -(-len(numbers) // BOARD_FRAMES)]

    def sight(number: int) -> dict[str, Sighting]:
        found = {}
        for name, device in rig.devices.items():
            file = device.colour.get(number)
            if file and (sighting := sight_board(board, read_rgb(file), device.camera(number), file)):
                found[name] = sighting
        return found

    moments = dict(zip(numbers, progress(prefetched(sight, numbers), "Finding the board", len(numbers)), strict=True))
    kinects = list(rig.kinects)
    poses, error = calibrate_by_board([{k: m[k] for k in kinects if k in m} for m in moments.values()], kinects)
    report: dict[str, Any] = {"board_error_px": round(error, 3), "moved_by_icp_mm": {}}
    for name in kinects[1:]:
        others = Surface.joined((poses[other], clouds[other]) for other in kinects if other != name)
        better = icp(
            clouds[name], others, poses[name], _AFTER_BOARD, f"The depth frames of {name} and the other Kinects"
        )
        if better is None:
            say(f"{name} shares too little shape with the other Kinects for ICP, so the board alone places it.")
        else:
            report["moved_by_icp_mm"][name] = round(float(separation(better, poses[name])[0]), 1)
            poses[name] = better

    sightings, guesses = [], []
    for number, moment in moments.items():
        if HEADSET in moment and (seen := [name for name in kinects if name in moment]):
            master_from_board = averaged_pose([moment[k] for k in seen], [np.linalg.inv(poses[k]) for k in seen])
            own, camera_from_world = moment[HEADSET], np.linalg.inv(headset.headset_view(number).world_from_camera)
            sightings.append((replace(own, points=moved(master_from_board, own.points)), camera_from_world))
            guesses.append(master_from_board @ np.linalg.inv(own.board_pose()) @ camera_from_world)
    if not guesses:
        raise EgoposeError(
            f"{HEADSET} never sees the board together with a Kinect; show it to both at once, and for longer."
        )
    return RigCalibration(
        poses | {HEADSET: _place_headset(mean_rigid(np.array(guesses)), sightings)}, report, sightings
    )


def depth_over_board(rig: Rig, calibration: RigCalibration, joints: Float[np.ndarray, "frames joints 3"]) -> float:
    """The triangulated joints' distances by the depth frames, over those by the board, which sets the rig's scale."""
    ratios = [np.empty(0)]
    for name, (device, kinect) in rig.kinects.items():
        frames = [pair for pair in zip(rig.frames, joints, strict=True) if pair[0] in device.depth]
        for number, located in frames[:: 1 + len(frames) // SCALE_FRAMES]:
            with suppress(UnreadableFile):
                depth = depth_in_colour(kinect, kinect.points(device.depth[number]))
                points = moved(np.linalg.inv(calibration.master_from[name]), located[np.isfinite(located[:, 0])])
                pixels, inside = kinect.colour_pixels(points, image_size(depth))
                surfaces = depth[pixels[inside, 1], pixels[inside, 0]]
                ratios.append((surfaces + _JOINT_UNDER_CLOTHES) / np.linalg.norm(points[inside], axis=1))
    return float(np.nanmedian(np.concatenate(ratios)))


def refine_on_bodies(rig: Rig, calibration: RigCalibration, keypoints: dict[int, Sighting]) -> RigCalibration:
    """The HoloLens again, now also on the interactee's triangulated joints as its frames show them."""
    headset, before = rig.devices[HEADSET], calibration.master_from[HEADSET]
    # A detector's errors repeat from frame to frame, so many frames are worth little more than a few.
    weight = 0.3 / RAY_ERROR * min(1, 10 / max(len(keypoints), 1)) ** 0.5
    sightings = [
        (replace(sighting, focal=weight), np.linalg.inv(headset.headset_view(number).world_from_camera))
        for number, sighting in list(keypoints.items())[:: 1 + len(keypoints) // 200]
    ]
    after = _place_headset(before, calibration.headset_sightings + sightings)
    report = calibration.report | {"moved_by_keypoints_mm": round(float(separation(before, after)[0]), 1)}
    return replace(calibration, master_from=calibration.master_from | {HEADSET: after}, report=report)


def register_scene(rig: Rig, calibration: RigCalibration, scene: trimesh.Trimesh) -> Rigid:
    """scene_from_master: from the picked pairs, and then by ICP."""
    file = rig.folder / "scene_points.csv"
    pairs = np.reshape([list(row.model_dump().values()) for row in read_table(file, _Pair)], (-1, 6))
    start = fit_pairs(pairs[:, :3], pairs[:, 3:], file)
    cloud = Surface.joined(
        (calibration.master_from[name], _room_points(rig, *pair)) for name, pair in rig.kinects.items()
    )
    better = icp(cloud, Surface.of_mesh(scene), start, _AFTER_PAIRS, "The depth frames and the scene mesh")
    if better is None:
        say("The Kinects see too little of the scene's shape for ICP, so the picked points alone place it.")
    return start if better is None else better


def _place_headset(start: Rigid, sightings: list[tuple[Sighting, Rigid]]) -> Rigid:
    def errors(poses: np.ndarray) -> np.ndarray:
        world_from_master = np.linalg.inv(poses[0])
        return np.concatenate([sighting.errors(camera @ world_from_master) for sighting, camera in sightings])

    return refine(start[None], errors)[0]


def _room_points(rig: Rig, device: Device, kinect: Kinect) -> Surface:
    """Of a few frames, without the people."""
    numbers = [number for number in rig.frames if number in device.depth and number in device.masks]
    if not numbers:
        raise EgoposeError(
            f"{next(iter(device.colour.values())).parents[1]} has no frame with both depth/ and masks/ after the start."
        )
    clouds = []
    for number in numbers[:: -(-len(numbers) // ROOM_FRAMES)]:
        points, mask = kinect.points(device.depth[number]), read_mask(device.masks[number])
        pixels, inside = kinect.colour_pixels(points, image_size(mask))
        clouds.append(points[inside][~mask[pixels[inside, 1], pixels[inside, 0]]])
    room = np.concatenate(clouds)
    if (reach := np.median(np.linalg.norm(room, axis=1))) < _NEAREST_ROOM:
        raise EgoposeError(
            f"{device.depth[numbers[0]].parent} puts the room {reach:.2f} m away; "
            f"give depth at {DEPTH_STEPS_PER_METRE:,} to the metre, and not in millimetres."
        )
    return Surface.seen_from_origin(room)
