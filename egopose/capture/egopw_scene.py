"""The EgoPW-Scene recipe: the scene's mesh from a fisheye sequence alone, and body-free depth for each frame."""

import tempfile
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import trimesh

from egopose.capture.fusion import floor_between, open3d, point_cloud, surface_through
from egopose.capture.results import Result
from egopose.capture.scale import KnownLengths, frame_stem
from egopose.capture.sfm import MIN_FRAMES, Workspace, ideal_lens
from egopose.capture.stereo import Stereo
from egopose.concurrency import prefetched
from egopose.datasets.layouts import OWN_CAMERA
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import Camera
from egopose.geometry.casting import Caster
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.resampling import image_size, resample
from egopose.io.arrays import write_arrays
from egopose.io.calibration import write_calibration
from egopose.io.files import atomic, list_files, require_vacant
from egopose.io.footage import Footage, Shot, file_name
from egopose.io.images import IMAGE_SUFFIXES, Rgb, read_mask, write_exr
from egopose.io.meshes import write_mesh
from egopose.models.framing import Framer, fit_camera
from egopose.terminal import progress, say
from egopose.viz.layout import scaled_to, tile
from egopose.viz.maps import colour_depth

MAX_SIDE = 768
DEPTH_HEIGHT = 512
# In units of the scene's median depth.
_POINT_SPACING, _LARGEST_GAP = 0.015, 0.1
_MASK_MARGIN = 0.015
_MOST_OF_THE_FRAME = 0.6

WearerMask = Callable[[str, Rgb, Camera], tuple[np.ndarray, Camera]]
"""From a frame's file name, image and camera, to a mask and the camera whose image it spans."""


def stored_masks(folder: Path) -> WearerMask:
    """Files named as the frames, with any suffix in place of theirs or after it."""
    files = {file.stem: file for file in (list_files(folder, IMAGE_SUFFIXES) if folder.is_dir() else ())}
    if not files:
        raise EgoposeError(f"{folder} is not a folder of masks; check the path.")

    def mask_of(name: str, image: Rgb, camera: Camera) -> tuple[np.ndarray, Camera]:
        if not (file := files.get(name) or files.get(Path(name).stem)):
            raise UnreadableFile(f"{folder} has no mask for {name}.")
        mask = read_mask(file)
        if mask.mean() > _MOST_OF_THE_FRAME:
            raise UnreadableFile(f"{file} marks most of its frame; a mask is white on the wearer and black elsewhere.")
        return mask, fit_camera(camera, image_size(mask), file)

    return mask_of


def capture_scene(
    footage: Footage, camera: Camera, lengths_file: Path, wearer: WearerMask, out: Path, stride: int = 1
) -> Result:
    require_vacant(out)
    open3d()
    shots = Counter(frame_stem(shot.name) for shot in islice(footage, 0, None, stride))
    if twice := [stem for stem, count in shots.items() if count > 1]:
        raise EgoposeError(f"{footage.name} has two images named {twice[0]}; keep one.")
    lengths, skipped = KnownLengths(lengths_file, set(shots)), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        workspace, cameras = Workspace(Path(folder), ideal_lens(min(MAX_SIDE, *camera.size))), {}
        for shot in progress(islice(footage, 0, None, stride), "Masking the wearer", len(shots)):
            try:
                cameras[frame_stem(shot.name)] = _add_frame(workspace, shot, camera, wearer)
            except UnreadableFile as error:
                skipped["unreadable files"] += 1
                say(f"Skipping a frame: {error}")
        if skipped and workspace.count < MIN_FRAMES:
            raise EgoposeError(f"Only {workspace.count} of {len(shots):,} frames can be used; see the lines above.")
        say(f"Placing {workspace.count:,} frames")
        by_place = workspace.reconstruct()
        poses = {stem: by_place[place] for place, stem in enumerate(cameras) if place in by_place}
        scales = lengths.scales(poses, cameras)
        mesh = _dense_mesh(Stereo(workspace.camera, by_place, workspace.frame))
    mesh.apply_scale(scales.mean())
    for pose in poses.values():
        pose[:3, 3] *= scales.mean()
    skipped["no pose"] = len(cameras) - len(poses)

    caster, pictured, covered = Caster(mesh.vertices, mesh.faces), list(poses)[:: -(-len(poses) // 4)], []
    pictures: dict[str, Rgb] = {}
    with atomic(out.resolve()) as partial:
        for stem, pose in progress(poses.items(), "Rendering depth"):
            (width, height), side = cameras[stem].size, min(DEPTH_HEIGHT, cameras[stem].size[1])
            view = cameras[stem].resized((round(width * side / height), side)).within_circle()
            depth = caster.depth_map(view, pose).clip(max=MAX_DEPTH)
            write_exr(partial / "depths" / stem / "Image0001.exr", depth)
            covered.append((depth > 0).sum() / view.sees(view.pixel_rays()).sum().item())
            pictures |= {stem: colour_depth(depth)} if stem in pictured else {}
        images = [scaled_to(shot.read(), 256) for shot in footage if frame_stem(shot.name) in pictures]
        report = {
            "frames": len(poses),
            "skipped": dict(+skipped),
            "share_of_pixels_with_depth": round(float(np.mean(covered)), 3),
            "spread_of_scales": round(float(np.ptp(scales) / scales.mean()), 3),
            "triangles": len(mesh.faces),
        }
        result = Result(report, tile([images, list(pictures.values())], 256))
        result.write(partial)
        write_mesh(partial / "scene.ply", mesh)
        write_arrays(
            partial / "cameras.npz", format_version=1, frames=list(poses), world_from_camera=list(poses.values())
        )
        write_calibration(partial / OWN_CAMERA, camera, {})
    return result


def _add_frame(workspace: Workspace, shot: Shot, calibration: Camera, wearer: WearerMask) -> Camera:
    image, lens = shot.read(), workspace.camera
    camera = fit_camera(calibration, image_size(image), shot.name)
    mask, mask_camera = wearer(file_name(shot.name), image, camera)
    hidden = resample(mask.astype(np.uint8), mask_camera.within_circle(), lens, outside=1)
    margin = np.ones((2 * round(_MASK_MARGIN * lens.size[0]) + 1,) * 2, np.uint8)
    workspace.add(Framer.between(camera, lens)(image), cv2.dilate(hidden, margin) == 0)
    return camera


def _dense_mesh(stereo: Stereo) -> trimesh.Trimesh:
    found = progress(prefetched(stereo.depth, stereo.keyframes), "Matching frames", len(stereo.keyframes))
    depths, clouds = stereo.confirmed(dict(zip(stereo.keyframes, found, strict=True))), []
    for points, towards in stereo.points(depths):
        if len(points) > 30:
            cloud = point_cloud(points, towards)  # estimated normals keep to the side of these
            cloud.estimate_normals(open3d().geometry.KDTreeSearchParamKNN(30))
            clouds.append(np.c_[cloud.points, cloud.normals])
    if not clouds:
        raise EgoposeError("The frames agree on no surface; film a scene with more texture, and move further.")
    cloud, down = np.concatenate(clouds), np.mean([pose[:3, 2] for pose in stereo.poses.values()], 0)
    floor = floor_between(cloud[:, :3], cloud[:, 3:], down / np.linalg.norm(down), _POINT_SPACING)
    points, normals = np.hsplit(np.concatenate([cloud, floor]), 2)
    mesh = surface_through(points, normals, _POINT_SPACING, _LARGEST_GAP)
    # Poisson's surface also bridges the air between things.
    mesh.update_faces(~stereo.seen_through(depths, mesh.triangles_center))
    mesh.remove_unreferenced_vertices()
    return mesh
