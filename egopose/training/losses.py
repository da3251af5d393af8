"""Loss terms. Each is a mean over the pixels or joints that have a label."""

import torch
from jaxtyping import Bool, Float, UInt8
from torch import Tensor
from torch.nn import functional

from egopose.datasets.sample import UNLABELLED
from egopose.geometry.camera import Camera
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.sampling import cell_pixels, map_size
from egopose.geometry.voxels import VoxelGrid
from egopose.networks.layers import enlarge

Map = Float[Tensor, "batch height width"]

# The spread of a target heatmap, as a share of the image's width.
HEATMAP_SIGMA = 0.02


def masked_mean(values: Tensor, valid: Bool[Tensor, "..."]) -> Tensor:
    return (values * valid).sum() / valid.expand_as(values).sum().clamp(min=1)


def cell_areas(camera: Camera, maps: Map) -> Map:
    """How much of an equidistant fisheye's frame each cell covers, against a mean of one inside the field.

    Maps are used and scored in the frame, most of which a foveated view squeezes into its rim.
    """
    rays = camera.resized(map_size(maps)).pixel_rays().expand(len(maps), -1, -1, -1)
    angles = torch.atan2(rays[..., :2].norm(dim=-1), rays[..., 2])
    places = functional.normalize(rays[..., :2], dim=-1) * angles[..., None]
    down, across = torch.gradient(places, dim=(1, 2))
    areas = (across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]).abs()
    inside = angles < camera.max_angle.float().reshape(-1, 1, 1)
    return (areas / masked_mean(areas, inside)).where(inside, 1)


def sobel(depth: Map) -> Float[Tensor, "2 batch height width"]:
    """Unnormalised gradients along x and y, with zero padding."""
    padded = functional.pad(depth, (1, 1, 1, 1))
    across, down = padded[..., :-2] - padded[..., 2:], padded[:, :-2] - padded[:, 2:]
    return torch.stack(
        [across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:], down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]]
    )


def hu_depth_losses(predicted: Map, truth: Map) -> dict[str, Tensor]:
    """ln(|error| + 0.5) on depth and on its two gradients, and 1 − cos between the surface normals."""
    valid = truth > 0
    neighbours_valid = functional.max_pool2d((~valid).float(), 3, 1, 1) == 0
    slopes, true_slopes = sobel(predicted), sobel(truth)
    lengths = ((slopes.square().sum(0) + 1) * (true_slopes.square().sum(0) + 1)).sqrt()
    cosine = ((slopes * true_slopes).sum(0) + 1) / lengths
    return {
        "depth": masked_mean(((predicted - truth).abs() + 0.5).log(), valid),
        "gradient": masked_mean(((slopes - true_slopes).abs() + 0.5).log().sum(0), neighbours_valid),
        "normal": masked_mean((1 - cosine).abs(), neighbours_valid),
    }


def log_depth_losses(predicted: Map, truth: Map, areas: Map | float = 1) -> dict[str, Tensor]:
    """The relative error, and how that of log depth changes over one and four pixels, which keeps edges sharp."""
    valid = truth > 0
    error = predicted.log() - truth.where(valid, 1).log()
    # Anything farther than the labels reach is as good as their limit.
    error = error.where((truth < MAX_DEPTH) | (error < 0), 0)
    edges = [
        masked_mean(
            error[:, ::step, ::step].diff(dim=axis).abs(), ~(~valid[:, ::step, ::step]).unfold(axis, 2, 1).any(-1)
        )
        for step in (1, 4)
        for axis in (1, 2)
    ]
    # Near the truth this is the relative error, in which to overlook a near thing costs more than to imagine one.
    relative = error.clamp(max=1).expm1().abs() + (error - 1).clamp(min=0)
    return {"scene": masked_mean(relative * areas, valid), "scene_edges": torch.stack(edges).mean()}


def mask_losses(logits: Map, mask: UInt8[Tensor, "batch rows columns"], areas: Map | float = 1) -> dict[str, Tensor]:
    """Against the share of each cell that the body covers: binary cross-entropy, and one minus a soft IoU."""
    labelled = mask != UNLABELLED
    labels = torch.stack([(mask > 0) & labelled, labelled], 1).float()
    body, weight = functional.adaptive_avg_pool2d(labels, map_size(logits)[::-1]).unbind(1)
    entropy, ours = functional.binary_cross_entropy_with_logits(logits, body, reduction="none"), logits.sigmoid()
    known = weight == 1
    wrong, union = ((values * areas * known).sum((1, 2)) for values in ((ours - body).abs(), ours.maximum(body)))
    return {
        "mask": masked_mean(entropy * areas, known),
        "overlap": masked_mean(wrong / (union + 1), body.any(2).any(1)),
    }


def segmentation_loss(
    logits: Float[Tensor, "batch classes rows columns"], mask: UInt8[Tensor, "batch height width"]
) -> Tensor:
    """Cross-entropy on enlarged logits. With two classes, all body parts are one."""
    labels = mask.long().clamp(max=logits.shape[1] - 1)
    log_probabilities = enlarge(logits.contiguous(), mask.shape[1:]).log_softmax(1)
    return masked_mean(-log_probabilities.gather(1, labels[:, None])[:, 0], mask != UNLABELLED)


def heatmap_loss(
    logits: Float[Tensor, "batch 15 rows columns"], joints: Float[Tensor, "batch 15 3"], camera: Camera
) -> Tensor:
    """Cross-entropy against a Gaussian at the projection of each joint that is in view."""
    pixels, in_view = camera.locate(joints)
    cells = cell_pixels(logits, camera.size).unflatten(0, logits.shape[2:])
    squared = (cells[0, :, 0] - pixels[..., :1]).square(), (cells[:, 0, 1] - pixels[..., 1:]).square()
    # The clamp keeps the tails out of the denormal range, where CPUs crawl.
    across, down = ((-0.5 * s / (HEATMAP_SIGMA * camera.size[0]) ** 2).clamp(min=-20).softmax(-1) for s in squared)
    target = (down[..., None] * across[:, :, None]).flatten(2)
    entropy = -(target * logits.flatten(2).log_softmax(-1)).sum(-1)
    return masked_mean(entropy, in_view)


def volume_loss(
    logits: Float[Tensor, "batch 15 voxels"], joints: Float[Tensor, "batch 15 3"], grid: VoxelGrid
) -> Tensor:
    """The negative log-probability of the voxel nearest each joint."""
    index, inside = grid.nearest(joints)
    return masked_mean(logits.logsumexp(-1) - logits.gather(-1, index[..., None])[..., 0], inside)
