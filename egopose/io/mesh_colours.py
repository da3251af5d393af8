"""A mesh's colours, in whichever way its file gave them: at vertices, by material, or as textures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import trimesh
from jaxtyping import Float, Float32, Int
from PIL import Image
from trimesh.visual.color import DEFAULT_COLOR, to_float
from trimesh.visual.material import PBRMaterial, color_image

from egopose.io.images import Rgb

GAMMA = 2.2
TEXTURE_SIDE = 2048
_NO_TEXTURE = -1
_UNCOLOURED = 0.2


@dataclass(frozen=True, eq=False)
class MeshColours:
    """Linear RGB: a vertex's tint multiplies its texture."""

    tints: Float32[np.ndarray, "vertices 3"]
    uv: Float32[np.ndarray, "vertices 2"]
    texture_ids: Int[np.ndarray, "vertices"]
    textures: list[Rgb]

    @staticmethod
    def of(parts: Sequence[Any], linear: bool) -> MeshColours | None:
        """For the parts' vertices in order; None if they have no colours. `linear` is how glTF gives tints."""
        images = [_image(part) for part in parts]
        tints = [_tint(part, image is not None) for part, image in zip(parts, images, strict=True)]
        if all(each is None for each in (*images, *tints)):
            return None
        distinct = {id(image): image for image in images if image}
        numbers = {key: number for number, key in enumerate(distinct)}
        all_tints, uv, texture_ids = [], [], []
        for part, image, tint in zip(parts, images, tints, strict=True):
            count = len(part.vertices)
            if tint is None:
                tint = np.full(3, 1 if image else _UNCOLOURED)
            elif not linear:
                tint = tint**GAMMA
            all_tints.append(np.broadcast_to(tint, (count, 3)))
            uv.append(np.nan_to_num(part.visual.uv) if image else np.zeros((count, 2)))
            texture_ids.append(np.full(count, numbers.get(id(image), _NO_TEXTURE)))
        return MeshColours(
            np.concatenate(all_tints, dtype=np.float32),
            np.concatenate(uv, dtype=np.float32),
            np.concatenate(texture_ids),
            [_shrunk(image) for image in distinct.values()],
        )

    def at(
        self, corners: Int[np.ndarray, "points corners"], shares: Float[np.ndarray, "points corners"]
    ) -> Float32[np.ndarray, "points 3"]:
        """At points that are blends of vertices."""

        def blended(values: np.ndarray) -> np.ndarray:
            return np.einsum("pc,pca->pa", shares, values.take(corners, 0))

        colours = blended(self.tints)
        if not self.textures:
            return colours
        uv, ids = blended(self.uv), self.texture_ids.take(corners[:, 0])
        for texture in np.unique(ids[ids != _NO_TEXTURE]):
            image, chosen = self.textures[texture], ids == texture
            height, width = image.shape[:2]
            columns, rows = np.floor(uv[chosen] * (width, -height)).astype(int).T
            colours[chosen] *= (image[rows % height, columns % width] / 255) ** GAMMA
        return colours

    def at_vertices(self) -> np.ndarray:
        """As 8-bit display colours."""
        vertices = np.arange(len(self.tints))[:, None]
        return np.rint(255 * self.at(vertices, np.ones(vertices.shape, np.float32)) ** (1 / GAMMA)).astype(np.uint8)


def _image(part: Any) -> Image.Image | None:
    if not isinstance(part.visual, trimesh.visual.TextureVisuals) or part.visual.uv is None:
        return None
    material: Any = part.visual.material
    image = material.baseColorTexture if isinstance(material, PBRMaterial) else material.image
    # trimesh gives a grey stand-in to a part that has texture coordinates and no material.
    return None if image is None or color_image() == image else image


def _tint(part: Any, textured: bool) -> np.ndarray | None:
    """From 0 to 1, for the part or for each vertex. Only glTF multiplies a texture by it."""
    visual = part.visual
    if not isinstance(visual, trimesh.visual.TextureVisuals):
        return to_float(visual.vertex_colors)[:, :3] if visual.defined else None
    material: Any = visual.material
    if isinstance(material, PBRMaterial):
        given = [material.baseColorFactor, visual.vertex_attributes.get("color")]
        factors = [to_float(each)[..., :3] for each in given if each is not None]
        return np.prod(np.broadcast_arrays(*factors), 0) if factors else None
    if textured:
        return None
    if "color" in part.vertex_attributes:
        return to_float(part.vertex_attributes["color"])[:, :3]
    return None if (material.diffuse == DEFAULT_COLOR).all() else to_float(material.diffuse)[:3]


def _shrunk(image: Image.Image) -> Rgb:
    """Frames resolve no more, and a scan's dozens of textures would fill the memory."""
    return np.asarray(image.convert("RGB").reduce(-(-max(image.size) // TEXTURE_SIDE)))
