"""The files written for each frame: a picture, the mask, the scene's depth, and its points."""

from pathlib import Path

import numpy as np
import torch

from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera
from egopose.geometry.depth import depth_to_points
from egopose.geometry.resampling import image_size, resample
from egopose.inference.output_folder import OutputFolder
from egopose.inference.streaming import Result
from egopose.io.files import write_bytes
from egopose.io.footage import file_name
from egopose.io.images import DepthMap, Rgb, write_exr, write_image
from egopose.viz.layout import captioned, scaled_to, tile
from egopose.viz.maps import colour_depth, tint_mask
from egopose.viz.scene import draw_scene
from egopose.viz.skeleton import draw_pose

PICTURE_HEIGHT = 512
DEPTH_HEIGHT = 512
"""With SceneEgo's calibration, this gives the authors' 640×512."""


def require_maps(result: Result, kinds: list[str]) -> None:
    """Which maps a model gives shows only once it has run."""
    maps, depth = result.prediction.maps, _best_depth(result)
    for kind, needed in {"masks": maps.mask, "depth": depth, "points": depth}.items():
        if kind in kinds and needed is None:
            when = " when it is given --depth" if result.frame.scene else ""
            raise EgoposeError(f"This model has nothing for --write {kind}{when}; leave that out.")


def write_frame_outputs(result: Result, kinds: list[str], folder: OutputFolder, calibration: Camera) -> None:
    name, maps = file_name(result.name), result.prediction.maps
    if "pictures" in kinds:
        write_image(folder.frame_file("pictures", _with_suffix(name, ".jpg")), picture(result))
    if "masks" in kinds and maps.mask is not None:
        body = maps.moved(maps.mask, result.frame.camera)
        write_image(folder.frame_file("masks", name), body[..., None] * np.array([255, 0, 0], np.uint8))
    depth = _best_depth(result)
    if "depth" in kinds and depth is not None:
        width, height = calibration.size
        whole_frame = calibration.resized((round(width * DEPTH_HEIGHT / height), DEPTH_HEIGHT))
        write_exr(folder.frame_file("depth", f"{name}.exr"), maps.moved(depth, whole_frame))
    if "points" in kinds and depth is not None:
        import trimesh  # slow to import

        cloud = trimesh.PointCloud(*coloured_points(result, depth))
        write_bytes(folder.frame_file("points", f"{name}.ply"), cloud.export(file_type="ply"))


def coloured_points(result: Result, depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In the camera's frame. Surfaces behind the body have no known colour, and are grey."""
    maps = result.prediction.maps
    camera = maps.camera.resized(image_size(depth))
    colours = resample(scaled_to(result.frame.image, 2 * len(depth)), result.frame.camera, camera, smooth=True)
    if maps.mask is not None:
        colours[resample(maps.mask, maps.camera, camera)] = 128
    points, valid = (values.numpy() for values in depth_to_points(torch.from_numpy(depth), camera))
    return points[valid], colours.reshape(-1, 3)[valid]


def picture(result: Result) -> Rgb:
    """The skeleton, the mask, the scene's depth, and a view from outside."""
    prediction, image = result.prediction, scaled_to(result.frame.image, PICTURE_HEIGHT)
    camera = result.frame.camera.resized(image_size(image))
    maps = prediction.maps.through(camera)
    joints = prediction.joints if prediction.shows_wearer else None
    panels = {
        "pose" if prediction.shows_wearer else "no wearer": image
        if joints is None
        else draw_pose(image, joints, camera)
    }
    if maps.mask is not None:
        panels["mask"] = tint_mask(image, maps.mask)
    for title, depth in (("scene depth", maps.scene_depth), ("depth with body", maps.depth_with_body)):
        if depth is not None and "scene depth" not in panels:
            panels[title] = colour_depth(depth)
    panels["3D"] = draw_scene(joints, maps, image, PICTURE_HEIGHT)
    pictures = [captioned(panel, title) for title, panel in panels.items()]
    return tile([pictures[start : start + 2] for start in range(0, len(pictures), 2)], PICTURE_HEIGHT)


def _best_depth(result: Result) -> DepthMap | None:
    maps = result.prediction.maps
    return maps.depth_with_body if maps.scene_depth is None else maps.scene_depth


def _with_suffix(name: str, suffix: str) -> str:
    """The whole name stays, so that a.jpg and a.png do not collide."""
    return name if Path(name).suffix == suffix else name + suffix
