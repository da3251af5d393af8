"""The files written once all poses are known."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch

from egopose.concurrency import prefetched
from egopose.errors import UnreadableFile
from egopose.geometry.camera import Camera, roll
from egopose.geometry.resampling import image_size
from egopose.inference.frame_outputs import PICTURE_HEIGHT, coloured_points
from egopose.inference.output_folder import OutputFolder
from egopose.inference.smoothing import MAX_GAP, steady_lengths
from egopose.inference.streaming import Result
from egopose.io import pose_tables
from egopose.io.files import write_bytes
from egopose.io.footage import Footage, Shot
from egopose.io.images import Rgb
from egopose.io.poses import Poses
from egopose.models.framing import fit_camera
from egopose.terminal import progress, say
from egopose.viz.layout import captioned, scaled_to
from egopose.viz.page import MAX_SCENES, SCENE_SIDE, view_page
from egopose.viz.skeleton import draw_pose

Results = Callable[[Iterator[Shot]], Iterator[tuple[Shot, Result | UnreadableFile]]]


def write_tables(poses: Poses, kinds: list[str], folder: OutputFolder, rotation: float) -> None:
    if "csv" in kinds:
        pose_tables.write_csv(folder.file("csv"), poses)
    if "jsonl" in kinds:
        pose_tables.write_json_lines(folder.file("jsonl"), poses)
    if "bvh" in kinds:
        from egopose.io.bvh_writer import at_steady_rate, write_bvh  # SciPy is slow to import

        if poses.times is None or not (present := poses.shows_wearer).any():
            say("No frame shows a wearer, so there is no motion for a BVH file.")
            return
        upright = poses.joints @ roll(math.radians(rotation)).numpy().T
        lengths = steady_lengths(poses.joints[present], poses.confidence[present])
        write_bvh(folder.file("bvh"), *at_steady_rate(poses.times, upright, present, MAX_GAP), lengths)


def write_replays(
    poses: Poses, kinds: list[str], folder: OutputFolder, footage: Footage, camera: Camera, results: Results
) -> None:
    """These read the footage again, so that they show smoothed poses, and all of a resumed run."""
    row_of = {name: row for row, name in enumerate(poses.frames.tolist())}

    def overlaid(shot: Shot) -> tuple[Rgb, float]:
        row, image = row_of[shot.name], shot.read()
        small = scaled_to(image, PICTURE_HEIGHT)
        if not poses.shows_wearer[row]:
            return captioned(small, "no wearer"), shot.time or 0.0
        return draw_pose(
            small, torch.from_numpy(poses.joints[row]), fit_camera(camera, image_size(image))
        ), shot.time or 0.0

    if "overlay" in kinds:
        from egopose.io.video import video_writer  # FFmpeg is slow to load

        shots = (shot for shot in footage if shot.name in row_of)
        with video_writer(folder.file("overlay")) as write:
            for picture, time in progress(prefetched(overlaid, shots), "Drawing", len(row_of)):
                write(picture, time)
    if "view" in kinds:
        stride, scenes = -(-len(row_of) // MAX_SCENES), {}
        for shot, result in results(s for s in footage if s.name in row_of and row_of[s.name] % stride == 0):
            if isinstance(result, Result) and (depth := result.prediction.maps.scene_depth) is not None:
                step = max(1, round(len(depth) / SCENE_SIDE))
                scenes[row_of[shot.name]] = coloured_points(
                    result, np.ascontiguousarray(depth[step // 2 :: step, step // 2 :: step])
                )
        write_bytes(folder.file("view"), view_page(poses, scenes).encode())
