"""Ray casting through the true lens model, with Embree."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from embreex import mesh_construction, rtcore, rtcore_scene
from jaxtyping import Bool, Float32

from egopose.geometry.camera import Camera
from egopose.geometry.depth import MAX_DEPTH
from egopose.io.images import DepthMap, Rgb
from egopose.synthesis.body import template
from egopose.synthesis.lighting import Lighting, Vectors
from egopose.synthesis.materials import Palette
from egopose.synthesis.posture import unit
from egopose.synthesis.sensor import Sensor
from egopose.synthesis.solids import Mesh
from egopose.synthesis.staging import Staging

# Shadow rays stop short of the ceiling, since the lights hang below it.
SHADOW_REACH = 2.2


@dataclass(frozen=True)
class Rendering:
    image: Rgb
    mask: Bool[np.ndarray, "height width"]
    depth_with_body: DepthMap
    scene_depth: DepthMap


@cache
def _device() -> rtcore.EmbreeDevice:
    return rtcore.EmbreeDevice()


class Caster:
    """Rays against one triangle mesh."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.scene = rtcore_scene.EmbreeScene(_device())
        mesh_construction.TriangleMesh(self.scene, vertices, faces)

    def cast(self, origins: Vectors, directions: Vectors) -> dict[str, np.ndarray]:
        """`tfar` is the distance, huge for a miss; `primID` the face; `u` and `v` the place on it."""
        return self.scene.run(origins, directions, output=1)

    def blocked(self, origins: Vectors, directions: Vectors) -> Bool[np.ndarray, "points"]:
        return self.scene.run(origins, directions, query="OCCLUDED") != -1


class Lens:
    """The rays of a camera's pixels that lie in its image circle."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera.within_circle()
        rays = camera.pixel_rays()
        field = self.camera.sees(rays).numpy()
        self.rays: Vectors = rays.numpy()[field]
        # Pixels outside the circle read one spare value after the last ray.
        self.ray_at_pixel = np.where(field, field.cumsum().reshape(field.shape) - 1, len(self.rays))
        self.pixels = np.flatnonzero(field)
        self.coarse_field = field[::2, ::2]
        self.coarse_rays = self.ray_at_pixel[::2, ::2][self.coarse_field]

    def to_image(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.zeros_like(values[:1])]).take(self.ray_at_pixel, 0)

    def from_coarse(self, values: np.ndarray, blur: float) -> np.ndarray:
        """Spread values at `coarse_rays` smoothly over all rays."""
        coarse = np.ones(self.coarse_field.shape, np.float32)
        coarse[self.coarse_field] = values
        return cv2.resize(cv2.GaussianBlur(coarse, (0, 0), blur), self.camera.size).take(self.pixels)


class Renderer:
    """Renders the frames of one sequence."""

    def __init__(self, rng: np.random.Generator, staging: Staging, lens: Lens) -> None:
        self.rng, self.staging, self.lens = rng, staging, lens
        self.lighting, self.sensor = Lighting(rng), Sensor(rng, lens.camera)
        room = staging.room
        self.room, self.palette = Caster(room.vertices, room.faces), Palette(room.materials)
        overhead = room.vertices[room.faces, 2].max(1) > SHADOW_REACH
        self.furniture = Caster(room.vertices, room.faces[~overhead])

    def render(self, frame: int, wearer: bool = True) -> Rendering:
        world_from_camera = self.staging.world_from_camera[frame].astype(np.float32)
        eye, rays = world_from_camera[:3, 3], self.lens.rays @ world_from_camera[:3, :3].T
        origins = np.tile(eye, (len(rays), 1))
        vertices = self.staging.posed.vertices[frame]
        body = Caster(vertices, template().faces)
        room_hits, body_hits = self.room.cast(origins, rays), body.cast(origins, rays)

        scene_depth = np.minimum(room_hits["tfar"], MAX_DEPTH)
        surfaces = _solid_surfaces(
            self.staging.room, self.palette, room_hits["primID"], eye + rays * scene_depth[:, None]
        )
        mask = (body_hits["tfar"] < scene_depth) & wearer
        depth = np.where(mask, body_hits["tfar"], scene_depth)
        _paint(surfaces, mask, self._body_surfaces(vertices, *(body_hits[key][mask] for key in ("primID", "u", "v"))))
        if wearer and (held := self.staging.prop and self.staging.prop.held(self.staging.posed, frame)):
            prop = Mesh([held])
            hits = Caster(prop.vertices, prop.faces).cast(origins, rays)
            front = hits["tfar"] < depth
            depth[front], mask[front] = hits["tfar"][front], False
            on_prop = eye + rays[front] * depth[front, None] - held.centre.astype(np.float32)
            _paint(surfaces, front, _solid_surfaces(prop, Palette(prop.materials), hits["primID"][front], on_prop))

        albedo, gloss, normals = surfaces
        coarse = self.lens.coarse_rays
        points = eye + rays[coarse] * depth[coarse, None]
        radiance = self.lighting.shade(albedo, gloss, normals, rays, self._lit(body, points + 0.006 * normals[coarse]))
        radiance *= self.lens.from_coarse(self.lighting.unevenness(points, depth[coarse]), 2.0)[:, None]
        radiance[(room_hits["primID"] < 0) & (depth == MAX_DEPTH)] = self.lighting.sky
        image = self.sensor.capture(self.rng, self.lens.to_image(radiance))
        return Rendering(image, *map(self.lens.to_image, (mask, depth, scene_depth)))

    def _body_surfaces(self, vertices: Vectors, faces: np.ndarray, u: np.ndarray, v: np.ndarray) -> list[np.ndarray]:
        attributes = np.c_[self.staging.outfit.landmarks, template().normals(vertices)]
        corners = attributes.take(template().faces.take(faces, 0), 0)
        blended = np.einsum("pc,pca->pa", np.stack([1 - u - v, u, v], -1), corners)
        return [*self.staging.outfit.surface(blended[:, :4]), unit(blended[:, 4:])]

    def _lit(self, body: Caster, points: Vectors) -> Float32[np.ndarray, "rays"]:
        directions = self.lighting.shadow_directions(self.rng, len(points))
        shadowed = body.blocked(points, directions) | self.furniture.blocked(points, directions)
        return self.lens.from_coarse(~shadowed, 0.6 + 2.5 * self.lighting.softness)


def _solid_surfaces(mesh: Mesh, palette: Palette, faces: np.ndarray, points: Vectors) -> list[np.ndarray]:
    """Albedo, gloss and normals."""
    ids = mesh.material_ids.take(faces)
    u, v = (np.einsum("ij,ij->i", mesh.texture_axes[:, axis].take(faces, 0), points) for axis in range(2))
    return [palette.albedo(ids, u, v), palette.gloss.take(ids), mesh.normals.take(faces, 0)]


def _paint(surfaces: list[np.ndarray], where: np.ndarray, over: list[np.ndarray]) -> None:
    indices = np.flatnonzero(where)
    for values, replacement in zip(surfaces, over, strict=True):
        values[indices] = replacement
