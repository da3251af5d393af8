"""From a caller's frames to predictions in the caller's own pixels and camera frame."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from cachetools import LRUCache, cached
from torch import Tensor

from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera, Size, roll
from egopose.geometry.depth import MAX_DEPTH, clean_depth
from egopose.geometry.resampling import image_size
from egopose.geometry.sampling import map_size, resize_maps
from egopose.inference.engines import Engine, build_engine, without_autocast
from egopose.inference.given_depth import Verdict, without_wearer_or_holes
from egopose.inference.lens_check import check_lens
from egopose.inference.upright_check import UprightCheck
from egopose.io.images import DepthMap, Rgb, as_array, as_rgb, read_shrunk
from egopose.models.card import PartName
from egopose.models.folder import ModelFolder
from egopose.models.framing import Framer, Framing, fit_camera
from egopose.models.pipeline import SceneMaps
from egopose.networks.pose import PoseOutput
from egopose.prediction import Frame, Maps, Prediction

HEIGHT_RANGE = (0.8, 2.5)
# A frame shows its wearer if the mask covers this share of the view.
MIN_BODY_SHARE = 0.01
# Of a depth map's known pixels. In millimetres or centimetres only specks are near, such as along a resized rim.
MIN_NEAR_SHARE = 0.02
# How many frames of a camera are searched for an image circle.
LENS_CHECKS = 10
_NEAREST_DEPTH = 0.01
_MAP_NAMES = tuple(field.name for field in fields(SceneMaps))


@dataclass(frozen=True)
class Setup:
    """What depends only on the caller's camera, worked out once."""

    upright: Camera
    """The caller's camera, in the frame in which the model thinks."""
    view: Camera
    framers: dict[PartName, Framer]
    seen: dict[tuple[str, Size], np.ndarray] = field(default_factory=dict)


class Estimator:
    """Made by `egopose.load`."""

    def __init__(self, model: ModelFolder, engine: Engine, rotation: float = 0.0, checks_lens: bool = True) -> None:
        self.model, self.engine = model, engine
        self.architecture = model.card.architecture
        self.camera = model.card.camera.camera()
        """Assumed for frames that come without one."""
        self.framing = Framing.of(self.architecture, self.camera)
        self.rotation, self._roll, self._checks_lens = rotation, math.radians(rotation), checks_lens
        self.mends_depth = True
        """Whether given depth with holes or the wearer in it is filled from the model's own scene."""
        self._fitted: LRUCache[object, tuple[Camera, int]] = LRUCache(16)
        self._setups: LRUCache[bytes, Setup] = LRUCache(16)
        self._spare: LRUCache[bytes, float] = LRUCache(16)
        self._check_upright = None
        if checks_lens and self.architecture.scene_input == "own":
            self._check_upright = UprightCheck(cache(partial(Estimator, model, engine, checks_lens=False)), rotation)

    def __reduce__(self) -> tuple[object, ...]:
        """Compiled networks do not pickle, so another process loads the model for itself."""
        return _reloaded, (self.model, self.engine.precision, str(self.engine.device), self.rotation, self._checks_lens)

    def __call__(
        self,
        image: Rgb | str | PathLike[str],
        camera: Camera | None = None,
        *,
        scene_depth: DepthMap | None = None,
        body_height: float | None = None,
    ) -> Prediction:
        """`image` and `scene_depth` are the calibrated frame, its central square, or scaled copies of either.

        Given as a file, a JPEG is decoded no larger than the model looks at it, which is much faster.
        """
        if not isinstance(image, str | PathLike):
            return self.predict([self.frame(image, camera, scene_depth, body_height)])[0]
        path, camera = Path(image), self.checked_camera(camera)
        small, factor = read_shrunk(path, lambda size: self._spare_resolution(fit_camera(camera, size, path)))
        found = self.predict([self.frame(small, camera, scene_depth, body_height, path)])[0]
        return found if found.pixels is None else replace(found, pixels=(found.pixels + 0.5) * factor - 0.5)

    @property
    def takes_height(self) -> bool:
        parts = self.engine.pipeline.parts
        return "pose" in parts and not getattr(parts["pose"], "ignores_height", False)

    @property
    def takes_scene_depth(self) -> bool:
        return SceneMaps(scene_depth=torch.empty(0)).pose_input(self.architecture.scene_input) is not None

    def checked_camera(self, camera: Camera | None) -> Camera:
        """The caller's, or else the model's own."""
        if not isinstance(camera, Camera | None):
            raise EgoposeError(f"The camera is a {type(camera).__name__}; read one with FisheyeCamera.from_file.")
        return camera.to("cpu") if camera else self.camera

    def _spare_resolution(self, camera: Camera) -> float:
        """Models that only crop were trained on one way of shrinking, and get the whole frame."""
        if (key := camera.fingerprint()) not in self._spare:
            # The last halving is left to the framer, whose filter the decoder's does not match. Most of a
            # foveated view has that much to spare as it is.
            spare = float(camera.focal() / self.setup(camera).view.focal()) / (1 if self.framing.fovea else 2)
            self._spare[key] = spare if self.framing.fit == "lens" else 1
        return self._spare[key]

    def frame(
        self,
        image: Rgb,
        camera: Camera | None = None,
        scene_depth: DepthMap | None = None,
        body_height: float | None = None,
        subject: object = "The image",
    ) -> Frame:
        """Check the inputs and pair them with their cameras, for `predict`. `subject` names them in errors."""
        image, camera, scene = as_rgb(image), self.checked_camera(camera), None
        if scene_depth is not None:
            depth = _checked_depth(scene_depth, subject)
            scene = Maps(fit_camera(camera, image_size(depth), f"{subject}: its depth"), scene_depth=clean_depth(depth))
        key = camera.fingerprint(), image.shape
        if key not in self._fitted:
            self._fitted[key] = (fit_camera(camera, image_size(image), subject), LENS_CHECKS * self._checks_lens)
        fitted, checks_left = self._fitted[key]
        if checks_left:
            self._fitted[key] = fitted, 0 if check_lens(image, fitted, subject) else checks_left - 1
        return Frame(image, fitted, scene, body_height)

    @torch.inference_mode()
    @without_autocast()
    def predict(self, frames: Iterable[Frame]) -> list[Prediction]:
        frames = list(frames)
        if others := [type(frame).__name__ for frame in frames if not isinstance(frame, Frame)]:
            raise EgoposeError(f"predict takes frames, not {others[0]}; make each with estimator.frame(image).")
        if len({_given_names(frame) for frame in frames}) != 1:
            return [self.predict([frame])[0] for frame in frames]
        device, setups = self.engine.device, [self.setup(frame.camera) for frame in frames]
        given = self._given(frames, setups)
        framed = [_framed_once(frame.image, setup) for frame, setup in zip(frames, setups, strict=True)]
        views = {name: torch.from_numpy(np.stack([f[name] for f in framed])).to(device) for name in framed[0]}
        camera = Camera.stack([setup.view for setup in setups]) if len(setups) > 1 else setups[0].view
        heights = torch.tensor([_checked_height(frame.body_height) for frame in frames], device=device)
        with self.engine.context():
            pose, scene = self.engine.pipeline(views, camera.to(device), given, heights)
            mended, too_sparse = self._mended(given, pose, setups) if self.mends_depth else (None, set())
            if mended:
                pose, scene = self.engine.pipeline(views, camera.to(device), mended, heights)

        # One transfer for the batch: each would wait for a GPU.
        found = {name: maps.numpy(force=True) for name in _MAP_NAMES if (maps := getattr(scene, name)) is not None}
        poses = pose and (pose.joints.float().cpu(), pose.confidence.float().cpu())
        if poses and self.engine.autocast and not poses[0].isfinite().all():
            raise EgoposeError(f"{self.model.path} overflows in half precision; run it with precision fp32.")
        predictions = []
        for n, (frame, setup) in enumerate(zip(frames, setups, strict=True)):
            if n in too_sparse:  # the network has trusted that map as exact, so it runs again without
                predictions.append(replace(self.predict([replace(frame, scene=None)])[0], depth_too_sparse=True))
                continue
            maps, shows_wearer = self._maps({name: values[n] for name, values in found.items()}, setup)
            if poses is None:
                predictions.append(Prediction(None, None, None, maps, shows_wearer))
                continue
            # Cloned outside inference mode, so that callers get ordinary tensors.
            with torch.inference_mode(False):
                joints = poses[0][n] @ roll(self._roll).float()
                confidence = poses[1][n].clamp(0, 1) * shows_wearer
                predictions.append(Prediction(joints, frame.camera.project(joints), confidence, maps, shows_wearer))
            if self._check_upright:
                self._check_upright(frame, predictions[-1])
        return predictions

    def setup(self, camera: Camera) -> Setup:
        key = camera.fingerprint()
        if key not in self._setups:
            upright = camera.rolled(self._roll) if self._roll else camera
            parts = {name: spec for name, spec in self.architecture.parts.items() if spec.image_size}
            sizes = {name: (spec.image_size or camera.size, spec.shrink_via) for name, spec in parts.items()}
            framers = {size: self.framing.framer(upright, *size) for size in set(sizes.values())}
            view = self.framing.camera(upright, max((size for size, _ in sizes.values()), default=camera.size))
            self._setups[key] = Setup(upright, view, {name: framers[size] for name, size in sizes.items()})
        return self._setups[key]

    def _given(self, frames: Sequence[Frame], setups: Sequence[Setup]) -> SceneMaps:
        pose = self.architecture.parts.get("pose")
        size = (pose.scene_side,) * 2 if pose else setups[0].view.size

        def framed(name: str) -> Tensor:
            maps = [
                self.framing.map(getattr(f.scene, name), f.scene.camera.rolled(self._roll), setup.upright, size)
                for f, setup in zip(frames, setups, strict=True)
                if f.scene
            ]
            return torch.from_numpy(np.stack(maps)).to(self.engine.device)

        given = SceneMaps(**{name: framed(name) for name in _given_names(frames[0])})
        lacking = self.model.card.missing_parts
        if pose and lacking and given.pose_input(self.architecture.scene_input) is None:
            raise EgoposeError(
                f"{self.model.path} has no {' or '.join(lacking)} part, so it needs ready-made scene depth; "
                "give that, or import the other weights into the same model."
            )
        return given

    def _mended(
        self, given: SceneMaps, pose: PoseOutput | None, setups: Sequence[Setup]
    ) -> tuple[SceneMaps | None, set[int]]:
        """None unless a frame's given depth has holes or shows the wearer, and the network has a scene of its own.

        With the frames whose depth was too sparse to use.
        """
        if given.scene_depth is None or pose is None or pose.scene_depth is None or pose.mask_logits is None:
            return None, set()
        size = map_size(given.scene_depth)
        own, logits = (resize_maps(maps.float(), size, "bilinear") for maps in (pose.scene_depth, pose.mask_logits))
        depths, scenes, masks = (list(maps.numpy(force=True)) for maps in (given.scene_depth, own, logits > 0))
        seen = [self._seen(setup, "scene_depth", size) for setup in setups]
        mended = list(map(without_wearer_or_holes, depths, scenes, masks, seen, strict=True))
        too_sparse = {n for n, new in enumerate(mended) if new is Verdict.TOO_SPARSE}
        if all(isinstance(new, Verdict) for new in mended):
            return None, too_sparse
        chosen = np.stack([old if isinstance(new, Verdict) else new for old, new in zip(depths, mended, strict=True)])
        return replace(given, scene_depth=torch.from_numpy(chosen).to(given.scene_depth)), too_sparse

    def _seen(self, setup: Setup, name: str, size: Size) -> np.ndarray:
        if (name, size) not in setup.seen:
            # A mask cannot say "unknown", so it runs a pixel past the rim, or resampling would eat into it.
            setup.seen[name, size] = self.framing.seen(setup.upright, size, margin=int(name == "mask"))
        return setup.seen[name, size]

    def _maps(self, found: dict[str, np.ndarray], setup: Setup) -> tuple[Maps, bool]:
        """Blank wherever the view shows nothing of the frame."""
        view = setup.view.rolled(-self._roll) if self._roll else setup.view
        maps, shows_wearer = Maps(view, interpolates=self.framing.fit == "lens"), True
        for name, values in found.items():
            seen = self._seen(setup, name, image_size(values))
            if name == "mask":
                shows_wearer = bool(values[seen].mean() >= MIN_BODY_SHARE)
            else:
                values = np.where(values == 0, values, values.clip(_NEAREST_DEPTH, MAX_DEPTH))
            maps = replace(maps, **{name: values * seen})
        return maps, shows_wearer


@cached(LRUCache(2), key=lambda model, *settings: (model.card.model_dump_json(), *settings))
def _reloaded(model: ModelFolder, precision: str, device: str, rotation: float, checks_lens: bool) -> Estimator:
    """Once for each worker, since a pool sends the estimator with every task."""
    return Estimator(model, build_engine(model, precision, device), rotation, checks_lens)


def _framed_once(image: Rgb, setup: Setup) -> dict[PartName, Rgb]:
    """Parts that look at the same view share it."""
    views = {id(framer): framer for framer in setup.framers.values()}
    framed = {key: framer(image) for key, framer in views.items()}
    return {name: framed[id(framer)] for name, framer in setup.framers.items()}


def _given_names(frame: Frame) -> tuple[str, ...]:
    return tuple(name for name in _MAP_NAMES if getattr(frame.scene, name, None) is not None)


def _checked_depth(scene_depth: DepthMap, subject: object) -> np.ndarray:
    depth = as_array(scene_depth)
    if depth.ndim != 2:
        raise EgoposeError(f"{subject}: its depth has shape {depth.shape}; expected metres of shape (height, width).")
    known = depth > 0
    if np.count_nonzero(known & (depth < MAX_DEPTH)) <= MIN_NEAR_SHARE * np.count_nonzero(known):
        raise EgoposeError(f"{subject}: its depth has next to no surface within 10 m; check that it is in metres.")
    return depth


def _checked_height(metres: float | None) -> float:
    if metres is not None and not HEIGHT_RANGE[0] <= metres <= HEIGHT_RANGE[1]:
        raise EgoposeError(f"The wearer's height is {metres:g}; give it in metres, such as 1.75.")
    return float(metres or 0)
