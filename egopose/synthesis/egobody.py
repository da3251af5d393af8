"""Renders a data set in EgoBody's format. Each recording depends only on the manifest and its own number."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from pydantic import Field

from egopose.bodies.registry import anny_model
from egopose.bodies.skeleton import BODY_25
from egopose.geometry.camera import Camera
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.rigid import Rigid, moved, rigid
from egopose.io.files import exclusive, write_bytes
from egopose.io.images import encode, write_image
from egopose.io.meshes import write_mesh
from egopose.io.records import Record, validate
from egopose.recordings import writer
from egopose.recordings.detections import Keypoints
from egopose.recordings.hololens import TICKS_PER_SECOND, Gaze, HeadsetView
from egopose.recordings.layout import HEADSET, KINECTS, ROLES, Layout, Subject, kinect_parameters
from egopose.recordings.release import write_release
from egopose.synthesis.dressing import dressed
from egopose.synthesis.jobs import claim, in_parallel
from egopose.synthesis.layout import split_of
from egopose.synthesis.meeting import Meeting, headset_camera, kinect, meet
from egopose.synthesis.posture import LEFTWARD, UP, about
from egopose.synthesis.renderer import Lens, Person, Renderer, Rendering
from egopose.synthesis.sources import Sources, choose_person

DETECTOR_NOISE = 0.002
"""Of the image's width."""
DEPTH_NOISE = 0.003
_FIRST_TIMESTAMP = 132_800_000_000_000_000


class Manifest(Record):
    format_version: int = 1
    frames: int = Field(16_000, gt=0)
    seed: int = Field(0, ge=0)
    sequence_frames: int = Field(5, gt=0, le=1000)
    fps: float = Field(1.25, gt=0)
    height: int = Field(180, ge=36, le=2160)
    kinects: int = Field(0, ge=0, le=len(KINECTS))
    """With any, there are also masks and scene meshes."""
    loose_clothes: bool = True
    motions: dict[str, str] = Field(default_factory=dict)


def synthesize_egobody(
    out: Path, motions: Path | None = None, workers: int | None = None, **settings: object
) -> Manifest:
    """`settings` are those of `Manifest`. Run again, it renders what is missing."""
    sources = Sources.find(motions)
    manifest = validate(Manifest, settings | {"motions": sources.motion_checksums()}, "Cannot render")
    claim(out, manifest)
    layouts = [_plan(out, manifest, n)[0] for n in range(-(-manifest.frames // manifest.sequence_frames))]
    with exclusive(out / ".rendering"):
        if missing := [n for n, layout in enumerate(layouts) if not layout.transform_file(HEADSET).exists()]:
            for view in list(KINECTS)[: max(1, manifest.kinects)]:
                kinect(manifest.height).write(kinect_parameters(out, view))
            frames = sum(len(layouts[n].frames) for n in missing) * (1 + manifest.kinects)
            list(in_parallel(partial(_render, out, manifest, sources), missing, frames, out, workers))
        write_release(out, layouts)
    return manifest


def detect(rng: np.random.Generator, camera: Camera, points: np.ndarray) -> Keypoints:
    """What a detector might find of the BODY_25 points in a camera's frame."""
    exact, inside = camera.locate(torch.from_numpy(points))
    found = inside.numpy() & (rng.random(len(points)) > 0.04)
    pixels = exact.numpy() + rng.normal(0, DETECTOR_NOISE * camera.size[0], exact.shape)
    return np.c_[pixels, rng.uniform(0.5, 0.95, len(points))] * found[:, None]


def _plan(root: Path, manifest: Manifest, index: int) -> tuple[Layout, tuple[int, int], np.random.Generator]:
    rng, split = np.random.default_rng([manifest.seed, index]), split_of(index)
    people, side = (choose_person(rng, split), choose_person(rng, split)), int(rng.integers(2))
    length = min(manifest.sequence_frames, manifest.frames - index * manifest.sequence_frames)
    name = f"recording_synthetic_S{people[1]:04d}_S{people[0]:04d}_{index:05d}"
    subjects = Subject(side, "neutral"), Subject(1 - side, "neutral")
    return Layout(root, name, f"room_{index:05d}", split, range(1, 1 + length), *subjects), people, rng


def _render(root: Path, manifest: Manifest, sources: Sources, index: int) -> None:
    (layout, people, rng), model = _plan(root, manifest, index), anny_model()
    times = np.arange(len(layout.frames)) / manifest.fps
    meeting = meet(rng, people, times, sources.clips(split_of(index)), max(1, manifest.kinects))
    master_from_world = np.linalg.inv(meeting.world_from_kinects[0])
    headset_from_world = rigid(about(LEFTWARD, -np.pi / 2) @ about(UP, rng.uniform(0, 7)), rng.normal(0, 1, 3))
    # The wearer is out of their own camera's view, so only Kinects need them.
    cast = [
        list(dressed(rng, model, getattr(meeting, r), manifest.loose_clothes))
        for r in ROLES[: 1 + bool(manifest.kinects)]
    ]
    _film_with_headset(rng, layout, manifest, meeting, cast[0], headset_from_world)
    for view, pose in zip(KINECTS, meeting.world_from_kinects[: manifest.kinects], strict=False):
        _film_with_kinect(rng, layout, manifest, meeting, cast, view, pose)
    if manifest.kinects:
        write_mesh(layout.scene_file, meeting.room.as_trimesh())
    for role in ROLES:
        writer.write_fits(
            layout, model.name, role, layout.frames, model.moved(getattr(meeting, role), master_from_world)
        )
    transforms = dict(zip(KINECTS, master_from_world @ meeting.world_from_kinects, strict=False))
    others = {"scene": meeting.world_from_kinects[0], HEADSET: master_from_world @ np.linalg.inv(headset_from_world)}
    writer.write_transforms(layout, transforms | others)


def _film_with_headset(
    rng: np.random.Generator,
    layout: Layout,
    manifest: Manifest,
    meeting: Meeting,
    seen: list[Person],
    own_from_world: Rigid,
) -> None:
    renderer = Renderer(rng, meeting.room, Lens(headset_camera(manifest.height)))
    points = anny_model().points(meeting.interactee, BODY_25).numpy()
    views, detections = {}, {}
    for row, (number, pose) in enumerate(zip(layout.frames, meeting.world_from_headset, strict=True)):
        camera = headset_camera(manifest.height, float(rng.choice([0.99, 1.0, 1.01])))
        stamp, renderer.lens = _FIRST_TIMESTAMP + round(row / manifest.fps * TICKS_PER_SECOND), Lens(camera)
        rendering, image = renderer.render(pose, seen[row : row + 1]), writer.headset_image(layout, number, stamp)
        write_bytes(image, encode(rendering.image, ".jpg", renderer.sensor.jpeg_quality))
        if manifest.kinects:
            _write_mask(layout, HEADSET, number, rendering)
        views[stamp] = HeadsetView(camera, own_from_world @ pose)
        detections[image] = detect(rng, camera, moved(np.linalg.inv(pose), points[row]))
    writer.write_headset(layout, views, detections)
    ends = (moved(own_from_world, end) for end in (meeting.world_from_headset[:, :3, 3], meeting.gaze_targets))
    Gaze(np.array(list(views)) + TICKS_PER_SECOND // 200, *ends).write(writer.gaze_file(layout))


def _film_with_kinect(
    rng: np.random.Generator,
    layout: Layout,
    manifest: Manifest,
    meeting: Meeting,
    cast: list[list[Person]],
    view: str,
    pose: Rigid,
) -> None:
    device = kinect(manifest.height)
    colour, depth = (Renderer(rng, meeting.room, Lens(camera)) for camera in (device.colour, device.depth))
    for number, people in zip(layout.frames, zip(*cast, strict=True), strict=True):
        rendering = colour.render(pose, people)
        write_image(layout.view_file("kinect_color", view, number), rendering.image)
        _write_mask(layout, view, number, rendering)
        distance = depth.render(pose @ device.colour_from_depth, people).depth_with_body
        noisy = (distance + rng.normal(0, DEPTH_NOISE, distance.shape)) * (distance < MAX_DEPTH)
        write_image(layout.view_file("kinect_depth", view, number), device.depth_codes(noisy))


def _write_mask(layout: Layout, view: str, number: int, rendering: Rendering) -> None:
    """One more than each person's body index."""
    labels = np.array([0, layout.interactee.index + 1, layout.camera_wearer.index + 1], np.uint8)
    write_image(layout.view_file("masks", view, number), labels[rendering.people])
