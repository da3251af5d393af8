"""Calibration files, and cameras as they are stored in our own formats."""

import math
import re
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from egopose.errors import EgoposeError
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.camera import Camera, EquisolidCamera, PinholeCamera, as_doubles
from egopose.geometry.fisheye import FisheyeCamera
from egopose.io.files import MEBIBYTE, read_text
from egopose.io.records import Record, read_json, validate

Side = Annotated[int, Field(gt=0, le=16384)]
Polynomial = Annotated[list[float], Field(min_length=2, max_length=64)]
Row = Annotated[list[float], Field(min_length=3)]

_CLASSES: dict[str, type[Camera]] = {
    "fisheye": FisheyeCamera,
    "equisolid": EquisolidCamera,
    "pinhole": PinholeCamera,
}


class StoredCamera(Record):
    kind: Literal["fisheye", "equisolid", "pinhole"]
    size: tuple[Side, Side]
    centre: tuple[float, float]
    pixel_from_sensor: tuple[tuple[float, float], tuple[float, float]]
    lens: list[float]
    max_angle: float

    @classmethod
    def of(cls, camera: Camera) -> Self:
        kind = next(name for name, known in _CLASSES.items() if isinstance(camera, known))
        values = {name: getattr(camera, name).tolist() for name in list(cls.model_fields)[2:]}
        return cls.model_validate({"kind": kind, "size": camera.size, **values})

    def camera(self) -> Camera:
        values = as_doubles(self.centre, self.pixel_from_sensor, self.lens, self.max_angle)
        return _CLASSES[self.kind](self.size, *values)


class _SceneEgoJson(BaseModel):
    """Its `affine` is left out, as the authors leave it: their files carry one stale value over."""

    model_config = ConfigDict(allow_inf_nan=False)
    size: tuple[Side, Side]
    intrinsic: Annotated[list[Row], Field(min_length=3)]
    polynomialC2W: Polynomial
    polynomialW2C: Polynomial


class _OCamCalib(Record):
    direct_polynomial: Polynomial
    inverse_polynomial: Polynomial
    centre_row_and_column: tuple[float, float]
    affine: tuple[float, float, float]
    height_and_width: tuple[Side, Side]


def find_camera(name: str | PathLike[str]) -> Camera:
    """A data set's camera by name, or a calibration file."""
    if str(name) in CALIBRATIONS and not Path(name).is_file():
        return CALIBRATIONS[str(name)]
    return read_calibration(name)


def read_calibration(path: str | PathLike[str]) -> FisheyeCamera:
    path = Path(path)
    camera = _read_sceneego(path) if path.suffix.lower() == ".json" else _read_ocamcalib(path)
    if not camera.lens[0] < 0 or not camera.max_angle > math.radians(10):
        raise EgoposeError(f"{path}: its two polynomials do not describe one lens; calibrate again.")
    if not camera.contains(camera.centre):
        raise EgoposeError(f"{path}: the centre lies outside the image; check the centre and the size.")
    (_, e), (d, c) = camera.pixel_from_sensor.tolist()
    if not 0.5 < c - d * e < 2:
        raise EgoposeError(f"{path}: the affine terms should be near 1, 0, 0; calibrate again.")
    return camera


def _read_sceneego(path: Path) -> FisheyeCamera:
    file = validate(_SceneEgoJson, read_json(path), path)
    centre = file.intrinsic[0][2], file.intrinsic[1][2]
    return FisheyeCamera.create(file.size, centre, file.polynomialC2W, file.polynomialW2C)


def _read_ocamcalib(path: Path) -> FisheyeCamera:
    lines = (line.partition("#")[0] for line in read_text(path, MEBIBYTE).splitlines())
    rows = [re.findall(r"[^\s,;]+", line) for line in lines if re.match(r"\s*[-+.\d]", line)]
    if len(rows) != len(_OCamCalib.model_fields):
        raise EgoposeError(
            f"{path} has {len(rows)} rows of numbers where OCamCalib's calib_results.txt has 5; "
            "give that file whole, or a calibration ending in .json."
        )
    for row in rows[:2]:
        count = row.pop(0)
        if count != str(len(row)):
            raise EgoposeError(
                f"{path}: a polynomial announces {count} coefficients and has {len(row)}; "
                "check that the row is whole and uses decimal points."
            )
    file = validate(_OCamCalib, dict(zip(_OCamCalib.model_fields, rows, strict=True)), path)
    size, centre = file.height_and_width[::-1], file.centre_row_and_column[::-1]
    return FisheyeCamera.create(size, centre, file.direct_polynomial, file.inverse_polynomial, file.affine)
