"""The loss terms of whichever outputs a pose network gives."""

import torch
from torch import Tensor
from torch.nn import functional

from egopose.datasets.sample import UNLABELLED, Batch
from egopose.geometry.contact import distance_behind
from egopose.geometry.sampling import map_size, resize_maps
from egopose.geometry.skeleton import bone_lengths
from egopose.networks.pose import PoseOutput
from egopose.training.losses import cell_areas, heatmap_loss, log_depth_losses, mask_losses, masked_mean, volume_loss

CONFIDENT_WITHIN = 0.1
"""A learnt confidence is the probability that the joint is within this many metres."""

# Stands in for a missing pose: behind the camera and outside the cube, where no term looks.
_NOWHERE = (0.0, 0.0, -1.0)


def pose_losses(output: PoseOutput, batch: Batch) -> dict[str, Tensor]:
    known = batch.joints.isfinite().all(-1)
    truth = batch.joints.where(known[..., None], batch.joints.new_tensor(_NOWHERE))
    errors, whole = (output.joints - truth).norm(dim=-1), known.all(-1, keepdim=True)
    terms = {
        "joints": masked_mean((output.joints - truth).abs().mean(-1), known),
        "distance": masked_mean(errors, known),
        # The bones of the difference are the errors of the bones, in length and direction.
        "bones": masked_mean(bone_lengths(output.joints - truth), whole),
        # Unsure of a bone's direction, a network would otherwise shorten it.
        "lengths": masked_mean((bone_lengths(output.joints) - bone_lengths(truth)).abs(), whole),
    }
    if output.volume_logits is not None and output.grid is not None:
        terms["volume"] = volume_loss(output.volume_logits, truth, output.grid)
    if output.heatmap_logits is not None:
        terms["heatmap"] = heatmap_loss(output.heatmap_logits, truth, batch.camera)
    if output.first_joints is not None:
        terms |= _ray_and_range(output.first_joints, truth, known & batch.camera.sees(truth))
    if output.confidence_logits is not None:
        close = ((errors < CONFIDENT_WITHIN) & known).float()
        entropy = functional.binary_cross_entropy_with_logits(output.confidence_logits, close, reduction="none")
        # A frame without a pose teaches doubt only if its mask shows that no one is there.
        empty = (batch.mask == 0).flatten(1).any(1) & ~((batch.mask > 0) & (batch.mask != UNLABELLED)).flatten(1).any(1)
        terms["confidence"] = masked_mean(entropy, known | empty[:, None])
    if output.mask_logits is not None:
        terms |= mask_losses(output.mask_logits, batch.mask, cell_areas(batch.camera, output.mask_logits))
    if output.body_depth is not None:
        mask, depth = (resize_maps(maps, map_size(output.body_depth)) for maps in (batch.mask, batch.depth_with_body))
        on_body = (mask > 0) & (mask != UNLABELLED) & (depth > 0)
        terms["body_depth"] = masked_mean((output.body_depth / depth.where(on_body, 1)).log().abs(), on_body)
    if output.floor is not None:
        terms["floor"] = masked_mean((output.floor - batch.floor).norm(dim=-1), batch.floor.any(-1))
    if output.scene_depth is not None:
        depth = resize_maps(batch.scene_depth, map_size(output.scene_depth))
        terms |= log_depth_losses(output.scene_depth, depth, cell_areas(batch.camera, depth))
        ours, theirs = (distance_behind(pose, batch.scene_depth, batch.camera) for pose in (output.joints, truth))
        # A foot under a table is behind a surface without being inside it.
        terms["penetration"] = masked_mean(ours.clamp(0, 0.3), known & (theirs < 0))
    return terms


def _ray_and_range(joints: Tensor, truth: Tensor, seen: Tensor) -> dict[str, Tensor]:
    """A joint's direction and its distance, apart, so that near joints count as much as far ones."""
    ours, theirs = (functional.normalize(pose, dim=-1) for pose in (joints, truth))
    ratio = joints.norm(dim=-1) / truth.norm(dim=-1).clamp(min=0.01)
    return {"ray": masked_mean((ours - theirs).norm(dim=-1), seen), "range": masked_mean(torch.log(ratio).abs(), seen)}
