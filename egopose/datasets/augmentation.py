"""Random changes to a batch, on its device, that keep its cameras, joints and maps true to its images."""

import math
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Bool, Float
from pydantic import Field
from torch import Tensor

from egopose.bodies.skeleton import indices
from egopose.datasets import appearance
from egopose.datasets.sample import UNLABELLED, Batch
from egopose.datasets.warping import warp
from egopose.geometry.camera import Camera
from egopose.geometry.sampling import map_size
from egopose.geometry.skeleton import MIRRORED
from egopose.io.records import Record

_HEAD_AND_ARMS = indices("head", "neck", "left_shoulder", "right_shoulder", "left_elbow", "right_elbow")
_UPPER_BODY = _HEAD_AND_ARMS + indices("left_wrist", "right_wrist", "left_hip", "right_hip")
_LOTS = (5, 2, 3, 1, appearance.COLOUR_LOTS, appearance.TEXTURE_LOTS, appearance.DETAIL_LOTS)


class Augmentation(Record):
    mirror: bool = True
    rotation: float = Field(0.0, ge=0, le=180)
    """Degrees either way, about the optical axis."""
    zoom: tuple[float, float] = (1.0, 1.0)
    shift: float = Field(0.0, ge=0, le=1)
    """As a share of the image's size."""
    colour: float = Field(0.0, ge=0, lt=1)
    """How far brightness, contrast and saturation may stray from 1."""
    hue: float = Field(0.0, ge=0, le=1)
    """The share of images whose hues are turned by any angle."""
    patches: float = Field(0.0, ge=0, le=1)
    """The share of images with small patches pasted over them. The labels stay those of what is underneath."""
    detail: float = Field(0.0, ge=0, le=1)
    """The share of images that get hairs, specks, creases, ribs and stray outlines, as real surfaces have."""
    texture: float = Field(0.0, ge=0, le=1)
    """The share of images that get other shading, grain, sharpness and tones, so that a renderer's are not learnt."""
    extreme_crops: float = Field(0.0, ge=0, le=1)
    """The share of crops of another person that close in on their upper body, or on their head and arms."""
    motion_blur: float = Field(0.0, ge=0, le=1)
    """The share of images that are smeared along a line."""

    def __call__(self, batch: Batch, seed: int, first: int) -> Batch:
        return self.apply(batch, *self.draw(batch, seed, first))

    def draw(self, batch: Batch, seed: int, first: int) -> tuple[Tensor, appearance.Noise | None]:
        """The samples are numbered from `first`, and each one's lots depend only on its number and the seed."""
        rng = np.random.Generator(np.random.PCG64(seed).advance(first * sum(_LOTS)))
        count, device = len(batch.image), batch.image.device
        lots = torch.from_numpy(rng.random((count, sum(_LOTS)))).float().to(device)
        if not (self.texture or self.patches or self.detail):
            return lots, None
        return lots, appearance.draw_noise(count, batch.camera.size, int(rng.integers(2**31)), device)

    def apply(self, batch: Batch, lots: Tensor, noise: appearance.Noise | None) -> Batch:
        """Nothing here is random, so it compiles."""
        place, crop, smear, patches, colour, texture, detail = lots.split(_LOTS, 1)
        mirror, angle = (place[:, 0] < 0.5) & self.mirror, (2 * place[:, 1] - 1) * math.radians(self.rotation)
        zoom = self.zoom[0] + place[:, 2] * (self.zoom[1] - self.zoom[0])
        batch = move(batch, mirror, angle, zoom, (2 * place[:, 3:] - 1) * self.shift * _sides(batch))
        if self.extreme_crops and batch.body:
            batch = _close_in(batch, crop[:, 0] < self.extreme_crops, crop[:, 1] < 0.5)
        images = batch.image.permute(0, 3, 1, 2).contiguous().float()
        if self.patches and noise:
            images = appearance.patch(images, patches[:, 0], noise.patches, self.patches)
        if self.detail and noise:
            images = appearance.engrave(images, detail, noise.detail, self.detail)
        if self.motion_blur:
            images = appearance.smear(images, smear[:, 1] * (smear[:, 0] < self.motion_blur), smear[:, 2] * math.pi)
        if self.texture and noise:
            images = appearance.retexture(images, texture, noise.texture, self.texture)
        if self.colour or self.hue:
            images = appearance.recolour(images, colour, self.colour, self.hue)
        return replace(batch, image=torch.stack(images.add_(0.5).clamp_(0, 255).byte().unbind(1), -1))


def move(
    batch: Batch,
    mirror: Bool[Tensor, "batch"],
    angle: Float[Tensor, "batch"],
    zoom: Float[Tensor, "batch"],
    shift: Float[Tensor, "batch 2"],
) -> Batch:
    """Mirror the world, turn it about the optical axis, then zoom and shift the image."""
    turn = torch.eye(3, device=angle.device).repeat(len(angle), 1, 1)
    turn[:, :2, :2] = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    change = turn.clone()
    change[:, :, 0] *= torch.where(mirror, -1, 1)[:, None]
    batch = _mirror_labels(batch, mirror)
    camera = batch.camera.mirrored(mirror).zoomed(zoom, shift)
    old_from_new = _grid_from_sensor(batch.camera) @ change.double().mT @ _inverse(_grid_from_sensor(camera))

    def warp_label(maps: Tensor) -> Tensor:
        no_sample_has_it = map_size(maps) == (1, 1)
        return maps if no_sample_has_it else warp(maps[..., None], old_from_new)[..., 0]

    return replace(
        batch,
        image=warp(batch.image, old_from_new, smooth=True),
        camera=camera,
        joints=batch.joints @ change.mT,
        mask=UNLABELLED - warp_label(UNLABELLED - batch.mask),  # so that the outside is unlabelled
        depth_with_body=warp_label(batch.depth_with_body),
        scene_depth=warp_label(batch.scene_depth),
        body=batch.body and batch.body.mirrored(mirror).turned(turn),
        floor=(change @ batch.floor[..., None])[..., 0],
    )


def _mirror_labels(batch: Batch, mirror: Tensor) -> Batch:
    """Left becomes right. LIP numbers its left and right arms, legs and shoes 14 to 19, in pairs."""
    mirror = mirror[:, None, None]
    mask = batch.mask ^ ((batch.mask >= 14) & (batch.mask < 20) & mirror).byte()
    return replace(batch, joints=batch.joints[:, MIRRORED].where(mirror, batch.joints), mask=mask)


def _close_in(batch: Batch, chosen: Tensor, upper_body: Tensor) -> Batch:
    assert batch.body
    sides, centre = _sides(batch), batch.camera.centre.float()
    pixels = batch.camera.project(batch.body.joints).clamp(min=0).minimum(sides)
    boxes = (torch.stack(pixels[:, joints].aminmax(dim=1)) for joints in (_UPPER_BODY, _HEAD_AND_ARMS))
    low, high = torch.where(upper_body[:, None], *boxes)
    zoom = (sides.min() / (1.4 * (high - low).amax(1) + 1)).clamp(1, 4).where(chosen, 1)
    shift = (sides - 1) / 2 - centre - zoom[:, None] * ((low + high) / 2 - centre)
    return move(batch, torch.zeros_like(chosen), 0 * zoom, zoom, shift * chosen[:, None])


def _sides(batch: Batch) -> Tensor:
    return batch.floor.new_tensor(batch.camera.size)


def _grid_from_sensor(camera: Camera) -> Tensor:
    """To coordinates that run from −1 to 1 across the image."""
    half = camera.centre.new_tensor(camera.size) / 2
    top = torch.cat([camera.pixel_from_sensor, (camera.centre + 0.5 - half)[..., None]], -1) / half[:, None]
    return torch.cat([top, half.new_tensor([0, 0, 1]).expand(len(top), 1, 3)], 1)


def _inverse(matrices: Tensor) -> Tensor:
    """By cofactors, since the library's solvers may wait for a GPU."""
    cofactors = torch.linalg.cross(matrices.roll(-1, 1), matrices.roll(1, 1))
    return cofactors.mT / (cofactors[:, 0] * matrices[:, 0]).sum(1)[:, None, None]
