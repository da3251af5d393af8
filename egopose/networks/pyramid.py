"""Features at four scales for the realtime network, each of which has seen the whole image."""

from jaxtyping import Float
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from egopose.networks.backbone import Backbone, Images
from egopose.networks.layers import conv_norm, conv_norm_relu, enlarge

Widths = tuple[int, int, int]
"""Of the maps at 1/16, 1/8 and 1/4 of the image's size."""
Rays = Float[Tensor, "batch 3 rows columns"]
Tokens = Float[Tensor, "batch tokens width"]


def silent(layer: nn.Module) -> nn.Module:
    """Starts at zero, so that a branch which ends in it can be added to a trained network."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def attention(width: int, count: int) -> nn.Sequential:
    blocks = [Block(width, width // 32, mlp_ratio=2, qkv_bias=True) for _ in range(count)]
    for block in blocks:
        block.attn.fused_attn = False  # type: ignore[assignment]  # with so few tokens, the fused kernel is slower
        silent(block.get_submodule("attn.proj"))
        silent(block.get_submodule("mlp.fc2"))
    return nn.Sequential(*blocks)


def _branch(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    branch = conv_norm(inputs, outputs, kernel, stride)
    silent(branch[-1])
    return branch


class _Residual(nn.Sequential):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__(conv_norm_relu(width, hidden, 3), _branch(hidden, width, 1))

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def _as_tokens(maps: Tensor) -> Tokens:
    return maps.flatten(2).transpose(1, 2)


def _as_map(tokens: Tokens, like: Tensor) -> Tensor:
    return tokens.reshape(-1, like.shape[2], like.shape[3], tokens.shape[2]).permute(0, 3, 1, 2)


class SecondPass(nn.Module):
    """Down the scales and up again. A mobile backbone has few layers at the fine ones, where limbs are found."""

    def __init__(self, widths: Widths, token_width: int) -> None:
        super().__init__()
        coarse, middle, fine = widths
        self.colours = _branch(3, fine, 5, 4)
        self.place = silent(nn.Conv2d(3, middle, 1))
        self.descend = nn.ModuleList(_branch(a, b, 3, 2) for a, b in ((fine, middle), (middle, coarse)))
        self.down = nn.ModuleList(_Residual(width, width) for width in (middle, coarse))
        self.to_tokens, self.context = _branch(coarse, token_width, 3, 2), attention(token_width, 2)
        self.ascend = nn.ModuleList(
            _branch(a, b, 1) for a, b in zip((token_width, coarse, middle), widths, strict=True)
        )
        self.up = nn.ModuleList(
            [
                nn.Sequential(_Residual(coarse, coarse), _Residual(coarse, coarse)),
                _Residual(middle, middle),
                _Residual(fine, 2 * fine // 3),
            ]
        )

    def forward(self, images: Images, rays: Rays, tokens: Tokens, maps: list[Tensor]) -> tuple[Tokens, list[Tensor]]:
        coarse, middle, fine = maps
        fine = fine + self.colours(images)
        middle = self.down[0](middle + self.place(3 * rays) + self.descend[0](fine))
        coarse = self.down[1](coarse + self.descend[1](middle))
        coarsest = self.to_tokens(coarse)
        tokens = self.context(tokens + _as_tokens(coarsest))
        maps = [_as_map(tokens, coarsest)]
        for ascend, up, stage in zip(self.ascend, self.up, (coarse, middle, fine), strict=True):
            maps.append(up(stage + enlarge(ascend(maps[-1]), stage.shape[2:])))
        return tokens, maps[1:]


class Pyramid(nn.Module):
    """The backbone, attention over its coarsest map, and a top-down path to a quarter of the image's size."""

    def __init__(self, backbone: str, widths: Widths, token_width: int, second_pass: bool) -> None:
        super().__init__()
        self.encoder = Backbone(backbone)
        *finer, deepest = self.encoder.channels
        self.to_tokens = conv_norm(deepest, token_width, 1)
        self.place = nn.Sequential(nn.Linear(3, token_width), nn.GELU(), nn.Linear(token_width, token_width))
        self.context = attention(token_width, 1)
        above = (token_width, *widths[:-1])
        self.narrow = nn.ModuleList(nn.Conv2d(a, width, 1) for a, width in zip(above, widths, strict=True))
        self.skips = nn.ModuleList(nn.Conv2d(a, width, 1) for a, width in zip(finer[::-1], widths, strict=True))
        self.mix = nn.ModuleList(conv_norm_relu(width, width, 3) for width in widths)
        self.second_pass = SecondPass(widths, token_width) if second_pass else None

    def forward(self, images: Images, rays: Rays) -> tuple[Tokens, Tensor, Tensor]:
        """The coarsest map as tokens, and the maps at 1/8 and 1/4. `rays` are at 1/8."""
        *finer, deepest = self.encoder(images)
        directions = _as_tokens(functional.avg_pool2d(rays, 4))
        tokens = self.context(_as_tokens(self.to_tokens(deepest)) + self.place(3 * directions))
        maps = [_as_map(tokens, deepest)]
        for narrow, skip, mix, stage in zip(self.narrow, self.skips, self.mix, finer[::-1], strict=True):
            maps.append(mix(enlarge(narrow(maps[-1]), stage.shape[2:]) + skip(stage)))
        if self.second_pass:
            tokens, maps = self.second_pass(images, rays, tokens, maps[1:])
        return tokens, maps[-2], maps[-1]
