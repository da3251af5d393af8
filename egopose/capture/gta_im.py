"""GTA-IM (Cao et al., ECCV 2020): one sequence's joints, cameras, colour, depth and instances."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float

from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import PinholeCamera
from egopose.geometry.rigid import is_rigid
from egopose.io.arrays import read_arrays
from egopose.io.images import Rgb, read_raw, read_rgb
from egopose.io.pickles import read_pickle

JOINTS = (
    *("head", "neck"),
    *(f"{side}_{joint}" for side in ("right", "left") for joint in ("clavicle", "shoulder", "elbow", "wrist")),
    *(f"spine{n}" for n in range(5)),
    *(f"{side}_{joint}" for side in ("right", "left") for joint in ("hip", "knee", "ankle")),
)
DEFAULT_FAR_CLIP = 800.0
_SHAPES = {"joints_3d_world": (21, 3), "joints_2d": (21, 2), "intrinsics": (3, 3), "world2cam_trans": (4, 4)}


@dataclass(frozen=True)
class DepthFrame:
    image: Rgb
    depth: Float[np.ndarray, "height width"]
    """Along the axis, with 0 for unknown."""
    camera: PinholeCamera
    camera_from_world: np.ndarray


def decode_depth(coded: Rgb, near: float, far: float) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return near * far / (near + 50 / (coded @ np.array([65536.0, 256, 1])) * (far - near))


class GtaSequence:
    """The world has z up."""

    def __init__(self, folder: Path) -> None:
        self.folder, arrays = folder, read_arrays(folder / "info_frames.npz", list(_SHAPES))
        count = arrays["intrinsics"].size // 9
        for key, shape in _SHAPES.items():
            if arrays[key].shape != (count or -1, *shape) or arrays[key].dtype.kind not in "fi":
                raise EgoposeError(
                    f"{folder / 'info_frames.npz'}: {key} is {arrays[key].shape}, not {(count, *shape)}."
                )
        self.joints, self.pixels, self.intrinsics = (arrays[key].astype(float) for key in list(_SHAPES)[:3])
        self.camera_from_world = arrays["world2cam_trans"].mT.astype(float)
        if not is_rigid(self.camera_from_world).all():
            raise EgoposeError(
                f"{folder / 'info_frames.npz'}: world2cam_trans is not rigid, with its shift in the last row."
            )
        try:
            infos = read_pickle(folder / "info_frames.pickle")
            self.clips = [
                (float(infos[n]["cam_near_clip"]), float(infos[n].get("cam_far_clip", DEFAULT_FAR_CLIP)))
                for n in range(count)
            ]
        except KeyError, IndexError, TypeError, ValueError:
            raise EgoposeError(
                f"{folder / 'info_frames.pickle'}: expected {count:,} dicts with cam_near_clip."
            ) from None

    def without_person(self, number: int) -> DepthFrame:
        files = [self.folder / f"{number:05d}{ending}" for ending in (".jpg", ".png", "_id.png")]
        if absent := [file for file in files if not file.is_file()]:
            raise UnreadableFile(f"{absent[0]} does not exist.")
        image, coded, instances = read_rgb(files[0]), read_rgb(files[1]), read_raw(files[2])
        if not image.shape[:2] == coded.shape[:2] == instances.shape:
            raise UnreadableFile(f"{files[0]} differs in size from its depth or its instances.")
        (fx, _, u), (_, fy, v), _ = self.intrinsics[number].tolist()
        if abs(2 * u / instances.shape[1] - 1) > 0.1:
            raise EgoposeError(
                f"{files[0]} is {instances.shape[1]} pixels wide and its camera {2 * u:.0f}; use the original frames."
            )
        camera = PinholeCamera.create(instances.shape[::-1], (fx, fy), (u, v))
        depth = decode_depth(coded, *self.clips[number]) * ~self._person(number, instances)
        return DepthFrame(image, depth, camera, self.camera_from_world[number])

    def _person(self, number: int, instances: np.ndarray) -> np.ndarray:
        """The instance under the head, and, as the head may be hidden, the one under most joints."""
        pixels = np.nan_to_num(self.pixels[number], nan=-1).round().astype(int)
        inside = ((pixels >= 0) & (pixels < instances.shape[::-1])).all(1)
        under = instances[pixels[inside, 1], pixels[inside, 0]]
        ids = [*under[: int(inside[0])], np.bincount(under).argmax()] if inside.any() else []
        return cv2.dilate(np.isin(instances, ids).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
