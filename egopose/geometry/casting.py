"""Rays against a triangle mesh, with Embree."""

from functools import cache

import numpy as np
from embreex import mesh_construction, rtcore, rtcore_scene
from jaxtyping import Bool, Float32

from egopose.geometry.camera import Camera
from egopose.geometry.rigid import Rigid

Vectors = Float32[np.ndarray, "points 3"]


@cache
def _device() -> rtcore.EmbreeDevice:
    return rtcore.EmbreeDevice()


class Caster:
    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.scene = rtcore_scene.EmbreeScene(_device())
        mesh_construction.TriangleMesh(self.scene, np.asarray(vertices, np.float32), np.asarray(faces, np.int32))

    def cast(self, origins: Vectors, directions: Vectors) -> dict[str, np.ndarray]:
        """`tfar` is the distance, huge for a miss; `primID` the face; `u` and `v` the place on it."""
        return self.scene.run(origins, directions, output=1)

    def blocked(self, origins: Vectors, directions: Vectors) -> Bool[np.ndarray, "points"]:
        return self.scene.run(origins, directions, query="OCCLUDED") != -1

    def distances(self, origins: np.ndarray, directions: np.ndarray) -> Float32[np.ndarray, "*shape"]:
        """NaN for a miss. The arguments broadcast."""
        pair = np.broadcast_arrays(origins, directions)
        hits = self.cast(*(np.array(vectors, np.float32, order="C").reshape(-1, 3) for vectors in pair))
        return np.where(hits["primID"] < 0, np.nan, hits["tfar"]).reshape(pair[0].shape[:-1])

    def depth_map(self, camera: Camera, world_from_camera: Rigid) -> Float32[np.ndarray, "height width"]:
        """Along each pixel's ray, with 0 where it meets nothing."""
        rays = camera.pixel_rays()
        found = self.distances(world_from_camera[:3, 3], rays.numpy() @ world_from_camera[:3, :3].T)
        return np.nan_to_num(found) * camera.sees(rays).numpy()
