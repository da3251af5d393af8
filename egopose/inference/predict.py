"""`predict` as a function: footage in, a folder of results out."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import Camera
from egopose.geometry.skeleton import JOINT_COUNT
from egopose.inference import sequence_outputs
from egopose.inference.estimator import Estimator
from egopose.inference.frame_outputs import require_maps, write_frame_outputs
from egopose.inference.output_folder import Entry, OutputFolder, RunRecord
from egopose.inference.smoothing import CausalFilter, smooth
from egopose.inference.streaming import Result, find_depth, predict_shots
from egopose.io.files import files_below
from egopose.io.footage import Footage, Shot, file_stamp
from egopose.io.poses import Poses, write_poses
from egopose.models.framing import fit_camera
from egopose.terminal import progress, say

_NEED_JOINTS = ("npz", "csv", "jsonl", "bvh", "view", "overlay")


@dataclass(frozen=True)
class Job:
    footage: Footage
    out: Path
    camera: Camera
    outputs: tuple[str, ...] = ()
    """Besides poses.npz; the keys of `output_folder.OUTPUTS`."""
    depths: Path | None = None
    body_height: float | None = None
    smoothing: Literal["none", "causal", "offline"] = "none"
    overwrite: bool = False


@dataclass
class Outcome:
    entries: list[Entry] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)


def predict(job: Job, estimator: Estimator) -> Outcome:
    """Stopped by Ctrl-C, it writes the poses so far; run again, it goes on from there."""
    kinds = _checked_outputs(job, estimator)
    inputs = [Path(job.footage.name), *([job.depths] if job.depths else [])]
    record = RunRecord(
        settings=_settings(job, estimator), outputs=kinds, asked_for=kinds, input_files=_input_stamp(job)
    )
    folder, outcome = OutputFolder(job.out, record, job.overwrite, inputs, job.footage), Outcome()
    with folder.held():
        try:
            _predict_frames(job, estimator, kinds, folder, outcome)
        except KeyboardInterrupt:
            if job.footage.repeatable:  # for a live camera, this is the normal end
                if outcome.entries and "npz" in kinds:
                    write_poses(folder.file("npz"), _poses(job, outcome.entries), complete=False)
                    say(f"Stopped. {folder.file('npz')} has {len(outcome.entries):,} frames; run again to go on.")
                raise
        if not outcome.entries:
            raise EgoposeError(outcome.skipped[0] if outcome.skipped else f"{job.footage.name} has no frames.")
        folder.claim()
        if "npz" in kinds:
            poses = _poses(job, outcome.entries)
            write_poses(folder.file("npz"), poses)
            sequence_outputs.write_tables(poses, kinds, folder, estimator.rotation)
            sequence_outputs.write_replays(
                poses, kinds, folder, job.footage, job.camera, lambda shots: _results(job, estimator, shots)
            )
        folder.finish({entry.frame for entry in outcome.entries}, outcome.skipped)
    outcome.written = [folder.file(kind) for kind in kinds if folder.file(kind).exists()]
    return outcome


def _results(job: Job, estimator: Estimator, shots: Iterator[Shot]) -> Iterator[tuple[Shot, Result | UnreadableFile]]:
    return predict_shots(estimator, shots, job.camera, job.body_height, job.depths, not job.footage.repeatable)


def _predict_frames(job: Job, estimator: Estimator, kinds: list[str], folder: OutputFolder, outcome: Outcome) -> None:
    finished, order, own_scenes = folder.finished(), {}, 0
    if finished and not job.footage.repeatable:
        outcome.entries += finished.values()
        say(f"Saving the {len(finished):,} frames of a run that was cut short; to record anew, choose another --out.")
        return
    if finished:
        say(f"Going on after {len(finished):,} finished frames.")

    def remaining() -> Iterator[Shot]:
        shots = (_stamped_with_depth(shot, job.depths) for shot in job.footage)
        for place, shot in enumerate(progress(shots, "Predicting", job.footage.length)):
            order[shot.name], entry = place, finished.get(shot.name)
            if entry and (entry.stamp, entry.time) == (shot.stamp, shot.time):
                outcome.entries.append(entry)
            else:
                yield shot

    try:
        for shot, result in _results(job, estimator, remaining()):
            if isinstance(result, UnreadableFile):
                outcome.skipped.append(str(result))
                if job.footage.length != 1:
                    say(f"Skipping a frame: {result}")
                continue
            require_maps(result, kinds)
            journal = folder.claim()
            write_frame_outputs(result, kinds, folder, job.camera)
            entry = _entry(shot, result, with_surface=job.smoothing != "none")
            journal.write(entry.line())
            outcome.entries.append(entry)
            own_scenes += job.depths is not None and (result.frame.scene is None or result.prediction.depth_too_sparse)
    finally:
        outcome.entries.sort(key=lambda entry: order[entry.frame])
    if damage := job.footage.damage():
        outcome.skipped.append(f"{damage}.")
        say(f"{damage}.")
    if own_scenes:
        say(f"{own_scenes:,} frames have no map in {job.depths} or too sparse a one, and used the model's own scene.")


def _stamped_with_depth(shot: Shot, depths: Path | None) -> Shot:
    """So that a finished frame is done again if its map has since come, gone or changed."""
    depth = depths and find_depth(depths, shot.name)
    return replace(shot, stamp=f"{shot.stamp} {file_stamp(depth)}") if depth else shot


def _entry(shot: Shot, result: Result, with_surface: bool) -> Entry:
    found, nothing = result.prediction, np.zeros(JOINT_COUNT, np.float32)
    joints = np.zeros((JOINT_COUNT, 3), np.float32) if found.joints is None else found.joints.numpy()
    confidence = nothing if found.confidence is None else found.confidence.numpy()
    packed = (
        a.astype(np.float32).tobytes() for a in (joints, confidence, result.surface() if with_surface else nothing)
    )
    return Entry(shot.name, shot.stamp, shot.time, result.frame.camera.size, found.shows_wearer, *packed)


def _poses(job: Job, entries: list[Entry]) -> Poses:
    names, times, present, sizes = (
        np.array([getattr(entry, name) for entry in entries]) for name in ("frame", "time", "shows_wearer", "size")
    )
    joints, confidence, surface = (
        np.array([entry.array(name) for entry in entries]) for name in ("joints", "confidence", "surface")
    )
    motion = times[present], joints[present], confidence[present], surface[present]
    if job.smoothing == "offline" and present.any():
        joints[present] = smooth(*motion)
    elif job.smoothing == "causal" and present.any():
        joints[present] = list(map(CausalFilter(), *motion, strict=True))
    pixels = np.empty_like(joints[..., :2])
    for size in np.unique(sizes, axis=0):
        rows = (sizes == size).all(1)
        pixels[rows] = fit_camera(job.camera, tuple(size.tolist())).project(torch.from_numpy(joints[rows])).numpy()
    poses = Poses(names, joints, pixels, confidence, present)
    return replace(poses, times=times) if job.footage.timed else poses


def _checked_outputs(job: Job, estimator: Estimator) -> list[str]:
    needs_time = [name for name in ("bvh", "overlay") if name in job.outputs] + ["smoothing"] * (
        job.smoothing != "none"
    )
    if needs_time and not job.footage.timed:
        raise EgoposeError(f"For {needs_time[0]}, frames need times; give the images' frame rate with --fps.")
    if not job.footage.repeatable and (replays := {"overlay", "view"} & set(job.outputs)):
        raise EgoposeError(f"For {min(replays)}, frames are read twice; record a video, and predict on that.")
    if job.depths and not job.depths.is_dir():
        raise EgoposeError(f"{job.depths} is not a folder; check --depth.")
    if job.depths and job.footage.repeatable and not any(find_depth(job.depths, shot.name) for shot in job.footage):
        raise EgoposeError(f"{job.depths} has no depth map for any frame; name them as in img_000001.jpg.exr.")
    if "pose" in estimator.architecture.parts:
        return list(dict.fromkeys(["npz", *job.outputs]))
    kinds = [kind for kind in job.outputs if kind not in _NEED_JOINTS]
    say(f"{estimator.model.path} has no pose part, so there are maps but no joints.")
    return kinds


def _input_stamp(job: Job) -> str:
    maps = files_below(job.depths, (".exr", ".png")) if job.depths else []
    return hashlib.sha256(
        ascii([(file.name, file_stamp(file)) for file in (*job.footage.files, *maps)]).encode()
    ).hexdigest()


def _settings(job: Job, estimator: Estimator) -> dict[str, object]:
    return {
        "input": job.footage.name,
        "video": job.footage.stamp,
        "fps": job.footage.fps,
        "model": estimator.model.card.checksums,
        "engine": estimator.engine.name,
        "camera": hashlib.sha256(job.camera.fingerprint()).hexdigest()[:16],
        "rotation": estimator.rotation,
        "depth": job.depths and str(job.depths.resolve()),
        "body_height": job.body_height,
        "smoothing": job.smoothing,
    }
