"""A Kinect's two cameras, and its depth frames."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from jaxtyping import Float
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from egopose.errors import UnreadableFile
from egopose.geometry.camera import Size
from egopose.geometry.distorted import DistortedCamera, camera_matrix
from egopose.geometry.rigid import Rigid, is_rigid, moved
from egopose.io.images import read_raw
from egopose.io.records import read_json, validate, write_json

DEPTH_STEPS_PER_METRE = 8000


def _flat(value: Any) -> Any:
    rows = value if isinstance(value, list) else [value]
    return [number for row in rows for number in (row if isinstance(row, list) else [row])]


def _rigid(values: list[float]) -> list[float]:
    if not is_rigid(np.reshape(values, (4, 4))):
        raise ValueError("expected a rotation and a shift, with the last row 0, 0, 0, 1")
    return values


def _focused(values: list[float]) -> list[float]:
    if min(values[0], values[4]) <= 0:
        raise ValueError("the focal lengths must be positive")
    return values


Flat = Annotated[list[float], BeforeValidator(_flat)]
Transform = Annotated[Flat, Field(min_length=16, max_length=16), AfterValidator(_rigid)]
CameraMatrix = Annotated[Flat, Field(min_length=9, max_length=9), AfterValidator(_focused)]
Distortion = Annotated[Flat, Field(max_length=8)]


class _Lens(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    camera_mtx: CameraMatrix
    k: Distortion

    def camera(self, size: Size) -> DistortedCamera:
        return DistortedCamera.from_opencv(size, np.reshape(self.camera_mtx, (3, 3)).tolist(), self.k)


class _Colour(_Lens):
    size: tuple[int, int] = (1920, 1080)


class _Infrared(_Lens):
    size: tuple[int, int] = (640, 576)
    ext_depth2color: Transform


@dataclass(frozen=True)
class Kinect:
    colour: DistortedCamera
    depth: DistortedCamera
    colour_from_depth: Rigid

    @staticmethod
    def read(folder: Path) -> Kinect:
        colour = validate(_Colour, read_json(folder / "Color.json"), folder / "Color.json")
        depth = validate(_Infrared, read_json(folder / "IR.json"), folder / "IR.json")
        return Kinect(colour.camera(colour.size), depth.camera(depth.size), np.reshape(depth.ext_depth2color, (4, 4)))

    def files(self) -> dict[str, dict[str, Any]]:
        def lens(camera: DistortedCamera) -> dict[str, Any]:
            focal, centre = camera.pixel_from_sensor.diagonal().tolist(), camera.centre.tolist()
            about = {"camera_mtx": camera_matrix(camera), "k": camera.lens.tolist(), "size": camera.size}
            return {"f": focal, "c": centre, **about}

        depth = lens(self.depth) | {"ext_depth2color": self.colour_from_depth.tolist()}
        return {"Color.json": lens(self.colour), "IR.json": depth}

    def write(self, folder: Path) -> None:
        for name, content in self.files().items():
            write_json(folder / name, content)

    def points(self, depth_file: Path) -> Float[np.ndarray, "points 3"]:
        """In the colour camera's frame."""
        codes, rays = read_raw(depth_file), self.depth.pixel_rays().numpy()
        if codes.shape != rays.shape[:2] or codes.dtype != np.uint16:
            raise UnreadableFile(
                "{} is {} of {}×{}; expected uint16 of {}×{}, as IR.json has it.".format(
                    depth_file, codes.dtype, *codes.shape[::-1], *self.depth.size
                )
            )
        rays, z = rays[codes > 0], codes[codes > 0] / DEPTH_STEPS_PER_METRE
        return moved(self.colour_from_depth, rays * (z / rays[:, 2])[:, None])

    def depth_codes(self, distance: np.ndarray) -> np.ndarray:
        """What a depth frame holds, from distances along its rays. Too far is unknown."""
        codes = np.rint(distance * self.depth.pixel_rays()[..., 2].numpy() * DEPTH_STEPS_PER_METRE)
        return np.where(codes < 2**16, codes, 0).astype(np.uint16)

    def colour_pixels(self, points: np.ndarray, size: Size | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The nearest pixel of each point in a map of `size` that spans the colour image, and which are inside it."""
        camera, tensor = self.colour.resized(size or self.colour.size), torch.from_numpy(points)
        pixels = camera.project(tensor).round()
        return pixels.long().numpy(), (camera.sees(tensor) & camera.contains(pixels)).numpy()
