"""Body meshes over frames and inside scenes, with pyrender and no display."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import TracebackType

import cv2
import numpy as np
import trimesh
from cachetools import LRUCache, cached

from egopose.errors import EgoposeError
from egopose.extras import require
from egopose.geometry.camera import Camera, PinholeCamera
from egopose.geometry.rigid import Rigid
from egopose.io.images import Rgb

COLOURS = ((0.35, 0.6, 0.95), (0.95, 0.55, 0.3))
GAZE_COLOUR = (255, 40, 40)
_OPENGL_FROM_OURS = np.diag([1.0, -1, -1, 1])
_WIDEST = 3.0


class BodyRenderer:
    """A scene, if given, hides what lies behind it."""

    def __init__(self, scene: trimesh.Trimesh | None = None) -> None:
        if sys.platform == "linux":
            os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
            # PyTorch loads Triton when it first needs it, and Triton's LLVM crashes if Mesa's came before it.
            with suppress(ImportError):
                import_module("triton")
        self.pyrender = require("pyrender", "egobody")
        try:
            self.canvas = self.pyrender.OffscreenRenderer(1, 1)
        except Exception as error:  # each platform's failure has a class of its own
            raise EgoposeError(
                f"OpenGL did not start ({error}); on Debian or Ubuntu, run `apt install libegl1 libgl1-mesa-dri`."
            ) from None
        self.scene = self.pyrender.Scene(bg_color=(1.0, 1.0, 1.0), ambient_light=(0.35,) * 3)
        if scene:
            self.scene.add(self.pyrender.Mesh.from_trimesh(scene, smooth=False))

    def __enter__(self) -> BodyRenderer:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.canvas.delete()

    def render(
        self, bodies: Sequence[trimesh.Trimesh | None], camera: Camera, world_from_camera: Rigid
    ) -> tuple[Rgb, np.ndarray]:
        """The picture, and in each pixel the number of the body that shows there, from 1."""
        pyrender, (straight, pixels) = self.pyrender, _without_distortion(camera)
        # Its pixels have their corners, not their centres, at whole numbers.
        lens = pyrender.IntrinsicsCamera(
            *straight.pixel_from_sensor.diagonal().tolist(), *(straight.centre + 0.5).tolist(), 0.15
        )
        pose = world_from_camera @ _OPENGL_FROM_OURS
        nodes = [self.scene.add(thing, pose=pose) for thing in (lens, pyrender.DirectionalLight(intensity=2.5))]
        labels = dict.fromkeys(self.scene.mesh_nodes, (0, 0, 0))
        for number, (body, colour) in enumerate(zip(bodies, COLOURS, strict=False), 1):
            if body is None:
                continue
            material = pyrender.MetallicRoughnessMaterial(
                baseColorFactor=(*colour, 1), metallicFactor=0, roughnessFactor=0.8
            )
            nodes.append(self.scene.add(pyrender.Mesh.from_trimesh(body, material)))
            labels[nodes[-1]] = (number, 0, 0)
        self.canvas.viewport_width, self.canvas.viewport_height = straight.size
        picture = self.canvas.render(self.scene)[0]
        shown = self.canvas.render(self.scene, pyrender.RenderFlags.SEG, labels)[0][..., 0]
        for node in nodes:
            self.scene.remove_node(node)
        return cv2.remap(picture, pixels, None, cv2.INTER_LINEAR), cv2.remap(shown, pixels, None, cv2.INTER_NEAREST)


def over(image: Rgb, picture: Rgb, shown: np.ndarray) -> Rgb:
    return np.where(shown[..., None] > 0, cv2.addWeighted(picture, 0.85, image, 0.15, 0), image)


def draw_gaze(image: Rgb, pixel: np.ndarray) -> Rgb:
    centre, radius = pixel.round().astype(int).tolist(), max(3, len(image) // 50)
    return cv2.circle(image.copy(), centre, radius, GAZE_COLOUR, -1, cv2.LINE_AA)


@cached(LRUCache(8), Camera.fingerprint)
def _without_distortion(camera: Camera) -> tuple[PinholeCamera, np.ndarray]:
    """A pinhole camera that sees all that `camera` does, and where each pixel of `camera` lies in it."""
    rays, focal = camera.pixel_rays(), camera.pixel_from_sensor.diagonal().float()
    focal = focal * (2 if camera.size[1] < 720 else 1)  # or resampling would fray a small picture
    plane = (rays[..., :2] / rays[..., 2:]).clamp(-_WIDEST, _WIDEST) * focal
    low = plane.amin((0, 1))
    width, height = (plane.amax((0, 1)) - low).round().int().add(1).tolist()
    return PinholeCamera.create((width, height), tuple(focal.tolist()), tuple((-low).tolist())), (plane - low).numpy()
