"""SceneEgo's test-set recipe: a studio's motion capture, moved into the head camera's frame."""

import pickle
import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field

from egopose.capture.boards import Board, BoardSpec
from egopose.capture.hand_eye import averaged_pose, tsai_lenz
from egopose.capture.poses import MAX_CORNER_ERROR, Sighting, refine, rms, sight_board
from egopose.capture.results import Result
from egopose.concurrency import prefetched
from egopose.datasets.layouts import OWN_CAMERA, frame_number, leg_bone_length, misplacement, numbered_images
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import Camera
from egopose.geometry.distorted import DistortedCamera
from egopose.geometry.resampling import image_size
from egopose.geometry.rigid import Rigid, mean_rigid, moved, separation
from egopose.io.calibration import find_camera, write_calibration
from egopose.io.files import atomic, require_vacant
from egopose.io.foreign_calibrations import Side, read_yaml
from egopose.io.images import read_rgb
from egopose.io.poses import read_joints
from egopose.io.records import Record, validate, write_json
from egopose.models.framing import fit_camera
from egopose.recordings.kinect import CameraMatrix, Distortion, Transform
from egopose.terminal import progress, say
from egopose.viz.layout import scaled_to, tile
from egopose.viz.skeleton import draw_pose

HEAD_CAMERA = "ego"
MIN_VIEWS = 2
MAX_POSES = 30


class StudioCamera(Record):
    size: tuple[Side, Side]
    camera_matrix: CameraMatrix
    distortion: Distortion = Field(default_factory=list)
    world_from_camera: Transform


class Start(Record):
    """One moment, as a frame number of the head camera and of the studio."""

    ego: int = 0
    ext: int = 0


class Setup(Record):
    head_camera: str
    head_board: BoardSpec
    board: BoardSpec
    cameras: dict[str, StudioCamera] = Field(min_length=MIN_VIEWS, max_length=256)
    start: Start = Start()


@dataclass(frozen=True)
class _Seen:
    """A board at one moment, from the studio cameras that found it."""

    sightings: list[Sighting]
    cameras_from_world: list[Rigid]

    def pose(self) -> Rigid:
        return averaged_pose(self.sightings, self.cameras_from_world)

    def errors(self, world_from_board: Rigid) -> np.ndarray:
        views = zip(self.sightings, self.cameras_from_world, strict=True)
        return np.concatenate([[], *(sighting.errors(camera @ world_from_board) for sighting, camera in views)])


class _Studio:
    def __init__(self, folder: Path, cameras: Mapping[str, StudioCamera]) -> None:
        self.views = [
            (
                numbered_images(folder / name),
                DistortedCamera.from_opencv(
                    spec.size, np.reshape(spec.camera_matrix, (3, 3)).tolist(), spec.distortion
                ),
                np.linalg.inv(np.reshape(spec.world_from_camera, (4, 4))),
            )
            for name, spec in cameras.items()
        ]

    def find(self, board: Board, number: int) -> _Seen:
        found = [(_sight(board, files.get(number), camera), pose) for files, camera, pose in self.views]
        return _Seen([sighting for sighting, _ in found if sighting], [pose for sighting, pose in found if sighting])


def capture_studio(recording: Path, out: Path) -> Result:
    """`out` becomes one sequence of SceneEgo's layout."""
    require_vacant(out)
    setup = validate(Setup, read_yaml(recording / "studio.yaml"), recording / "studio.yaml")
    lens = recording / setup.head_camera
    camera, mocap = find_camera(lens if lens.exists() else setup.head_camera), _read_mocap(recording / "take/mocap.npz")
    head_from_ego, report = calibrate_hand_eye(recording / "hand_eye", setup, camera)

    studio, images = _Studio(recording / "take", setup.cameras), numbered_images(recording / "take" / HEAD_CAMERA)
    head_board, shift = setup.head_board.board(), setup.start.ego - setup.start.ext
    numbers = [number for number in mocap if number + shift in images]
    entries, skipped = [], Counter({"no head camera image": len(mocap) - len(numbers)})
    found = prefetched(lambda number: (number, studio.find(head_board, number)), numbers)
    for number, seen in progress(found, "Following the head", len(numbers)):
        if len(seen.sightings) < MIN_VIEWS or not np.isfinite(mocap[number]).all():
            skipped["too few views of the head board" if len(seen.sightings) < MIN_VIEWS else "no pose"] += 1
            continue
        world_from_head = seen.pose()
        entries.append(
            {
                "ext_id": number,
                "image_name": f"img_{number + shift:06d}{images[number + shift].suffix.lower()}",
                "ego_pose_gt": moved(np.linalg.inv(world_from_head @ head_from_ego), mocap[number]).astype(np.float32),
                "ext_pose_gt": mocap[number].astype(np.float32),
                "calib_board_pose": np.linalg.inv(world_from_head),
                "ego_camera_matrix": world_from_head @ head_from_ego,
            }
        )
    if not entries:
        causes = ", ".join(f"{count:,} with {cause}" for cause, count in (+skipped).items())
        raise EgoposeError(
            f"No frame of {recording / 'take'} can be labelled ({causes}); check `start` and the head board."
        )
    if problem := misplacement(torch.from_numpy(np.array([entry["ego_pose_gt"] for entry in entries]))):
        raise EgoposeError(
            f"{recording / 'take/mocap.npz'}: {problem}; give the joints in the frame of `world_from_camera`, "
            "and check `start`."
        )

    shown = entries[:: -(-len(entries) // 4)]
    pictures = [_overlay(images[entry["ext_id"] + shift], entry["ego_pose_gt"], camera) for entry in shown]
    report |= {"head_from_ego": head_from_ego.tolist(), "frames": len(entries), "skipped": dict(+skipped)}
    result = Result(report, tile([pictures], 384))
    with atomic(out.resolve()) as partial:
        (partial / "imgs").mkdir(parents=True)
        for entry in entries:
            shutil.copyfile(images[entry["ext_id"] + shift], partial / "imgs" / entry["image_name"])
        for name in ("local_pose_gt.pkl", "annotation.pkl"):
            (partial / name).write_bytes(pickle.dumps(entries, protocol=4))
        write_json(partial / "syn.json", setup.start.model_dump())
        write_calibration(partial / OWN_CAMERA, camera, {})
        result.write(partial)
    return result


def calibrate_hand_eye(folder: Path, setup: Setup, camera: Camera) -> tuple[Rigid, dict[str, Any]]:
    """Tsai and Lenz's estimate, then refined on every corner that any camera saw."""
    studio, board, head_board = _Studio(folder, setup.cameras), setup.board.board(), setup.head_board.board()
    moments = []
    files = list(numbered_images(folder / HEAD_CAMERA).items())
    for number, file in progress(files[:: 1 + len(files) // MAX_POSES], "Finding the boards"):
        if (own := _sight(board, file, camera)) and len(
            (head := studio.find(head_board, number)).sightings
        ) >= MIN_VIEWS:
            moments.append((own, head, studio.find(board, number)))
    heads, boards = (
        np.array([head.pose() for _, head, _ in moments]),
        np.array([own.board_pose() for own, _, _ in moments]),
    )
    first = tsai_lenz(heads, boards)

    def errors(poses: np.ndarray) -> np.ndarray:
        head_from_ego, world_from_board, *worlds_from_head = poses
        parts = []
        for (own, head, fixed), pose in zip(moments, worlds_from_head, strict=True):
            ego_from_board = np.linalg.inv(pose @ head_from_ego) @ world_from_board
            parts += [own.errors(ego_from_board), head.errors(pose), fixed.errors(world_from_board)]
        return np.concatenate(parts)

    poses = refine(np.array([first, mean_rigid(heads @ first @ boards), *heads]), errors)
    if not (error := rms(errors(poses))) < MAX_CORNER_ERROR:
        raise EgoposeError(
            f"No mount fits {folder} ({error:.1f} px RMS); check the squares' sizes and the calibrations, "
            "and that the second board stood still."
        )
    millimetres, degrees = separation(first, poses[0])
    refinement = {"mm": round(float(millimetres), 2), "degrees": round(float(degrees), 3)}
    return poses[0], {"hand_eye_poses": len(moments), "rms_error_px": round(error, 3), "refined_by": refinement}


def _sight(board: Board, file: Path | None, camera: Camera) -> Sighting | None:
    try:
        return sight_board(board, read_rgb(file), camera, file) if file else None
    except UnreadableFile as error:
        say(f"Skipping a frame: {error}")
        return None


def _read_mocap(file: Path) -> dict[int, np.ndarray]:
    stored = read_joints(file)
    if (known := [pose for pose in stored.joints if np.isfinite(pose).all()]) and not 0.15 < leg_bone_length(known) < 1:
        raise EgoposeError(f"{file}: its thighs are {leg_bone_length(known):.4g} long; give joints in metres.")
    numbers = range(len(stored.joints)) if stored.frames is None else map(frame_number, stored.frames)
    return {number: pose for number, pose in zip(numbers, stored.joints, strict=True) if number is not None}


def _overlay(file: Path, joints: np.ndarray, camera: Camera) -> np.ndarray:
    image = read_rgb(file)
    return draw_pose(scaled_to(image, 384), torch.from_numpy(joints), fit_camera(camera, image_size(image), file))
