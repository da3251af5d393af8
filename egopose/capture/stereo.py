"""Dense points from posed fisheye frames, by sweeping spheres. COLMAP's own dense stereo needs a GPU."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

import cv2
import numpy as np
import torch

from egopose.geometry.camera import Camera
from egopose.geometry.rigid import Rigid, moved

# Lengths are in units of the scene's median depth.
NEAREST, FARTHEST = 0.25, 5.0
KEYFRAME_SPACING, BASELINE = 0.06, 0.15
SIDE, SPHERES, WINDOW, NEIGHBOURS = 256, 64, 7, 4
MIN_CORRELATION, AGREEMENT = 0.55, 0.03
_MIN_VARIANCE = 1.0

Frame = tuple[np.ndarray, np.ndarray]


class Stereo:
    def __init__(self, camera: Camera, poses: Mapping[int, Rigid], frame: Callable[[int], Frame]) -> None:
        """`frame` gives a grey image, and where it is usable."""
        self.camera, self.poses = camera.resized((SIDE, SIDE)), poses
        self.rays = self.camera.pixel_rays().numpy()
        self._small = lru_cache(64)(lambda place: _shrunk(*frame(place)))
        places = iter(poses)
        self.keyframes = [next(places)]
        for place in places:
            if self._apart(place, self.keyframes[-1]) > KEYFRAME_SPACING:
                self.keyframes.append(place)

    def depth(self, place: int) -> np.ndarray:
        """NaN where the frames do not agree on one."""
        reference, nearness = self._small(place), np.linspace(1 / FARTHEST, 1 / NEAREST, SPHERES, dtype=np.float32)
        usable, grey = np.isfinite(reference), np.nan_to_num(reference)
        mean = _box(grey)
        variance = _box(grey * grey) - mean * mean
        total, count = np.zeros((2, SPHERES, SIDE, SIDE), np.float32)
        for other in self._neighbours(place, list(self.poses)):
            relative = (np.linalg.inv(self.poses[other]) @ self.poses[place]).astype(np.float32)
            # Projection is smooth, so it is worked out on a coarse grid.
            directions = (
                cv2.resize(self.rays, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) @ relative[:3, :3].T
            )
            coarse = self.camera.project(torch.from_numpy(directions + nearness[:, None, None, None] * relative[:3, 3]))
            for sphere, pixels in enumerate(coarse.numpy()):
                warped = cv2.remap(
                    self._small(other), cv2.resize(pixels, (SIDE, SIDE)), None, cv2.INTER_LINEAR, borderValue=np.nan
                )
                seen = _box(np.isnan(warped).astype(np.float32)) < 1e-3
                warped = np.nan_to_num(warped, copy=False)
                theirs = _box(warped)
                spread = variance * (_box(warped * warped) - theirs * theirs)
                total[sphere] += (
                    seen * (_box(grey * warped) - mean * theirs) / np.sqrt(spread.clip(0) + _MIN_VARIANCE**2)
                )
                count[sphere] += seen
        scores = np.stack([_box(score) for score in total / count.clip(2)])
        best = scores.argmax(0).clip(1, SPHERES - 2)
        before, at, after = (np.take_along_axis(scores, (best + step)[None], 0)[0] for step in (-1, 0, 1))
        fraction = (before - after) / (2 * np.minimum(before - 2 * at + after, -1e-6))
        sure = (at > MIN_CORRELATION) & (at >= before) & (at >= after) & (_box(usable.astype(np.float32)) > 0.999)
        return np.where(sure, 1 / np.interp(best + fraction, np.arange(SPHERES), nearness), np.nan).astype(np.float32)

    def confirmed(self, depths: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Each keyframe's depth, where a neighbouring keyframe's agrees with it."""
        result = {}
        for place, depth in depths.items():
            known, result[place] = np.isfinite(depth), np.full_like(depth, np.nan)
            points, agreed = (
                moved(self.poses[place], self.rays[known] * depth[known, None]),
                np.zeros(known.sum(), bool),
            )
            for other in self._neighbours(place, list(depths)):
                agreed |= np.abs(self._depth_over_distance(other, depths[other], points) - 1) < AGREEMENT
            result[place][known] = np.where(agreed, depth[known], np.nan)
        return result

    def points(self, depths: Mapping[int, np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A quarter of each keyframe's, and the directions from them to its camera."""
        for place, depth in depths.items():
            points = (self.rays * depth[..., None])[::2, ::2][np.isfinite(depth[::2, ::2])]
            yield moved(self.poses[place], points), -points @ self.poses[place][:3, :3].T

    def seen_through(self, depths: Mapping[int, np.ndarray], points: np.ndarray) -> np.ndarray:
        """Which points more keyframes look past than find a surface at."""
        votes = np.zeros(len(points), int)
        for place, depth in depths.items():
            ratio = self._depth_over_distance(place, depth, points)
            votes += (ratio > 1 + 3 * AGREEMENT).astype(int) - (np.abs(ratio - 1) < AGREEMENT)
        return votes > 0

    def _depth_over_distance(self, place: int, depth: np.ndarray, points: np.ndarray) -> np.ndarray:
        seen = torch.from_numpy(moved(np.linalg.inv(self.poses[place]), points))
        u, v = self.camera.project(seen).round().long().clamp(0, SIDE - 1).numpy().T
        return np.where(self.camera.sees(seen), depth[v, u] / seen.norm(dim=1).numpy(), np.nan)

    def _apart(self, first: int, second: int) -> float:
        return float(np.linalg.norm(self.poses[first][:3, 3] - self.poses[second][:3, 3]))

    def _neighbours(self, place: int, among: list[int]) -> list[int]:
        """Half from before and half from after, at about the best baseline."""
        at, chosen = among.index(place), []
        for side in (among[max(0, at - 100) : at], among[at + 1 : at + 101]):
            chosen += sorted(side, key=lambda other: abs(self._apart(place, other) - BASELINE))[: NEIGHBOURS // 2]
        return chosen


def _shrunk(grey: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """NaN where it is not usable. Smooth shading is taken out, since gloss and soft shadows move with the wearer."""
    small, weight = (
        cv2.resize(a.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA) for a in (grey * usable, usable)
    )
    shading = cv2.GaussianBlur(small, (0, 0), 2) / cv2.GaussianBlur(weight, (0, 0), 2).clip(1e-3)
    return np.where(weight > 0.999, small - shading, np.float32(np.nan))


def _box(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, (WINDOW, WINDOW))
