"""A model's parts as one module, from images to maps and joints. Training and inference both run this."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import torch
from jaxtyping import Bool, Float, UInt8
from torch import Tensor, nn
from torch.nn import functional

from egopose.geometry.camera import Camera
from egopose.geometry.sampling import map_size, resize_maps
from egopose.models.card import Architecture, PartName, SceneInput
from egopose.networks.body_regressor import BodyEstimate
from egopose.networks.exposure import even_exposure, is_blank
from egopose.networks.layers import enlarge
from egopose.networks.pose import PoseInput, PoseOutput
from egopose.networks.registry import build_network

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

Views = UInt8[Tensor, "batch height width 3"] | Mapping[PartName, UInt8[Tensor, "batch height width 3"]]
"""Framed RGB images: one batch that every part resizes for itself, or one for each part."""


@dataclass(frozen=True)
class SceneMaps:
    mask: Bool[Tensor, "batch height width"] | None = None
    depth_with_body: Float[Tensor, "batch height width"] | None = None
    scene_depth: Float[Tensor, "batch height width"] | None = None

    def pose_input(self, kind: SceneInput) -> Tensor | None:
        """The depth map of that kind, if these maps hold what it takes."""
        if kind == "none":
            return None
        if kind == "with_body":
            return self.depth_with_body
        if kind != "masked":
            return self.scene_depth
        if self.mask is None or self.depth_with_body is None:
            return None
        return self.depth_with_body * ~resize_maps(self.mask, map_size(self.depth_with_body))

    def over(self, other: SceneMaps) -> SceneMaps:
        """These maps, with the missing ones taken from `other`."""
        pairs = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return SceneMaps(*(theirs if ours is None else ours for ours, theirs in pairs))


class Pipeline(nn.Module):
    def __init__(self, architecture: Architecture, networks: Mapping[PartName, nn.Module] | None = None) -> None:
        """Parts that `networks` lacks are built with random weights."""
        super().__init__()
        self.architecture = architecture
        self.parts = nn.ModuleDict()
        for name, spec in architecture.parts.items():
            self.parts[name] = (
                networks[name] if networks and name in networks else build_network(spec.network, spec.settings)
            )

    def channels_last(self) -> Self:
        """The layout in which eager convolutions are fastest."""
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
                module.to(memory_format=torch.channels_last)
        return self

    def normalised(self, name: PartName, views: Views) -> Float[Tensor, "batch 3 height width"]:
        spec = self.architecture.parts[name]
        images = _images_of(name, views).float()
        if spec.image_size and map_size(images) != spec.image_size:
            images = functional.interpolate(images, spec.image_size[::-1], mode="bilinear", antialias=True)
        if spec.evens_exposure:
            images = even_exposure(images)
        if spec.channels == "bgr":
            images = images.flip(1)
        mean, deviation = (
            images.new_tensor(values)[:, None, None] * 255 for values in (IMAGENET_MEAN, IMAGENET_DEVIATION)
        )
        return (images - mean) / deviation

    def run(self, name: PartName, views: Views) -> Tensor:
        """The output of a part that takes only the image."""
        return self.parts[name](self.normalised(name, views))

    def mask(self, views: Views) -> Bool[Tensor, "batch height width"]:
        size = self.architecture.parts["segmentation"].image_size
        assert size is not None
        return logits_to_mask(enlarge(self.run("segmentation", views), size[::-1]))

    def scene(self, views: Views) -> SceneMaps:
        """Every map that this model has parts for."""
        mask = self.mask(views) if "segmentation" in self.parts else None
        depth = self.run("depth", views) if "depth" in self.parts else None
        if "direct_depth" in self.parts:
            return SceneMaps(mask, depth, self.run("direct_depth", views))
        can_inpaint = "inpainting" in self.parts and mask is not None and depth is not None
        return SceneMaps(mask, depth, self.parts["inpainting"](depth, mask) if can_inpaint else None)

    def pose(self, views: Views, camera: Camera, scene: SceneMaps, body_height: Tensor | None = None) -> PoseOutput:
        """`camera` is that of the views, at any size."""
        images = self.normalised("pose", views)
        depth = scene.pose_input(self.architecture.scene_input)
        if depth is not None:
            depth = resize_maps(depth, (self.architecture.parts["pose"].scene_side,) * 2)
        return self.parts["pose"](PoseInput(images, camera.resized(map_size(images)), depth, body_height))

    def body(self, views: Views, camera: Camera) -> BodyEstimate:
        images = self.normalised("interactee", views)
        return self.parts["interactee"](images, camera.resized(map_size(images)))

    def forward(
        self, views: Views, camera: Camera, given: SceneMaps, body_height: Tensor | None = None
    ) -> tuple[PoseOutput | None, SceneMaps]:
        """From images to joints and maps. Parts whose work is `given` are not run."""
        suffices = given.pose_input(self.architecture.scene_input) is not None
        scene = given if suffices else given.over(self.scene(views))
        if "pose" not in self.parts:
            return None, scene
        output = self.pose(views, camera, scene, body_height)
        size = self.architecture.parts["pose"].image_size
        assert size is not None
        mask = None if output.mask_logits is None else resize_maps(output.mask_logits, size, "bilinear") > 0
        if mask is not None:
            mask = mask & ~is_blank(_images_of("pose", views))[:, None, None]
        return output, scene.over(SceneMaps(mask, scene_depth=output.scene_depth))


def _images_of(name: PartName, views: Views) -> UInt8[Tensor, "batch 3 height width"]:
    return (views if isinstance(views, Tensor) else views[name]).permute(0, 3, 1, 2)


def logits_to_mask(logits: Float[Tensor, "batch classes height width"]) -> Bool[Tensor, "batch height width"]:
    """The body is every class but the first."""
    return logits[:, 1:].logsumexp(1) > logits[:, 0]
