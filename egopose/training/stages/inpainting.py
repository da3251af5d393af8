"""The scene's depth behind the body. The depth network is fine-tuned along with the UNet."""

import cv2
import numpy as np
import torch
from torch import Tensor

from egopose.datasets.sample import UNLABELLED, Batch
from egopose.evaluation.map_metrics import depth_errors
from egopose.geometry.camera import Size
from egopose.geometry.sampling import resize_maps
from egopose.models.card import Architecture
from egopose.networks.inpainting import InpaintingUNet
from egopose.training.losses import masked_mean
from egopose.training.stages.base import Needs, Stage, Validation
from egopose.viz.maps import colour_depth

_FILLS = {"": "inpainted", "masked_input_": "masked", "opencv_": "opencv"}


class InpaintingStage(Stage):
    metric_names = ("abs_rel", *(f"{fill}{error}_behind_body" for fill in _FILLS for error in ("abs_rel", "rmse")))
    also_tunes = ("depth",)

    @staticmethod
    def needs(architecture: Architecture) -> Needs:
        return Needs("inpainting", ("scene_depth",), after=("depth", "segmentation"))

    @property
    def unet(self) -> InpaintingUNet:
        unet = self.pipeline.parts["inpainting"]
        assert isinstance(unet, InpaintingUNet)
        return unet

    def depth_size(self) -> Size:
        return self.unet.size

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        depth, mask = self.unet.fit_inputs(self.pipeline.run("depth", batch.image), self._mask(batch))
        filled, known = self.unet(depth, mask), batch.scene_depth > 0
        return {
            "scene": masked_mean((filled - batch.scene_depth).square(), known),
            "consistency": masked_mean((filled - depth).square(), known & ~mask),
        }

    def validate(self, batch: Batch) -> Validation:
        """As at test time, from the predicted mask; beside it, the two fills that need no training."""
        depth, mask = self.unet.fit_inputs(self.pipeline.run("depth", batch.image), self.pipeline.mask(batch.image))
        truth = batch.scene_depth
        maps = {
            "masked": depth * ~mask,
            "opencv": _opencv_inpaint(depth, mask | (truth == 0)),
            "inpainted": self.unet(depth, mask),
        }
        behind_body = truth * resize_maps(self._mask(batch), self.unet.size)
        metrics = depth_errors(maps["inpainted"], truth)
        for prefix, fill in _FILLS.items():
            metrics |= {
                f"{prefix}{name}_behind_body": error for name, error in depth_errors(maps[fill], behind_body).items()
            }
        return Validation(
            metrics,
            lambda n: [
                batch.image[n].numpy(force=True),
                *(colour_depth(m[n] * (truth[n] > 0)) for m in (*maps.values(), truth)),
            ],
        )

    def _mask(self, batch: Batch) -> Tensor:
        """The label where a frame has one, else the segmentation network's mask."""
        mask = resize_maps((batch.mask > 0) & (batch.mask != UNLABELLED), self.unet.size)
        unlabelled = (batch.mask == UNLABELLED).flatten(1).all(1)
        if unlabelled.any():
            mask[unlabelled] = resize_maps(self.pipeline.mask(batch.image[unlabelled]), self.unet.size)
        return mask


def _opencv_inpaint(depth: Tensor, holes: Tensor) -> Tensor:
    """Navier–Stokes; OpenCV's other method assumes 8-bit values, and ripples on metres."""
    pairs = zip(depth.numpy(force=True), holes.numpy(force=True).astype(np.uint8), strict=True)
    return torch.from_numpy(np.stack([cv2.inpaint(values, hole, 3, cv2.INPAINT_NS) for values, hole in pairs])).to(
        depth
    )
