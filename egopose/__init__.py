"""Scene-aware egocentric 3D human pose from one head-mounted fisheye camera."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Read by the libraries on import, so they are set before anything else loads.
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages: far fewer faults on large tensors
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(2**26))

if TYPE_CHECKING:
    from egopose.errors import EgoposeError
    from egopose.geometry.camera import Camera, EquisolidCamera, PinholeCamera
    from egopose.geometry.fisheye import FisheyeCamera
    from egopose.geometry.skeleton import JOINT_NAMES
    from egopose.inference.loading import load
    from egopose.inference.streaming import stream
    from egopose.prediction import Prediction

__all__ = [
    "JOINT_NAMES",
    "Camera",
    "EgoposeError",
    "EquisolidCamera",
    "FisheyeCamera",
    "PinholeCamera",
    "Prediction",
    "load",
    "stream",
]

_HOMES = {
    "JOINT_NAMES": "geometry.skeleton",
    "Camera": "geometry.camera",
    "EgoposeError": "errors",
    "EquisolidCamera": "geometry.camera",
    "FisheyeCamera": "geometry.fisheye",
    "PinholeCamera": "geometry.camera",
    "Prediction": "prediction",
    "load": "inference.loading",
    "stream": "inference.streaming",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `egopose --help` does not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'egopose' has no attribute {name!r}")
    return getattr(import_module(f"egopose.{_HOMES[name]}"), name)
