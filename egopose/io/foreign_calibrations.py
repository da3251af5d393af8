"""Fisheye calibrations from OpenCV, ROS and Kalibr, as our polynomial model."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from xml.etree import ElementTree

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict, Field

from egopose.errors import EgoposeError
from egopose.geometry.fisheye import FisheyeCamera, odd_polynomial
from egopose.io.files import MEBIBYTE, read_text
from egopose.io.records import MEND_OR_COPY, validate

Side = Annotated[int, Field(gt=0, le=16384)]
Radius = Callable[[np.ndarray], np.ndarray]

_KANNALA_BRANDT = ("equidistant", "equi", "fisheye", "kannala_brandt")
_NARROWEST_FISHEYE = math.radians(140)
_NAMES = {
    "camera_matrix": ("cameramatrix", "k", "mtx", "intrinsicmatrix"),
    "distortion": ("distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "d", "dist"),
    "size": ("resolution", "imagesize", "size", "dim"),
}


class _Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _OpenCv(_Finite):
    camera_matrix: Annotated[list[float], Field(min_length=9, max_length=9)]
    distortion: list[float]
    size: tuple[Side, Side]


class _Kalibr(_Finite):
    camera_model: str
    intrinsics: Annotated[list[float], Field(min_length=4, max_length=6)]
    distortion_model: str = "none"
    distortion_coeffs: list[float] = Field(default_factory=list)
    resolution: tuple[Side, Side]


def read_yaml(path: Path) -> Any:
    """Every value as text, which leaves OpenCV's tags harmless. Its first line is not valid YAML."""
    text = re.sub(r"(?im)^[ \t]*%YAML.*", "", read_text(path, MEBIBYTE))
    try:
        return next(yaml.load_all(text, yaml.BaseLoader), None)  # a ROS topic's echo ends in ---
    except (yaml.YAMLError, RecursionError) as error:
        cause = getattr(error, "problem", None) or "too deeply nested"
        if mark := getattr(error, "problem_mark", None):
            cause += f": line {mark.line + 1}"
        raise EgoposeError(f"{path} is not valid YAML ({cause}); {MEND_OR_COPY}") from None


def read_xml(path: Path) -> Any:
    try:
        root = ElementTree.fromstring(read_text(path, MEBIBYTE).strip())
    except ElementTree.ParseError as error:
        raise EgoposeError(f"{path} is not valid XML ({error}); {MEND_OR_COPY}") from None
    return {node.tag: (node.findtext("data") or node.text or "").split() for node in root}


def foreign_camera(content: Any, path: Path) -> FisheyeCamera:
    if not isinstance(content, dict):
        raise EgoposeError(f"{path} holds no calibration; docs/your-camera.md lists the kinds that are read.")
    cameras = [key for key in content if re.fullmatch(r"cam\d+", str(key))]
    if len(several := cameras or _numbered_matrices(content)) > 1:
        raise EgoposeError(f"{path} holds {' and '.join(several)}; keep only the head-mounted one in a copy.")
    if cameras:
        return _from_kalibr(validate(_Kalibr, content[cameras[0]], path), path)
    keyed = {_letters(key): _flat(value) for key, value in content.items()}
    values = {field: keyed[name] for field, names in _NAMES.items() for name in names[::-1] if name in keyed}
    values.setdefault(
        "size",
        [*(keyed.get("imagewidth") or keyed.get("width", [])), *(keyed.get("imageheight") or keyed.get("height", []))],
    )
    file = validate(_OpenCv, values, f"{path} is no calibration that egopose knows")
    fx, skew, u, _, fy, v = file.camera_matrix[:6]
    if any(file.camera_matrix[6:8]):
        raise EgoposeError(f"{path}: the camera matrix must end in the row 0, 0, 1; it may need transposing.")
    model = _named_model(keyed)
    radius = _kannala_brandt(model or "fisheye", file.distortion, path)
    if model is None and max(file.size) < fx * _NARROWEST_FISHEYE:
        raise EgoposeError(
            f"{path} names no distortion model, and its four terms may be a pinhole's, as it spans only about "
            f"{math.degrees(max(file.size) / fx):.0f}°; if they are cv2.fisheye's, add distortion_model: equidistant."
        )
    return _camera(path, file.size, (u, v), [[fx, skew], [0, fy]], radius)


def _letters(key: object) -> str:
    return re.sub(r"[^a-z]", "", str(key).lower())


def _numbered_matrices(content: dict[Any, Any]) -> list[str]:
    """Such as a stereo pair's K1 and K2, which are one name without their digits."""
    matrices = [str(key) for key, value in content.items() if len(_flat(value)) == 9]
    return max(([key for key in matrices if _letters(key) == name] for name in _NAMES["camera_matrix"]), key=len)


def _named_model(keyed: dict[str, list[Any]]) -> str | None:
    """ROS names it, and OpenCV's calibration sample writes a flag."""
    flag = "".join(map(str, keyed.get("fisheyemodel", [])))
    return "".join(map(str, keyed.get("distortionmodel", []))) or {"0": "pinhole", "1": "fisheye"}.get(flag)


def _flat(value: Any) -> list[Any]:
    """A matrix's numbers, from OpenCV's `data` field or from rows."""
    value = value.get("data", []) if isinstance(value, dict) else value
    rows = value[:16] if isinstance(value, list) else [value]
    return [number for row in rows for number in (row[:16] if isinstance(row, list) else [row])]


def _kannala_brandt(model: str, terms: list[float], path: Path) -> Radius:
    if (other := model.lower() not in _KANNALA_BRANDT) or len(terms) != 4:
        raise EgoposeError(
            f"{path} has {len(terms)} distortion terms{f' of the {model} model' if other else ''}, where a fisheye "
            "has 4 equidistant ones; calibrate with cv2.fisheye or `egopose calibrate`."
        )
    return lambda angle: odd_polynomial(angle, terms)


def _from_kalibr(file: _Kalibr, path: Path) -> FisheyeCamera:
    *shape, fx, fy, u, v = file.intrinsics
    model = file.camera_model.lower()

    def unified(angle: np.ndarray) -> np.ndarray:
        """The double-sphere model; the extended unified and omni models are the same with other terms fixed."""
        shift, alpha, beta = {"ds": (*shape, 1), "eucm": (0, *shape), "omni": (*shape, 0, 1)}[model]
        sine, z = np.sin(angle), shift + np.cos(angle)
        return sine / (alpha * np.sqrt(beta * sine**2 + z**2) + (1 - alpha) * z)

    if model == "pinhole":
        radius = _kannala_brandt(file.distortion_model, file.distortion_coeffs, path)
    elif {"ds": 2, "eucm": 2, "omni": 1}.get(model) == len(shape) and not any(file.distortion_coeffs):
        radius = unified
    else:
        raise EgoposeError(
            f"{path} is {model}-{file.distortion_model}; use pinhole-equi, ds-none, eucm-none or omni-none."
        )
    return _camera(path, file.resolution, (u, v), [[fx, 0], [0, fy]], radius)


def _camera(
    path: Path, size: tuple[int, int], centre: tuple[float, float], matrix: Any, radius: Radius
) -> FisheyeCamera:
    try:
        return FisheyeCamera.from_lens(size, centre, np.array(matrix), radius)
    except ValueError as error:
        raise EgoposeError(f"{path}: {error}; calibrate again.") from None
