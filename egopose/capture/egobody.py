"""The EgoBody recipe: two people's bodies, fitted to several Kinects' views and written in the release's format."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import trimesh
from jaxtyping import Float

from egopose.bodies.model import BodyModel, BodyParameters
from egopose.bodies.registry import body_model
from egopose.bodies.skeleton import BODY_25, BODY_JOINTS
from egopose.capture import people
from egopose.capture.body_fitting import BodyFit
from egopose.capture.destination import Destination, Fits
from egopose.capture.fitting_terms import joints_term, keypoints_term, surface_term
from egopose.capture.fusion import open3d
from egopose.capture.poses import Sighting, triangulate
from egopose.capture.results import Result
from egopose.capture.rig import Device, Rig, open_rig
from egopose.capture.rig_calibration import (
    RigCalibration,
    calibrate_rig,
    depth_over_board,
    refine_on_bodies,
    register_scene,
)
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import Camera
from egopose.geometry.rigid import Rigid, moved
from egopose.io.files import list_files
from egopose.io.images import read_mask, read_rgb
from egopose.io.meshes import MESH_SUFFIXES, read_mesh
from egopose.recordings.detections import Keypoints, confident, merge, read_openpose
from egopose.recordings.kinect import Kinect
from egopose.recordings.layout import HEADSET, ROLES, Layout, Role, Subject
from egopose.terminal import progress, say
from egopose.viz.layout import captioned, scaled_to, tile
from egopose.viz.skeleton import draw_body

SUBJECTS = 2
CLOUD_POINTS = 2500
MIN_LOCATED_JOINTS = 8
MAX_SCALE_ERROR = 0.04
_REACH = 1.3
_SAME_BODY = 0.12
"""Radians between a detection's joints and the body's, in the median."""


@dataclass
class Evidence:
    """Of one subject, in the master's frame."""

    rays: Float[np.ndarray, "frames 25 views 3"]
    confidence: Float[np.ndarray, "frames 25 views"]
    clouds: list[np.ndarray]


@dataclass(frozen=True)
class _Look:
    """One Kinect at one frame, in the master's frame."""

    detections: list[Keypoints]
    places: Float[np.ndarray, "detections 3"]
    cloud: Float[np.ndarray, "points 3"]


def capture_egobody(folder: Path, out: Path, model_name: str, split: str) -> Result:
    """Adds the recording to the release at `out`."""
    open3d()
    rig = open_rig(folder)
    models = {role: body_model(model_name, getattr(rig.setup, role)) for role in ROLES}
    destination = Destination(out, rig, scene := _read_scene(folder))
    calibration = calibrate_rig(rig)
    evidence, skipped = _gather(rig, calibration)
    origins = np.array([calibration.master_from[name][:3, 3] for name in rig.kinects])
    joints = [triangulate(origins, subject.rays, subject.confidence) for subject in evidence]
    wearer = find_wearer(rig, calibration, joints)
    if abs((scale := depth_over_board(rig, calibration, np.concatenate(joints, 1))) - 1) > MAX_SCALE_ERROR:
        raise EgoposeError(
            f"The people are {scale:.2f} times as far by the depth frames as by the board; "
            f"measure its square again, which {folder / 'rig.yaml'} gives as {rig.setup.board.square:g} m."
        )
    subjects = dict(zip(ROLES, (1 - wearer, wearer), strict=True))
    detections, sightings = _in_headset(rig, calibration, joints[1 - wearer])
    skipped["no interactee found in the HoloLens"] = len(detections) - len(sightings)
    calibration = refine_on_bodies(rig, calibration, sightings)
    transforms = calibration.master_from | ({"scene": register_scene(rig, calibration, scene)} if scene else {})

    times, fits = np.array([rig.devices["master"].times[number] for number in rig.frames]), {}
    for role, subject in subjects.items():
        rows = np.flatnonzero(np.isfinite(joints[subject][..., 0]).sum(1) >= MIN_LOCATED_JOINTS)
        skipped[f"no {role.replace('_', ' ')} in two views"] = len(times) - len(rows)
        if not len(rows):
            raise EgoposeError(f"Two Kinects never see the {role} together; check their keypoints/ and their views.")
        say(f"Fitting the {role.replace('_', ' ')} to {len(rows):,} frames")
        seen = evidence[subject]
        seen = Evidence(seen.rays[rows], seen.confidence[rows], [seen.clouds[row] for row in rows])
        fits[role] = (
            [rig.frames[row] for row in rows],
            fit_views(models[role], origins, seen, joints[subject][rows], times[rows]),
        )

    offsets = {name: round(offset, 4) for name, offset in rig.clock_offsets.items()}
    dropped = {name: sum(n not in device.colour for n in rig.frames) for name, device in rig.devices.items()}
    report = {"frames": len(rig.frames), "skipped": dict(+skipped), "dropped": dropped, "clock_offsets_s": offsets}
    report["depth_over_board"] = round(scale, 3)
    result = Result(report | calibration.report, _picture(rig, calibration, models, fits))
    numbered = [Subject(subjects[role], getattr(rig.setup, role)) for role in ROLES]
    layout = Layout(out, destination.name, rig.setup.scene, split, range(rig.frames[0], rig.frames[-1] + 1), *numbered)
    destination.write(layout, model_name, fits, transforms, detections, result)
    return result


def fit_views(
    model: BodyModel, origins: np.ndarray, evidence: Evidence, joints: np.ndarray, times: np.ndarray
) -> BodyParameters:
    """To the triangulated joints first, which has no false minima; then to the 2D joints and the points."""
    fit = BodyFit(model, BODY_25, joints, times)
    fit.improve([joints_term(BODY_25, joints)], 60)
    keypoints = keypoints_term(origins[None], evidence.rays, evidence.confidence)
    for _ in range(3):
        surface, vertices = surface_term(fit, evidence.clouds)
        fit.improve([keypoints, surface], 40, vertices)
    return fit.parameters()


def _read_scene(folder: Path) -> trimesh.Trimesh | None:
    files = [file for file in list_files(folder, MESH_SUFFIXES) if file.stem.lower() == "scene"]
    return read_mesh(files[0]) if files else None


def _rays(camera: Camera, master_from_camera: Rigid, keypoints: np.ndarray) -> np.ndarray:
    return camera.rays(torch.from_numpy(keypoints[..., :2])).numpy() @ master_from_camera[:3, :3].T


def _look(device: Device, kinect: Kinect, pose: Rigid, number: int) -> _Look:
    points, mask = kinect.points(device.depth[number]), read_mask(device.masks[number])
    depth, detections, places = people.depth_in_colour(kinect, points), [], []
    for keypoints in read_openpose(device.keypoints[number]):
        depths = people.joint_depths(keypoints, depth, kinect.colour.size)
        keypoints = people.reject_by_depth(keypoints, depths)
        if (known := confident(keypoints) & np.isfinite(depths)).sum() >= 3:
            detections.append(keypoints)
            places.append(
                pose[:3, 3] + np.median(_rays(kinect.colour, pose, keypoints[known]) * depths[known, None], 0)
            )
    return _Look(detections, np.reshape(places, (-1, 3)), moved(pose, people.body_points(kinect, points, mask)))


def _gather(rig: Rig, calibration: RigCalibration) -> tuple[list[Evidence], Counter[str]]:
    shape = len(rig.frames), len(BODY_25), len(rig.kinects)
    evidence = [Evidence(np.zeros((*shape, 3)), np.zeros(shape), []) for _ in range(SUBJECTS)]
    numbering, skipped = people.Numbering(SUBJECTS), Counter[str]()
    for row, number in enumerate(progress(rig.frames, "Reading the views")):
        views = []
        for name, (device, kinect) in rig.kinects.items():
            try:
                views.append(_look(device, kinect, calibration.master_from[name], number))
            except (KeyError, UnreadableFile) as error:
                skipped[
                    "unreadable files"
                    if isinstance(error, UnreadableFile)
                    else "a view without keypoints, depth or mask"
                ] += 1
                views.append(_Look([], np.zeros((0, 3)), np.zeros((0, 3))))
        numbered = numbering([view.places for view in views])
        for column, (view, numbers, (name, (_, kinect))) in enumerate(
            zip(views, numbered, rig.kinects.items(), strict=True)
        ):
            for subject in set(numbers.tolist()) - {-1}:
                keypoints = merge([view.detections[n] for n in np.flatnonzero(numbers == subject)])
                evidence[subject].rays[row, :, column] = _rays(kinect.colour, calibration.master_from[name], keypoints)
                evidence[subject].confidence[row, :, column] = keypoints[:, 2] * confident(keypoints)
        cloud = np.concatenate([view.cloud for view in views])
        for subject, own in zip(evidence, _split(cloud, numbering.places), strict=True):
            subject.clouds.append(own[:: 1 + len(own) // CLOUD_POINTS].astype(np.float32))
    if numbering.places is None:
        raise EgoposeError(f"No view of {rig.folder} shows exactly two people; check keypoints/ and depth/.")
    return evidence, skipped


def _split(cloud: np.ndarray, places: np.ndarray | None) -> list[np.ndarray]:
    """Masks need not say who is who. Where two people are close, each gets both, and the fit takes the near points."""
    if places is None:
        return [cloud[:0]] * SUBJECTS
    distances = np.linalg.norm(cloud[:, None] - places, axis=-1)
    return [cloud[(own < _REACH) & (own < distances.min(1) + 0.3)] for own in distances.T]


def find_wearer(rig: Rig, calibration: RigCalibration, joints: list[np.ndarray]) -> int:
    """The subject who stays nearest to the HoloLens, over the frames in which each is located."""
    headset = rig.devices[HEADSET]
    rows = [row for row, number in enumerate(rig.frames) if number in headset.colour]
    eyes = np.reshape(
        [calibration.master_from_camera(HEADSET, headset, rig.frames[row])[:3, 3] for row in rows], (-1, 1, 3)
    )
    nearest = (np.fmin.reduce(np.linalg.norm(own[rows] - eyes, axis=-1), 1) for own in joints)
    gaps = [np.nanmedian(own) if np.isfinite(own).any() else np.inf for own in nearest]
    if min(gaps) == max(gaps):
        raise EgoposeError(f"{rig.folder / HEADSET} has no frame at a time when the Kinects locate a person.")
    return int(np.argmin(gaps))


def _in_headset(
    rig: Rig, calibration: RigCalibration, joints: np.ndarray
) -> tuple[dict[int, Keypoints], dict[int, Sighting]]:
    """The detections that lie on the interactee, merged, and their rays with the joints that they show."""
    headset, detections, sightings = rig.devices[HEADSET], {}, {}
    for number, located in zip(rig.frames, joints, strict=True):
        if number not in headset.colour:
            continue
        camera, pose = headset.camera(number), calibration.master_from_camera(HEADSET, headset, number)
        towards = moved(np.linalg.inv(pose), located)
        towards /= np.linalg.norm(towards, axis=1, keepdims=True)
        mine = [np.zeros((len(BODY_25), 3))]
        for keypoints in read_openpose(headset.keypoints[number]) if number in headset.keypoints else ():
            gaps = np.linalg.norm(_rays(camera, np.eye(4), keypoints) - towards, axis=1)[confident(keypoints)]
            mine += [keypoints] * bool(np.isfinite(gaps).any() and np.nanmedian(gaps) < _SAME_BODY)
        detections[number] = merge(mine)
        if (both := confident(detections[number]) & np.isfinite(located[:, 0])).any():
            sightings[number] = Sighting(located[both], _rays(camera, np.eye(4), detections[number][both]), 1.0)
    return detections, sightings


def _picture(rig: Rig, calibration: RigCalibration, models: dict[Role, BodyModel], fits: Fits) -> np.ndarray:
    numbers = fits["interactee"][0]
    number, panels = (
        max(numbers[len(numbers) // 2 :], key=lambda n: sum(n in d.colour for d in rig.devices.values())),
        [],
    )
    for name, device in rig.devices.items():
        if number not in device.colour:
            continue
        image = scaled_to(read_rgb(device.colour[number]), 270)
        camera, pose = (
            device.camera(number).resized(image.shape[1::-1]),
            calibration.master_from_camera(name, device, number),
        )
        for role in ROLES[: 1 + (name != HEADSET)]:
            if number in fits[role][0]:
                joints = models[role].points(fits[role][1][[fits[role][0].index(number)]], BODY_JOINTS)[0].numpy()
                image = draw_body(image, camera.project(torch.from_numpy(moved(np.linalg.inv(pose), joints))))
        panels.append(captioned(image, name))
    return tile([panels[start : start + 3] for start in range(0, len(panels), 3)], 270)
