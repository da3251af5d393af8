"""The one record that every reader yields: metres, camera frame, RGB, distance along the ray."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal

import numpy as np
import roma
import torch
from jaxtyping import Bool, Float, Float32, UInt8
from torch import Tensor

from egopose.bodies.skeleton import BODY_JOINTS, MIRRORED_BODY, SHAPE_VALUES
from egopose.geometry.camera import Camera
from egopose.geometry.skeleton import JOINT_COUNT
from egopose.io.images import DepthMap, Rgb
from egopose.prediction import Maps

Label = Literal["joints", "mask", "depth_with_body", "scene_depth", "body"]
MAP_LABELS: tuple[Label, ...] = ("mask", "depth_with_body", "scene_depth")

UNLABELLED = 255
"""In a mask. 0 is the background, and any other value the body or a part of it."""


@dataclass(frozen=True)
class BodyLabels:
    """Another person, on the body models' skeleton: arrays in a sample, and tensors in a batch. NaN is unknown."""

    joints: Any
    """(22, 3)"""
    rotations: Any = field(default_factory=lambda: np.full((len(BODY_JOINTS), 3), np.nan, np.float32))
    shape: Any = field(default_factory=lambda: np.full(SHAPE_VALUES, np.nan, np.float32))

    def mirrored(self, where: Bool[Tensor, "batch"]) -> BodyLabels:
        """Of a batch."""
        flip, where = self.joints.new_tensor([-1, 1, 1]), where[:, None, None]
        joints, rotations = self.joints[:, MIRRORED_BODY] * flip, self.rotations[:, MIRRORED_BODY] * -flip
        return BodyLabels(joints.where(where, self.joints), rotations.where(where, self.rotations), self.shape)

    def turned(self, rotation: Any) -> BodyLabels:
        joints, rotations, rotation = (torch.as_tensor(v).float() for v in (self.joints, self.rotations, rotation))
        root = rotations[..., :1, :]
        turned = roma.rotmat_to_rotvec(rotation[..., None, :, :] @ roma.rotvec_to_rotmat(root.nan_to_num()))
        joints, rotations = (
            joints @ rotation.mT,
            torch.cat([turned.where(root.isfinite(), root), rotations[..., 1:, :]], -2),
        )
        if isinstance(self.joints, Tensor):
            return BodyLabels(joints, rotations, self.shape)
        return BodyLabels(joints.numpy(), rotations.numpy(), self.shape)

    @staticmethod
    def collate(bodies: Sequence[BodyLabels]) -> BodyLabels:
        return BodyLabels(
            *(torch.from_numpy(np.stack([getattr(b, f.name) for b in bodies])) for f in fields(BodyLabels))
        )


@dataclass(frozen=True)
class Sample:
    """Each map spans the whole image, at a resolution of its own."""

    image: Rgb
    camera: Camera
    joints: Float32[np.ndarray, "15 3"] | None = None
    mask: UInt8[np.ndarray, "height width"] | None = None
    depth_with_body: DepthMap | None = None
    scene_depth: DepthMap | None = None
    body_height: float | None = None
    floor: Float32[np.ndarray, "3"] | None = None
    """The point of the floor straight below the camera."""
    body: BodyLabels | None = None

    def maps(self) -> Maps:
        body = None if self.mask is None else (self.mask > 0) & (self.mask != UNLABELLED)
        return Maps(self.camera, body, self.depth_with_body, self.scene_depth)


@dataclass
class Batch:
    """Samples of one size. A missing label reads as unknown: NaN joints, an unlabelled mask, else zero."""

    image: UInt8[Tensor, "batch height width 3"]
    camera: Any
    """A batched `Camera`."""
    joints: Float[Tensor, "batch 15 3"]
    mask: UInt8[Tensor, "batch height width"]
    depth_with_body: Float[Tensor, "batch rows columns"]
    scene_depth: Float[Tensor, "batch rows columns"]
    body_height: Float[Tensor, "batch"]
    floor: Float[Tensor, "batch 3"]
    body: BodyLabels | None = None

    @staticmethod
    def collate(samples: Sequence[Sample]) -> Batch:
        def stack(name: str, unknown: float, dtype: type, shape: tuple[int, ...]) -> Tensor:
            values = [getattr(sample, name) for sample in samples]
            shape = next((np.shape(value) for value in values if value is not None), shape)
            filled = [np.full(shape, unknown, dtype) if value is None else value for value in values]
            return torch.from_numpy(np.stack(filled, dtype=dtype))

        return Batch(
            torch.from_numpy(np.stack([sample.image for sample in samples])),
            Camera.stack([sample.camera for sample in samples]),
            stack("joints", np.nan, np.float32, (JOINT_COUNT, 3)),
            stack("mask", UNLABELLED, np.uint8, (1, 1)),
            stack("depth_with_body", 0, np.float32, (1, 1)),
            stack("scene_depth", 0, np.float32, (1, 1)),
            stack("body_height", 0, np.float32, ()),
            stack("floor", 0, np.float32, (3,)),
            BodyLabels.collate(bodies) if (bodies := [sample.body for sample in samples if sample.body]) else None,
        )

    def map(self, change: Callable[[Tensor], Any]) -> Batch:
        """Every tensor changed, those of the cameras and bodies too."""
        return _changed(self, change)

    def tensors(self) -> list[Tensor]:
        found: list[Tensor] = []
        self.map(found.append)
        return found

    def to(self, device: torch.device | str, **options: Any) -> Batch:
        return self.map(lambda values: values.to(device))


def _changed(value: Any, change: Callable[[Tensor], Any]) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if not is_dataclass(value) or isinstance(value, type):
        return value
    return replace(value, **{part.name: _changed(getattr(value, part.name), change) for part in fields(value)})
