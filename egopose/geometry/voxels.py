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
        # Discarded points land in a shell of spare cells, which keeps shapes independent of the data.
        side = self.resolution + 2
        cells = (points.detach() - points.new_tensor(self.corner)).div_(self.pitch).round_().clamp_(-1, self.resolution)
        x, y, z = cells.add_(1).int().unbind(-1)
        index = ((x * side + y) * side + z) * valid
        occupancy = points.new_zeros(len(points), side**3).scatter(1, index.long().clamp(min=0), 1.0)
        return occupancy.unflatten(1, (side,) * 3)[:, 1:-1, 1:-1, 1:-1]
