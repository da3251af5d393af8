"""One small network for mask, scene depth and joints, in which each joint looks at the scene around it."""

import math

import torch
from pydantic import validate_call
from torch import Tensor, nn
from torch.nn import functional

from egopose.errors import EgoposeError
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.sampling import cell_pixels, map_size, resize_maps
from egopose.geometry.skeleton import JOINT_COUNT
from egopose.networks.backbone import Images
from egopose.networks.guided_filter import enlarge_along_edges
from egopose.networks.layers import Graph
from egopose.networks.pose import PoseInput, PoseNetwork, PoseOutput
from egopose.networks.pyramid import Pyramid, Rays, Tokens, Widths, attention, silent

TYPICAL_HEIGHT = 1.75
# Of each joint from the camera, in metres: where the distances start.
TYPICAL_DISTANCES = (0.22, *(0.3, 0.5, 0.55) * 2, *(0.7, 0.95, 1.3, 1.35) * 2)
# A joint reads the scene behind it, and on two rings of eight around it, in units of half the image.
RING_RADII = (0.06, 0.18)
PROBES = 1 + 8 * len(RING_RADII)


class _Readout(nn.Sequential):
    """Starts at zero, and runs in float32: bfloat16 would round a leg's distance by 8 mm."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__(nn.LayerNorm(width), silent(nn.Linear(width, outputs)))

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


class SceneReader(nn.Module):
    """What the scene looks like from each joint: nearby surface points, and the height above the floor."""

    offsets: Tensor

    def __init__(self, token_width: int) -> None:
        super().__init__()
        angles = torch.arange(8) * math.pi / 4
        ring = torch.stack([angles.cos(), angles.sin()], 1)
        offsets = torch.cat([torch.zeros(1, 2), *(radius * ring for radius in RING_RADII)])
        self.register_buffer("offsets", offsets, persistent=False)
        self.embed = nn.Sequential(
            nn.Linear(6 * PROBES + 4, token_width), nn.GELU(), nn.Linear(token_width, token_width)
        )

    def forward(self, joints: Tensor, places: Tensor, rays: Rays, own: Tensor, given: Tensor, floor: Tensor) -> Tokens:
        """`places` are the joints in the image, from −1 to 1. Given depth wins wherever it is known."""
        grid = places[:, :, None] + self.offsets

        def read(maps: Tensor, mode: str) -> Tensor:
            return functional.grid_sample(maps, grid, mode, "border", align_corners=False).permute(0, 2, 3, 1)

        estimate, known = read(own[:, None], "bilinear"), read(given[:, None], "nearest")
        depth = torch.where(known > 0, known, estimate)
        around = (3 * (read(rays, "bilinear") * depth - joints[:, :, None])).tanh()
        clearance = (2 * (depth - joints.norm(dim=-1)[..., None, None])).tanh()
        surprise = (4 * (depth / estimate).log()).tanh()
        down = functional.normalize(floor, dim=-1)[:, None]
        above_floor = ((floor[:, None] - joints) * down).sum(-1, keepdim=True)
        probes = torch.cat([around, clearance, surprise, (known > 0).float()], -1).flatten(2)
        return self.embed(torch.cat([probes, (3 * above_floor).tanh(), down.expand_as(joints)], -1))


class RealtimeGraph(Graph):
    """From pixels to metres. The lens enters as a map of rays, so that engines see nothing but tensors."""

    log_distances: Tensor

    def __init__(
        self,
        backbone: str,
        widths: Widths,
        token_width: int,
        second_pass: bool,
        blocks: tuple[int, int],
        sees_scene: bool,
    ) -> None:
        super().__init__()
        self.pyramid = Pyramid(backbone, widths, token_width, second_pass)
        self.heatmaps = nn.Conv2d(widths[2], JOINT_COUNT, 1)
        # Mask, depth off the floor, and whether a pixel is floor; each for 2×2 pixels.
        self.maps = nn.Conv2d(widths[2], 3 * 4, 1)
        # Every pixel of the body then teaches distance, and not just 15 joints.
        self.body_depth = silent(nn.Conv2d(widths[2], 1, 1)) if second_pass else None
        self.queries = nn.Parameter(0.2 * torch.randn(JOINT_COUNT + 1, token_width))
        self.embed_joint = nn.Linear(widths[1] + 4, token_width)
        self.embed_height = nn.Linear(2, token_width)
        self.embed_position = nn.Linear(3, token_width)
        self.lift, self.refine = (attention(token_width, count) for count in blocks)
        self.scene = SceneReader(token_width) if sees_scene else None
        self.distance, self.floor, self.correction = (_Readout(token_width, outputs) for outputs in (1, 4, 5))
        self.register_buffer("log_distances", torch.tensor(TYPICAL_DISTANCES).log(), persistent=False)

    def forward(self, images: Images, rays: Rays, given_depth: Tensor, body_height: Tensor) -> tuple[Tensor, ...]:
        grid_tokens, middle, fine = self.pyramid(images, functional.avg_pool2d(rays, 4))
        heatmap_logits = self.heatmaps(fine).float().contiguous()
        directions, places, appearance = _look_at_joints(heatmap_logits, middle, rays)

        known = (body_height > 0).float()
        log_scale = (torch.where(body_height > 0, body_height, TYPICAL_HEIGHT) / TYPICAL_HEIGHT).log()[:, None]
        height_token = self.embed_height(torch.cat([known[:, None], 10 * log_scale], 1))[:, None]
        tokens = torch.cat([self.embed_joint(appearance), height_token], 1) + self.queries
        tokens = self.lift(torch.cat([tokens, grid_tokens], 1))[:, : JOINT_COUNT + 1]
        distances = (self.distance(tokens[:, :-1])[..., 0] + self.log_distances + log_scale).exp()
        first = directions * distances[..., None]

        tilt, log_height = self.floor(tokens[:, -1]).split([3, 1], 1)
        down = functional.normalize(tilt + tilt.new_tensor([0, 0, 1]), dim=-1)
        floor = down * 1.3 * (log_height + log_scale).exp()
        mask_logits, off_floor, is_floor = functional.pixel_shuffle(self.maps(fine).float(), 2).unbind(1)
        descent = (rays * down[..., None, None]).sum(1).clamp(min=0.1)
        on_floor = (floor.norm(dim=-1)[:, None, None] / descent).log()
        depth = torch.lerp(off_floor + 0.5, on_floor, is_floor.sigmoid()).clamp(max=1 + math.log(MAX_DEPTH)).exp()

        # The scene's outputs are detached, so that they stay true to the scene and not to the pose's liking.
        update = self.embed_position(2 * first.detach())
        if self.scene is not None:
            update = update + self.scene(
                first.detach(), places.detach(), rays, depth.detach(), given_depth, floor.detach()
            )
        tokens = self.refine(tokens + functional.pad(update, (0, 0, 0, 1)))
        shift, stretch, confidence = self.correction(tokens[:, :-1]).split([3, 1, 1], -1)
        joints = first * (0.3 * stretch).exp() + 0.2 * shift
        on_body = [(self.body_depth(fine)[:, 0].float() - 1).exp()] if self.body_depth and self.training else []
        if not self.training:
            mask_logits = enlarge_along_edges(mask_logits, images)
        return joints, confidence[..., 0], first, heatmap_logits, mask_logits, depth, floor, *on_body


def _look_at_joints(logits: Tensor, features: Tensor, rays: Rays) -> tuple[Tensor, Tensor, Tensor]:
    """Each heatmap's expected ray and place, and the features under it with that ray and its certainty."""
    weights = logits.flatten(2).softmax(-1)
    coarse = 4 * functional.avg_pool2d(weights.reshape(logits.shape), 2).flatten(2)
    pooled = coarse @ features.flatten(2).transpose(1, 2)
    with torch.autocast(logits.device.type, enabled=False):
        mean_ray = weights @ functional.avg_pool2d(rays, 2).flatten(2).transpose(1, 2)
        places = weights @ (cell_pixels(logits, (2, 2)) - 0.5)
    directions = functional.normalize(mean_ray, dim=-1)
    spread = (1.001 - mean_ray.norm(dim=-1, keepdim=True)).clamp(min=1e-4).log() / 2 + 2.5
    return directions, places, torch.cat([pooled.float(), 3 * directions, spread], -1)


class RealtimeNet(PoseNetwork):
    @validate_call
    def __init__(
        self,
        backbone: str,
        widths: Widths = (96, 64, 40),
        token_width: int = 128,
        second_pass: bool = False,
        blocks: tuple[int, int] = (2, 2),
        sees_scene: bool = True,
    ) -> None:
        """`blocks` of attention work on the joints before they see the scene, and after."""
        super().__init__()
        self.graph = RealtimeGraph(backbone, widths, token_width, second_pass, blocks, sees_scene)

    @torch.no_grad()
    def rescale_confidence(self, scale: float, shift: float) -> None:
        weight, bias = self.graph.correction[-1].parameters()
        weight[-1], bias[-1] = scale * weight[-1], scale * bias[-1] + shift

    def forward(self, inputs: PoseInput) -> PoseOutput:
        images, (width, height) = inputs.images, map_size(inputs.images)
        if width % 32 or height % 32:
            raise EgoposeError(f"The realtime network's image_size is {width}×{height}; use multiples of 32.")
        camera = inputs.camera.resized((width // 2, height // 2))
        rays = camera.pixel_rays().expand(len(images), -1, -1, -1).permute(0, 3, 1, 2).contiguous()
        given = images.new_zeros(len(images), 2, 2) if inputs.scene_depth is None else inputs.scene_depth
        body_height = images.new_zeros(len(images)) if inputs.body_height is None else inputs.body_height
        # One shape with or without given depth, so that an engine compiles once.
        given = resize_maps(given, camera.size)
        joints, logits, first, heatmaps, mask, depth, floor, *on_body = self.graph(images, rays, given, body_height)
        return PoseOutput(
            joints,
            logits.sigmoid(),
            heatmaps,
            first_joints=first,
            confidence_logits=logits,
            mask_logits=mask,
            scene_depth=depth,
            body_depth=on_body[0] if on_body else None,
            floor=floor,
        )
