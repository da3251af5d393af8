"""The volume-to-volume network of Moon et al., "V2V-PoseNet" (CVPR 2018)."""

from itertools import pairwise

from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from egopose.networks.layers import Graph


def _conv_norm(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv3d(inputs, outputs, kernel, padding=kernel // 2), nn.BatchNorm3d(outputs))


def _basic(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return _conv_norm(inputs, outputs, kernel).append(nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.branch = _basic(inputs, outputs, 3) + _conv_norm(outputs, outputs, 3)
        self.shortcut = nn.Identity() if inputs == outputs else _conv_norm(inputs, outputs, 1)

    def forward(self, volume: Tensor) -> Tensor:
        return (self.branch(volume) + self.shortcut(volume)).relu()


class Level(nn.Module):
    """One halving of the volume, and the doubling that undoes it."""

    def __init__(self, outer: int, inner: int, skip_block: bool) -> None:
        super().__init__()
        self.skip = Residual(outer, outer) if skip_block else nn.Identity()
        self.encoder = Residual(outer, inner)
        self.decoder = Residual(inner, inner)
        self.up = nn.Sequential(nn.ConvTranspose3d(inner, outer, 2, 2), nn.BatchNorm3d(outer), nn.ReLU(inplace=True))


class V2V(Graph):
    """`widths` go from full resolution down; `light` drops the residual blocks at full resolution."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...], stem_kernel: int, light: bool) -> None:
        super().__init__()
        top = widths[0]
        if light:
            self.front = nn.Sequential(_basic(inputs, top, stem_kernel))
            self.back = nn.Sequential(_basic(top, top, 1))
        else:
            stem = _basic(inputs, top // 2, stem_kernel)
            self.front = nn.Sequential(stem, Residual(top // 2, top), Residual(top, top), Residual(top, top))
            self.back = nn.Sequential(Residual(top, top), _basic(top, top, 1), _basic(top, top, 1))
        self.levels = nn.ModuleList(
            Level(*pair, skip_block=depth > 0 or not light) for depth, pair in enumerate(pairwise(widths))
        )
        self.middle = Residual(widths[-1], widths[-1])
        self.output = nn.Conv3d(top, outputs, 1)
        for module in self.modules():
            if isinstance(module, nn.Conv3d | nn.ConvTranspose3d) and module.bias is not None:
                nn.init.xavier_normal_(module.weight)
                nn.init.zeros_(module.bias)

    def forward(self, volume: Float[Tensor, "batch x y z inputs"]) -> Float[Tensor, "batch outputs x y z"]:
        return self.output(self.back(self._descend(self.front(volume.permute(0, 4, 1, 2, 3)), 0)))

    def _descend(self, volume: Tensor, depth: int) -> Tensor:
        if depth == len(self.levels):
            return self.middle(volume)
        level = self.levels[depth]
        assert isinstance(level, Level)
        inner = self._descend(level.encoder(functional.max_pool3d(volume, 2)), depth + 1)
        return level.up(level.decoder(inner)) + level.skip(volume)
