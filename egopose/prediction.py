"""The estimator contract: frames and their cameras in, typed predictions out."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.reduction import ForkingPickler
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Float
from torch import Tensor

from egopose.geometry.camera import Camera
from egopose.geometry.resampling import resample, resample_estimate
from egopose.io.images import DepthMap, Rgb


@dataclass(frozen=True)
class Maps:
    """Pixel-aligned maps. Each spans the whole image of `camera`, at a resolution of its own."""

    camera: Camera
    mask: Bool[np.ndarray, "height width"] | None = None
    depth_with_body: DepthMap | None = None
    scene_depth: DepthMap | None = None
    interpolates: bool = True
    """Else the nearest cell is taken, as SceneEgo's authors do with the maps of their weights."""

    def moved(self, values: np.ndarray, camera: Camera) -> np.ndarray:
        """One of the maps, in the pixels of another camera at the same place, such as the frame's."""
        return (resample_estimate if self.interpolates else resample)(values, self.camera, camera)

    def through(self, camera: Camera) -> Maps:
        """All the maps, moved."""
        maps = self.mask, self.depth_with_body, self.scene_depth
        mask, with_body, scene = (None if each is None else self.moved(each, camera) for each in maps)
        return Maps(camera, mask, with_body, scene, self.interpolates)


@dataclass(frozen=True)
class Frame:
    image: Rgb
    camera: Camera
    """Of this image, at its own size."""
    scene: Maps | None = None
    """Used in place of the scene that the model would estimate."""
    body_height: float | None = None


@dataclass(frozen=True)
class Prediction:
    """A model without a pose part leaves the first three as None."""

    joints: Float[Tensor, "15 3"] | None
    """Metres, in the camera's frame."""
    pixels: Float[Tensor, "15 2"] | None
    """In the input's own pixels."""
    confidence: Float[Tensor, "15"] | None
    maps: Maps
    shows_wearer: bool = True
    """False where the mask finds next to no body, so that the joints mean nothing."""
    depth_too_sparse: bool = False
    """True where the given depth covered too little of the scene, and the model's own was used."""


# Between processes, PyTorch would hold a file open for each tensor, and run out after a few hundred predictions.
ForkingPickler.register(Prediction, lambda found: (pickle.loads, (pickle.dumps(found),)))


class Predictor(Protocol):
    def predict(self, frames: Sequence[Frame]) -> list[Prediction]: ...
