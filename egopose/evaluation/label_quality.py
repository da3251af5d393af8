"""How good fitted bodies are, by EgoBody's four measures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from egopose.bodies.skeleton import BODY_JOINTS, indices
from egopose.capture.annotations import MARKED, Joints
from egopose.capture.people import body_points
from egopose.capture.poses import triangulate
from egopose.datasets.readers.egobody import EgoBodyReader
from egopose.errors import EgoposeError
from egopose.evaluation.statistics import FULL_WIDTH
from egopose.geometry.rigid import moved
from egopose.io.amass import find_amass, read_amass
from egopose.io.images import read_mask
from egopose.recordings.layout import HEADSET, KINECTS, ROLES
from egopose.recordings.recording import Recording
from egopose.synthesis.posture import frame_from
from egopose.terminal import progress, say

CLIP_FRAMES = 100
SCAN_FRAMES = 10
"""Of each recording."""
FRAME_RATE = 30

Motion = Float[np.ndarray, "frames 22 3"]


def annotation_errors(reader: EgoBodyReader, annotations: Joints, split: str | None = None) -> dict[str, float]:
    """Against marked 2D joints: pixels at a width of 1,920, and centimetres from their triangulation."""
    by_body: dict[tuple[str, int, int], dict[str, np.ndarray]] = defaultdict(dict)
    for (name, view, frame, body), pixels in annotations.items():
        if view not in (*KINECTS, HEADSET):
            raise EgoposeError(f"The annotations name a view {view!r}; use {', '.join(KINECTS)} or {HEADSET}.")
        by_body[name, frame, body][view] = pixels
    in_2d, in_3d, unused = [], [], 0
    for (name, frame, body), marks in sorted(by_body.items()):
        recording = reader.recording(name)
        if split not in (None, recording.layout.split):
            continue
        role = ROLES[recording.layout.interactee.index != body]
        views = {view: seen for view in marks if (seen := recording.views(view).get(frame))}
        if not views or not (fit := recording.fit(role, frame)):
            unused += len(marks)
            continue
        unused += len(marks) - len(views)
        joints = recording.model(role).points(fit, MARKED)[0].numpy()
        poses, rays = np.linalg.inv([view.camera_from_master for view in views.values()]), []
        for (key, shot), pose in zip(views.items(), poses, strict=True):
            in_2d += [*np.linalg.norm(shot.project(joints)[0] - marks[key], axis=1) * FULL_WIDTH / shot.camera.size[0]]
            rays.append(shot.camera.rays(torch.from_numpy(np.nan_to_num(marks[key]))).numpy() @ pose[:3, :3].T)
        known = np.stack([np.isfinite(marks[key][:, 0]) for key in views], 1)
        in_3d += [*100 * np.linalg.norm(triangulate(poses[:, :3, 3], np.stack(rays, 1), 1.0 * known) - joints, axis=1)]
    if unused:
        say(f"Leaving out {unused:,} of the marked people, whose frames have no image or no fit.")
    return _mean("reprojection_error_px", in_2d) | _mean("triangulated_error_cm", in_3d)


def scan_to_body(scan: Float[np.ndarray, "points 3"], vertices: Float[np.ndarray, "vertices 3"]) -> np.ndarray:
    """The one-way Chamfer distance of each point."""
    return KDTree(vertices).query(scan)[0]


def chamfer_distance(recordings: Iterable[Recording]) -> dict[str, float]:
    """From the masked depth of every Kinect to the two bodies. Frames without masks are passed over."""
    distances = []
    for recording in progress(recordings, "Comparing scans"):
        files = {
            view: [recording.files(kind, view) for kind in ("kinect_depth", "masks")] for view in recording.kinects
        }
        numbers = sorted({number for depth, masks in files.values() for number in set(depth) & set(masks)})
        for number in numbers[:: 1 + len(numbers) // SCAN_FRAMES]:
            bodies = [body.vertices[0].numpy() for role in ROLES if (body := recording.body(role, number))]
            for view, (depth, masks) in files.items():
                if len(bodies) == len(ROLES) and number in depth and number in masks:
                    kinect = recording.kinect(view)
                    scan = body_points(kinect, kinect.points(depth[number]), read_mask(masks[number]))
                    found = scan_to_body(moved(recording.transform(view), scan), np.concatenate(bodies))
                    distances += [100 * found.mean()] if len(found) else []
    return _mean("scan_to_body_cm", distances)


def power_spectrum(motions: Iterable[Motion]) -> Float[np.ndarray, "frequencies coordinates"] | None:
    """Of each joint coordinate's acceleration, over clips of 100 frames, summing to 1. None without a whole clip."""
    total = np.zeros(())
    for motion in motions:
        clips = motion[: len(motion) // CLIP_FRAMES * CLIP_FRAMES].reshape(-1, CLIP_FRAMES, 3 * motion.shape[1])
        total = total + (np.abs(np.fft.fft(np.diff(clips, 2, axis=1), axis=1)) ** 2).sum(0)
    return None if not np.any(total) else (total + 1e-12) / np.sum(total + 1e-12, 0)


def pskl(first: np.ndarray, second: np.ndarray) -> float:
    """KL(first ‖ second) between two spectra, averaged over the coordinates."""
    return float((first * np.log(first / second)).sum(0).mean())


def pskl_against_amass(recordings: Iterable[Recording], folder: Path) -> dict[str, float]:
    """Coordinates are taken along the body's own axes at the start of each clip, so the worlds need not agree."""
    ours = power_spectrum(_canonical(run) for recording in recordings for run in _unbroken_motions(recording))
    theirs = power_spectrum(_canonical(_amass_motion(file)) for file in progress(find_amass(folder), "Reading AMASS"))
    if ours is None or theirs is None:
        raise EgoposeError(
            f"PSKL needs {CLIP_FRAMES} frames in a row, and {'the fits' if ours is None else folder} has none."
        )
    return {"pskl_fits_to_amass": pskl(ours, theirs), "pskl_amass_to_fits": pskl(theirs, ours)}


def _unbroken_motions(recording: Recording) -> Iterable[Motion]:
    for role in ROLES:
        numbers, fits = recording.fits(role)
        if fits:
            joints = recording.model(role).pose(fits, np.s_[:0]).joints.numpy()
            yield from np.split(joints, np.flatnonzero(np.diff(numbers) > 1) + 1)


def _amass_motion(file: Path) -> Motion:
    clip = read_amass(file)
    joints = clip.forward_kinematics()[0]
    if len(joints) < 4:
        return joints
    times = np.arange(len(joints)) * clip.seconds_per_frame
    return CubicSpline(times, joints)(np.arange(0, times[-1] + 1e-6, 1 / FRAME_RATE))


def _canonical(motion: Motion) -> Motion:
    clips = motion[: len(motion) // CLIP_FRAMES * CLIP_FRAMES].reshape(-1, CLIP_FRAMES, len(BODY_JOINTS), 3)
    pelvis, neck, left, right = clips[:, 0, indices("pelvis", "neck", "left_hip", "right_hip")].swapaxes(0, 1)
    return (clips @ frame_from(left - right, neck - pelvis)[:, None]).reshape(-1, len(BODY_JOINTS), 3)


def _mean(name: str, values: Sequence[float]) -> dict[str, float]:
    return {name: float(np.nanmean(values))} if np.isfinite(values).any() else {}
