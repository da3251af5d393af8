"""Meshes from depth frames and from points, with Open3D."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import trimesh
from jaxtyping import Float
from scipy.spatial import Delaunay

from egopose.capture.gta_im import DepthFrame
from egopose.errors import EgoposeError
from egopose.extras import require
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.distorted import camera_matrix

Points = Float[np.ndarray, "points 3"]


def open3d() -> Any:
    library = require("open3d", "capture")
    library.utility.set_verbosity_level(library.utility.VerbosityLevel.Error)
    return library


def point_cloud(points: Points, normals: Points | None = None) -> Any:
    o3d = open3d()
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(np.array(points, np.float64)))
    if normals is not None:
        cloud.normals = o3d.utility.Vector3dVector(np.array(normals, np.float64))
    return cloud


def fuse(frames: Iterable[DepthFrame], voxel: float) -> trimesh.Trimesh:
    """A truncated signed distance field's surface, in colour."""
    o3d = open3d()
    tensor, float32 = o3d.core.Tensor, o3d.core.float32
    volume = o3d.t.geometry.VoxelBlockGrid(("tsdf", "weight", "color"), (float32,) * 3, (1, 1, 3), voxel, 8, 20_000)
    settings = {"depth_scale": 1.0, "depth_max": MAX_DEPTH, "trunc_voxel_multiplier": 3.0}
    for frame in (frame for frame in frames if ((frame.depth > 0) & (frame.depth < MAX_DEPTH))[::4, ::4].any()):
        depth, image = (
            o3d.t.geometry.Image(tensor(np.float32(a))) for a in (frame.depth, frame.image / np.float32(255))
        )
        camera = tensor(np.array(camera_matrix(frame.camera))), tensor(np.ascontiguousarray(frame.camera_from_world))
        volume.integrate(
            volume.compute_unique_block_coordinates(depth, *camera, **settings), depth, image, *camera, **settings
        )
    mesh = volume.extract_triangle_mesh(0.5).to_legacy() if volume.hashmap().size() else o3d.geometry.TriangleMesh()
    return _as_trimesh(mesh, "The depth frames show no surface within 10 m")


def surface_through(points: Points, normals: Points, spacing: float, reach: float) -> trimesh.Trimesh:
    """Poisson's surface, which closes gaps of up to `reach` from the points."""
    cloud = point_cloud(points, normals).voxel_down_sample(spacing).normalize_normals()
    cloud = cloud.remove_statistical_outlier(12, 2.0)[0]
    depth = int(np.clip(np.log2(cloud.get_axis_aligned_bounding_box().get_max_extent() / spacing), 6, 10))
    mesh = open3d().geometry.TriangleMesh.create_from_point_cloud_poisson(cloud, depth, n_threads=1)[0]
    mesh.remove_vertices_by_mask(np.asarray(point_cloud(mesh.vertices).compute_point_cloud_distance(cloud)) > reach)
    mesh.vertex_colors = type(mesh.vertex_colors)()
    return _as_trimesh(mesh, "The points form no surface")


def floor_between(points: Points, normals: Points, down: np.ndarray, spacing: float) -> Float[np.ndarray, "points 6"]:
    """Points and normals over the largest plane that faces up, within the outline of what was seen of it.

    A floor is often too blank to match, and it is the surface that matters most.
    """
    level = point_cloud(points[normals @ down < -0.8]).voxel_down_sample(spacing)
    if len(level.points) < 100:
        return np.zeros((0, 6))
    open3d().utility.random.seed(0)
    plane, inliers = level.segment_plane(spacing, 3, 1000)
    up, on_floor = -plane[:3] * np.sign(plane[:3] @ down), np.asarray(level.points)[inliers]
    axes, middle = np.linalg.svd(up[None])[2][1:], on_floor.mean(0)
    seen = (on_floor - middle) @ axes.T
    grid = np.dstack(np.meshgrid(*(np.arange(side.min(), side.max(), 2 * spacing) for side in seen.T))).reshape(-1, 2)
    filled = middle + grid[Delaunay(seen, qhull_options="QJ").find_simplex(grid) >= 0] @ axes
    return np.c_[filled, np.broadcast_to(up, filled.shape)]


def _as_trimesh(mesh: Any, failure: str) -> trimesh.Trimesh:
    if not mesh.has_triangles():
        raise EgoposeError(f"{failure}; check the input's units and cameras.")
    colours = np.rint(255 * np.asarray(mesh.vertex_colors)).astype(np.uint8) if mesh.has_vertex_colors() else None
    return trimesh.Trimesh(np.array(mesh.vertices), np.array(mesh.triangles), vertex_colors=colours, process=False)
