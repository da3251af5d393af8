"""Calibration files, and cameras as they are stored in our own formats."""

import math
import re
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from egopose.errors import EgoposeError
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.camera import Camera, EquisolidCamera, FoveatedCamera, PinholeCamera, as_doubles
from egopose.geometry.fisheye import FisheyeCamera
from egopose.io.files import MEBIBYTE, read_text
from egopose.io.foreign_calibrations import Side, foreign_camera, read_xml, read_yaml
from egopose.io.records import Record, read_json, read_versioned, validate, write_json

Polynomial = Annotated[list[float], Field(min_length=2, max_length=64)]
Row = Annotated[list[float], Field(min_length=3)]

_CLASSES: dict[str, type[Camera]] = {
    "fisheye": FisheyeCamera,
    "equisolid": EquisolidCamera,
    "foveated": FoveatedCamera,
    "pinhole": PinholeCamera,
}


class StoredCamera(Record):
    kind: Literal["fisheye", "equisolid", "foveated", "pinhole"]
    size: tuple[Side, Side]
    centre: tuple[float, float]
    pixel_from_sensor: tuple[tuple[float, float], tuple[float, float]]
    lens: Annotated[list[float], Field(max_length=128)]
    max_angle: float

    @model_validator(mode="after")
    def _has_its_lens(self) -> Self:
        if self.kind == "fisheye" and (len(self.lens) < 4 or len(self.lens) % 2):
            raise ValueError("a fisheye's lens is two polynomials of one length")
        if self.kind == "foveated" and not (len(self.lens) == 1 and self.lens[0] > 0):
            raise ValueError("a foveated lens is one angle above zero")
        return self

    @classmethod
    def of(cls, camera: Camera) -> Self:
        kind = next(name for name, known in _CLASSES.items() if isinstance(camera, known))
        values = {name: getattr(camera, name).tolist() for name in list(cls.model_fields)[2:]}
        return cls.model_validate({"kind": kind, "size": camera.size, **values})

    def camera(self) -> Camera:
        values = as_doubles(self.centre, self.pixel_from_sensor, self.lens, self.max_angle)
        return _CLASSES[self.kind](self.size, *values)


class _OwnFile(Record):
    format_version: int = 1
    camera: StoredCamera
    report: dict[str, Any]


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


def write_calibration(path: Path, camera: Camera, report: dict[str, Any]) -> None:
    write_json(path, _OwnFile(camera=StoredCamera.of(camera), report=report).model_dump(mode="json"))


def read_own_camera(path: Path) -> Camera:
    """Any kind of camera that `write_calibration` wrote."""
    return read_versioned(_OwnFile, path).camera.camera()


def read_calibration(path: str | PathLike[str]) -> FisheyeCamera:
    path = Path(path)
    camera = _read_by_suffix(path)
    if not camera.lens[0] < 0 or not camera.max_angle > math.radians(10):
        raise EgoposeError(f"{path}: its two polynomials do not describe one lens; calibrate again.")
    if not camera.contains(camera.centre):
        raise EgoposeError(f"{path}: the centre lies outside the image; check the centre and the size.")
    (scale, e), (d, c) = camera.pixel_from_sensor.tolist()
    if not 0.5 * scale**2 < scale * c - d * e < 2 * scale**2:
        raise EgoposeError(f"{path}: the affine terms should be near 1, 0, 0; calibrate again.")
    return camera


def _read_by_suffix(path: Path) -> FisheyeCamera:
    match path.suffix.lower():
        case ".yaml" | ".yml":
            return foreign_camera(read_yaml(path), path)
        case ".xml":
            return foreign_camera(read_xml(path), path)
        case ".json":
            content = read_json(path, comments=True)  # OpenCV writes them
        case _:
            return _read_ocamcalib(path)
    keys = set(content) if isinstance(content, dict) else set()
    if "format_version" in keys:
        camera = read_own_camera(path)
        if not isinstance(camera, FisheyeCamera):
            raise EgoposeError(f"{path} is not a fisheye calibration; give one from `egopose calibrate`.")
        return camera
    if not keys & {"intrinsic", "polynomialC2W", "polynomialW2C"}:
        return foreign_camera(content, path)
    file = validate(_SceneEgoJson, content, path)
    centre = file.intrinsic[0][2], file.intrinsic[1][2]
    return FisheyeCamera.create(file.size, centre, file.polynomialC2W, file.polynomialW2C)


def _read_ocamcalib(path: Path) -> FisheyeCamera:
    lines = (line.partition("#")[0] for line in read_text(path, MEBIBYTE).splitlines())
    rows = [re.findall(r"[^\s,;]+", line) for line in lines if re.match(r"\s*[-+.\d]", line)]
    if len(rows) != len(_OCamCalib.model_fields):
        raise EgoposeError(
            f"{path} has {len(rows)} rows of numbers where OCamCalib's calib_results.txt has 5; "
            "give that file whole, or a calibration ending in .json, .yaml or .xml."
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
