"""Camera poses from a fisheye sequence, with COLMAP."""

import signal
from pathlib import Path
from threading import current_thread, main_thread

import cv2
import numpy as np

from egopose.errors import EgoposeError
from egopose.extras import require
from egopose.geometry.camera import Camera
from egopose.geometry.fisheye import FisheyeCamera
from egopose.geometry.rigid import Rigid, moved
from egopose.io.images import Rgb, read_raw, write_image

FIELD = np.radians(160)
"""COLMAP's fisheye models end at 180°, and are unstable near it."""
MIN_FRAMES = 8
MIN_SHARE = 0.3
# A poor first pair of frames can bend the whole path, which then explains fewer features. So it is built from several
# starts, each asking for a first pair whose rays cross at so many degrees.
_STARTING_ANGLES = (8, 12, 16)


def ideal_lens(side: int) -> FisheyeCamera:
    """An equidistant lens, which COLMAP models exactly. Frames of any lens are remapped to it."""
    return FisheyeCamera.from_lens(
        (side, side), ((side - 1) / 2,) * 2, side / FIELD * np.eye(2), lambda a: a
    ).within_circle()


class Workspace:
    """Frames of the ideal lens on disk, by their place in the sequence."""

    def __init__(self, folder: Path, camera: Camera) -> None:
        self.folder, self.camera, self.count = folder, camera, 0
        on_kill = signal.getsignal(signal.SIGTERM)
        self.colmap = require("pycolmap", "capture")
        if on_kill is not None and current_thread() is main_thread():  # its import takes the signal over, to abort
            signal.signal(signal.SIGTERM, on_kill)
        self.colmap.logging.minloglevel = 3

    def add(self, image: Rgb, usable: np.ndarray) -> None:
        write_image(self.folder / "images" / f"{self.count:06d}.png", cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
        write_image(self.folder / "masks" / f"{self.count:06d}.png.png", usable * np.uint8(255))
        self.count += 1

    def frame(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """In grey, and where it is usable."""
        return read_raw(self.folder / "images" / f"{place:06d}.png"), read_raw(
            self.folder / "masks" / f"{place:06d}.png.png"
        ) > 0

    def reconstruct(self) -> dict[int, Rigid]:
        """world_from_camera by place. Its unit is the median distance from a camera to the points that it sees."""
        if self.count < MIN_FRAMES:
            raise EgoposeError(
                f"There are {self.count} frames, and structure from motion needs {MIN_FRAMES}; film more."
            )
        colmap, database, images = self.colmap, self.folder / "features.db", self.folder / "images"
        colmap.set_random_seed(0)
        side = self.camera.size[0]
        reading = colmap.ImageReaderOptions(
            camera_model="SIMPLE_FISHEYE",
            camera_params=f"{side / FIELD},{side / 2},{side / 2}",
            mask_path=self.folder / "masks",
        )
        extraction = colmap.FeatureExtractionOptions(sift={"max_num_features": 2048, "peak_threshold": 0.002})
        # Otherwise images are numbered as their threads finish, and each run takes another path.
        colmap.Database.open(database).close()
        colmap.import_images(database, images, colmap.CameraMode.SINGLE, [], reading)
        colmap.extract_features(database, images, [], colmap.CameraMode.SINGLE, reading, extraction)
        colmap.match_sequential(
            database,
            pairing_options=colmap.SequentialPairingOptions(overlap=5),
            verification_options=colmap.TwoViewGeometryOptions(ransac={"random_seed": 0}),
        )
        options = colmap.IncrementalPipelineOptions(
            ba_refine_focal_length=False,
            ba_refine_extra_params=False,
            extract_colors=False,
            min_model_size=MIN_FRAMES,
            init_num_trials=30,
            mapper={
                "abs_pose_refine_focal_length": False,
                "abs_pose_refine_extra_params": False,
                "init_min_num_inliers": 50,
                "abs_pose_min_num_inliers": 20,
            },
        )
        models = []
        for seed, angle in enumerate(_STARTING_ANGLES):
            options.random_seed, options.mapper.init_min_tri_angle = seed, angle
            models += colmap.incremental_mapping(database, images, self.folder / "sparse", options).values()
        best = max(models, key=lambda model: model.compute_num_observations(), default=None)
        if (registered := best.num_reg_images() if best else 0) < max(MIN_FRAMES, MIN_SHARE * self.count) or not best:
            raise EgoposeError(
                f"Only {registered} of {self.count} frames overlap enough to be placed; walk slowly through a "
                "textured scene. Turning on the spot gives no depth."
            )
        poses, distances = {}, []
        for image in (best.images[key] for key in best.reg_image_ids()):
            camera_from_world = np.r_[image.cam_from_world().matrix(), [[0, 0, 0, 1]]]
            seen = [best.points3D[point.point3D_id].xyz for point in image.points2D if point.has_point3D()]
            distances += np.linalg.norm(moved(camera_from_world, np.reshape(seen, (-1, 3))), axis=1).tolist()
            poses[int(Path(image.name).stem)] = np.linalg.inv(camera_from_world)
        unit = np.median(distances)
        for pose in poses.values():
            pose[:3, 3] /= unit
        return dict(sorted(poses.items()))
