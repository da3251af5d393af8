"""Affine warps of a batch of maps, with zero outside. Matrices are in coordinates from −1 to 1 across the maps."""

import cv2
import numpy as np
import torch
from jaxtyping import Float, Shaped
from torch import Tensor
from torch.nn import functional

Maps = Shaped[Tensor, "batch height width channels"]
Matrices = Float[Tensor, "batch 3 3"]


def warp(maps: Maps, old_from_new: Matrices, smooth: bool = False) -> Maps:
    """On a CPU, OpenCV is several times faster than PyTorch."""
    return (warp_with_opencv if maps.is_cpu else warp_with_torch)(maps, old_from_new, smooth)


def warp_with_opencv(maps: Maps, old_from_new: Matrices, smooth: bool) -> Maps:
    _, height, width, _ = maps.shape
    pixel_from_grid = np.array([[width, 0, width - 1], [0, height, height - 1], [0, 0, 2]]) / 2
    matrices = pixel_from_grid @ old_from_new.numpy() @ np.linalg.inv(pixel_from_grid)
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST)
    pairs = zip(maps.numpy(), matrices, strict=True)
    warped = [cv2.warpAffine(values, matrix[:2], (width, height), flags=flags) for values, matrix in pairs]
    return torch.from_numpy(np.stack(warped)).view(maps.shape)


def warp_with_torch(maps: Maps, old_from_new: Matrices, smooth: bool) -> Maps:
    planes = maps.permute(0, 3, 1, 2).float()
    grid = functional.affine_grid(old_from_new[:, :2].float(), list(planes.shape), align_corners=False)
    warped = functional.grid_sample(planes, grid, "bilinear" if smooth else "nearest", align_corners=False)
    return (warped if maps.is_floating_point() else warped.round()).to(maps.dtype).permute(0, 2, 3, 1)
