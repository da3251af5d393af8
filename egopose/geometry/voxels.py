"""The cube of voxels that hangs below the camera."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor


@dataclass(frozen=True)
class VoxelGrid:
    """`resolution`³ points, axes ordered x, y, z, with the camera at the centre of the top face."""

    side: float
    resolution: int
    spans_corners: bool = False
    """Space the points side/(N−1) apart, as the released weights do, instead of side/N."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.resolution,) * 3

    @property
    def pitch(self) -> float:
        return self.side / (self.resolution - self.spans_corners)

    @property
    def corner(self) -> tuple[float, float, float]:
        return -self.side / 2, -self.side / 2, 0.0

    def points(self) -> Float[Tensor, "voxels 3"]:
        steps = torch.arange(self.resolution) * self.pitch
        return torch.cartesian_prod(steps, steps, steps) + torch.tensor(self.corner)

    def nearest(self, points: Float[Tensor, "*shape 3"]) -> tuple[Int[Tensor, "*shape"], Bool[Tensor, "*shape"]]:
        """The flat index of each point's nearest voxel, and whether the point is in the cube."""
        cells = ((points - points.new_tensor(self.corner)) / self.pitch).round().long()
        inside = ((cells >= 0) & (cells < self.resolution)).all(-1)
        x, y, z = cells.clamp(0, self.resolution - 1).unbind(-1)
        return (x * self.resolution + y) * self.resolution + z, inside

    def voxelise(
        self, points: Float[Tensor, "batch points 3"], valid: Bool[Tensor, "batch points"]
    ) -> Float[Tensor, "batch x y z"]:
        """1 in each voxel that holds a valid point, else 0."""
        index, inside = self.nearest(points)
        count = self.resolution**3
        # Discarded points land in one spare cell, which keeps shapes independent of the data.
        occupancy = points.new_zeros(len(points), count + 1).scatter(1, index.where(inside & valid, count), 1.0)
        return occupancy[:, :count].unflatten(1, self.shape)
