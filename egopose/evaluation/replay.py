"""A recording's fitted bodies, drawn over its frames or inside its scene."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import trimesh

from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import PinholeCamera
from egopose.geometry.resampling import image_size
from egopose.io.images import Rgb, read_rgb
from egopose.io.meshes import read_mesh
from egopose.models.framing import fit_camera
from egopose.recordings.layout import HEADSET, ROLES, Role
from egopose.recordings.recording import Recording
from egopose.terminal import say
from egopose.viz.bodies import BodyRenderer, draw_gaze, over

SCENE_VIEW = "scene"
_SCENE_CAMERA = PinholeCamera.create((1280, 720), (620, 620), (639.5, 359.5))


def draw_recording(recording: Recording, view: str, stride: int = 1) -> Iterator[tuple[int, Rgb, np.ndarray]]:
    """Each frame's id, its picture, and where the interactee (1) and the wearer (2) show.

    The scene's mesh, where there is one, hides what it should. The view "scene" shows it from the master Kinect.
    """
    layout, scene = recording.layout, None
    if view == SCENE_VIEW or (layout.scene_file.is_file() and layout.transform_file("scene").is_file()):
        scene = read_mesh(layout.scene_file).apply_transform(np.linalg.inv(recording.transform("scene")))
    views = {} if view == SCENE_VIEW else recording.views(view)
    if not views and view != SCENE_VIEW:
        raise EgoposeError(
            f"{recording.name} has no frames of {view}; `egopose data check egobody` counts what is missing."
        )
    with BodyRenderer(scene) as renderer:
        for number in list(views or layout.frames)[::stride]:
            try:
                bodies = [_mesh(recording, role, number) for role in ROLES[: 1 + (view != HEADSET)]]
                image = read_rgb(views[number].image) if views else None
            except UnreadableFile as error:
                say(f"Skipping a frame: {error}")
                continue
            if image is None:
                yield number, *renderer.render(bodies, _SCENE_CAMERA, np.eye(4))
                continue
            seen = replace(
                views[number], camera=fit_camera(views[number].camera, image_size(image), views[number].image)
            )
            picture, shown = renderer.render(bodies, seen.camera, np.linalg.inv(seen.camera_from_master))
            image = over(image, picture, shown)
            if (target := recording.gaze_target(number)) is not None and (gaze := seen.project(target[None]))[1][0]:
                image = draw_gaze(image, gaze[0][0])
            yield number, image, shown


def _mesh(recording: Recording, role: Role, number: int) -> trimesh.Trimesh | None:
    body = recording.body(role, number)
    return trimesh.Trimesh(body.vertices[0].numpy(), recording.model(role).faces, process=False) if body else None
