"""Pictures and labels, by casting rays through the true lens model."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import UInt8
from numpy.lib.stride_tricks import sliding_window_view

from egopose.geometry.camera import Camera, PinholeCamera
from egopose.geometry.casting import Caster, Vectors
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.rigid import Rigid
from egopose.io.images import DepthMap, Rgb
from egopose.synthesis.lighting import SKY_TILE, Lighting
from egopose.synthesis.materials import Palette
from egopose.synthesis.outfit import Outfit
from egopose.synthesis.posture import unit
from egopose.synthesis.sensor import Sensor
from egopose.synthesis.solids import Mesh, Solid


@dataclass(frozen=True)
class Person:
    """One person at one moment."""

    outfit: Outfit
    vertices: Vectors


@dataclass(frozen=True)
class Rendering:
    image: Rgb
    people: UInt8[np.ndarray, "height width"]
    """1 on the first person, 2 on the second, and 0 elsewhere."""
    depth_with_body: DepthMap
    scene_depth: DepthMap


class Lens:
    """The rays of a camera's pixels; of a fisheye, those in its image circle."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera if isinstance(camera, PinholeCamera) else camera.within_circle()
        rays = camera.pixel_rays()
        field = self.camera.sees(rays).numpy()
        self.rays: Vectors = rays.numpy()[field]
        # Pixels outside the circle read one spare value after the last ray.
        self.ray_at_pixel = np.where(field, field.cumsum().reshape(field.shape) - 1, len(self.rays))
        self.pixels = np.flatnonzero(field)
        self.coarse_field = field[::2, ::2]
        self.coarse_rays = self.ray_at_pixel[::2, ::2][self.coarse_field]
        rows, columns = np.nonzero(self.coarse_field)
        self.place_in_tile = rows % SKY_TILE * SKY_TILE + columns % SKY_TILE

    def to_image(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.zeros_like(values[:1])]).take(self.ray_at_pixel, 0)

    def from_coarse(self, values: np.ndarray, blur: float) -> np.ndarray:
        """Spread values at `coarse_rays` smoothly over all rays."""
        return cv2.resize(cv2.GaussianBlur(self._coarse_image(values), (0, 0), blur), self.camera.size).take(
            self.pixels
        )

    def tile_means(self, values: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """At each of `coarse_rays`, the mean over a tile's worth of neighbours on the same surface."""
        images = [self._coarse_image(each) for each in (values, np.log(depth))]
        padded = (np.pad(image, (1, SKY_TILE - 2), "edge") for image in images)
        around, depths = (sliding_window_view(image, self.coarse_field.shape) for image in padded)
        same = np.abs(depths - images[1]) < 0.15
        return ((around * same).sum((0, 1)) / same.sum((0, 1), np.float32))[self.coarse_field]

    def _coarse_image(self, values: np.ndarray) -> np.ndarray:
        coarse = np.ones(self.coarse_field.shape, np.float32)
        coarse[self.coarse_field] = values
        return coarse


class Renderer:
    """Renders one room, with any furniture added to it, under one lighting, through one camera."""

    def __init__(self, rng: np.random.Generator, room: Mesh, lens: Lens, added: Mesh | None = None) -> None:
        self.rng, self.room, self.lens, self.added = rng, room, lens, added
        self.lighting, self.sensor = Lighting(rng), Sensor(rng, lens.camera)
        self.palette = Palette(room.materials)
        self.furniture = [mesh.casters.shadow for mesh in (room, added) if mesh]

    def render(self, world_from_camera: Rigid, people: Sequence[Person] = (), held: Solid | None = None) -> Rendering:
        pose = world_from_camera.astype(np.float32)
        eye, rays = pose[:3, 3], self.lens.rays @ pose[:3, :3].T
        origins = np.tile(eye, (len(rays), 1))
        room_hits = self.room.casters.sight.cast(origins, rays)
        depth, shown = np.minimum(room_hits["tfar"], MAX_DEPTH), np.zeros(len(rays), np.uint8)
        surfaces = _solid_surfaces(self.room, self.palette, room_hits, origins + rays * depth[:, None], rays)

        def in_front(caster: Caster, label: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
            hits = caster.cast(origins, rays)
            front = np.flatnonzero(hits["tfar"] < depth)
            depth[front], shown[front] = hits["tfar"][front], label
            return front, {key: hits[key][front] for key in ("primID", "u", "v")}

        def draw(thing: Mesh, texture_origin: np.ndarray) -> None:
            front, hits = in_front(thing.casters.sight, 0)
            points = eye + rays[front] * depth[front, None] - texture_origin.astype(np.float32)
            _paint(surfaces, front, _solid_surfaces(thing, Palette(thing.materials), hits, points, rays[front]))

        if self.added:
            draw(self.added, np.zeros(3))
        scene_depth = depth.copy()
        bodies = [Caster(person.vertices, person.outfit.body.surface.faces) for person in people]
        for label, (person, body) in enumerate(zip(people, bodies, strict=True), 1):
            front, hits = in_front(body, label)
            _paint(surfaces, front, _body_surfaces(person, hits))
        if held:
            draw(Mesh.of([held]), held.centre)

        albedo, gloss, normals = surfaces
        coarse = self.lens.coarse_rays
        points = eye + rays.take(coarse, 0) * depth[coarse, None]
        lit, open_sky = self._light_reaching(bodies, points + 0.006 * normals.take(coarse, 0), depth[coarse])
        radiance = self.lighting.shade(albedo, gloss, normals, rays, lit, open_sky)
        radiance *= self.lens.from_coarse(self.lighting.unevenness(points, depth[coarse]), 2.0)[:, None]
        radiance[(room_hits["primID"] < 0) & (depth == MAX_DEPTH)] = self.lighting.sky
        image = self.sensor.capture(self.rng, self.lens.to_image(radiance))
        return Rendering(image, *map(self.lens.to_image, (shown, depth, scene_depth)))

    def _light_reaching(self, bodies: Sequence[Caster], points: Vectors, depth: np.ndarray) -> list[np.ndarray]:
        """The shares of the key light and of the sky."""
        lens, lighting = self.lens, self.lighting
        lit, open_sky = (
            ~np.any([caster.blocked(points, directions) for caster in (*bodies, *self.furniture)], 0)
            for directions in (
                lighting.shadow_directions(self.rng, len(points)),
                lighting.sky_directions.take(lens.place_in_tile, 0),
            )
        )
        return [
            lens.from_coarse(lit, 0.6 + 2.5 * lighting.softness),
            lens.from_coarse(lens.tile_means(open_sky, depth), 0.5),
        ]


def _corners(faces: np.ndarray, hits: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The vertices around each hit, and their shares in it."""
    return faces.take(hits["primID"], 0), np.stack([1 - hits["u"] - hits["v"], hits["u"], hits["v"]], -1)


def _body_surfaces(person: Person, hits: dict[str, np.ndarray]) -> list[np.ndarray]:
    surface = person.outfit.body.surface
    corners, shares = _corners(surface.faces, hits)
    attributes = np.c_[person.outfit.landmarks, surface.normals(person.vertices)]
    blended = np.einsum("pc,pca->pa", shares, attributes.take(corners, 0))
    # The outfit reads its landmarks a column at a time.
    return person.outfit.surface(np.asfortranarray(blended[:, :4]), unit(blended[:, 4:]))


def _solid_surfaces(
    mesh: Mesh, palette: Palette, hits: dict[str, np.ndarray], points: Vectors, rays: Vectors
) -> list[np.ndarray]:
    """Albedo, gloss and normals."""
    faces = hits["primID"]
    ids, normals = mesh.material_ids.take(faces), mesh.normals.take(faces, 0)
    if mesh.scanned_colours:
        # A ray that misses has no place on a face.
        place = {name: np.where(faces < 0, 0, hits[name]) for name in "uv"}
        albedo = mesh.scanned_colours.at(*_corners(mesh.faces, hits | place))
    else:
        axes = mesh.texture_axes.take(faces, 0)
        albedo = palette.albedo(ids, *(np.einsum("ij,ij->i", axes[:, axis], points) for axis in range(2)))
    if mesh.two_sided:
        normals *= -np.sign(np.einsum("ij,ij->i", normals, rays))[:, None]
    return [albedo, palette.gloss.take(ids), normals]


def _paint(surfaces: list[np.ndarray], indices: np.ndarray, over: list[np.ndarray]) -> None:
    for values, replacement in zip(surfaces, over, strict=True):
        values[indices] = replacement
