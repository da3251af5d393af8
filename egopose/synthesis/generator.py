"""Renders a data set. Each sequence depends only on the manifest and its own number."""

import shutil
import uuid
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import get_args

import numpy as np

from egopose.errors import EgoposeError
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.camera import Camera
from egopose.io.calibration import StoredCamera
from egopose.io.files import exclusive
from egopose.io.images import encode
from egopose.io.records import validate
from egopose.synthesis import layout
from egopose.synthesis.activities import ACTIVITIES
from egopose.synthesis.jobs import claim, in_parallel
from egopose.synthesis.layout import LensVariation, Manifest, Mount, Split, UpAxis, sequence_folder, split_of
from egopose.synthesis.rare_activities import RARE_ACTIVITIES
from egopose.synthesis.renderer import Lens, Renderer, Rendering
from egopose.synthesis.sources import Sources, choose_person, open_scan
from egopose.synthesis.staging import stage

DEFAULT_FRAMES = 8000
SEQUENCE_FRAMES = 10


def synthesize(
    out: Path,
    frames: int = DEFAULT_FRAMES,
    seed: int = 0,
    camera: Camera | None = None,
    motions: Path | None = None,
    *,
    height: int = 256,
    fps: float = 2.5,
    sequence_frames: int | None = None,
    scenes: Path | None = None,
    scene_up: UpAxis | None = None,
    mount: Mount = Mount(),  # noqa: B008 (frozen)
    vary_lens: bool = False,
    rare_postures: bool = False,
    vary_motions: bool = False,
    wearer: bool = True,
    splits: tuple[Split, ...] = get_args(Split),
    shard: tuple[int, int] = (1, 1),
    workers: int | None = None,
) -> Manifest:
    """Render whichever sequences of `splits` that `out` lacks. Shard (i, n) takes every n-th, from the i-th."""
    if not 1 <= shard[0] <= shard[1]:
        raise EgoposeError(f"There is no shard {shard[0]}/{shard[1]}; they count from 1/n to n/n.")
    if scenes and not scene_up:
        raise EgoposeError("Mesh files do not say which way is up; give the scenes' up axis, y or z.")
    sources = Sources.find(motions, scenes)
    settings = {
        "frames": frames,
        "seed": seed,
        # Even a tiny set gets a sequence in every split.
        "sequence_frames": max(1, min(SEQUENCE_FRAMES, frames // 3)) if sequence_frames is None else sequence_frames,
        "fps": fps,
        "height": height,
        "camera": StoredCamera.of(camera or CALIBRATIONS["sceneego"]),
        "motions": sources.motion_checksums(),
        "scenes": sources.scene_checksums(scene_up),
        "scene_up": scene_up if scenes else None,
        "mount": mount,
        "vary_lens": vary_lens,
        "rare_postures": rare_postures,
        "vary_motions": vary_motions,
        "wearer": wearer,
    }
    manifest = validate(Manifest, settings, "Cannot render")
    claim(out, manifest)
    share = range(shard[0] - 1, manifest.sequences, shard[1])
    wanted = [index for index in share if split_of(index) in splits]
    missing = [index for index in wanted if not sequence_folder(out, index).is_dir()]
    if not missing:
        return manifest
    if scenes:  # so that a worker prepares each scan once
        missing.sort(key=lambda index: str(_draw_cast(manifest, sources, index)[2]))
    scratch = out / f".rendering-{shard[0]}-of-{shard[1]}"
    with exclusive(scratch):
        for leftover in scratch.glob("sequence-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        render = partial(_render_sequence, scratch, manifest, sources)
        for index, rendered in in_parallel(render, missing, sum(map(manifest.length_of, missing)), out, workers):
            folder = sequence_folder(out, index)
            folder.parent.mkdir(exist_ok=True)
            rendered.rename(folder)
    return manifest


def _lens_change(rng: np.random.Generator) -> LensVariation:
    """A third of the sequences get a wider or narrower field, and another principal point."""
    if rng.random() > 1 / 3:
        return 1.0, 0.0, 0.0
    return rng.uniform(0.92, 1.25), rng.normal(0, 0.02), rng.normal(0, 0.02)


@lru_cache(8)
def _lens(camera: str, size: tuple[int, int], change: LensVariation) -> tuple[Camera, Lens]:
    changed = layout.changed_camera(StoredCamera.model_validate_json(camera).camera(), change).resized(size)
    return changed, Lens(changed)


def _draw_cast(manifest: Manifest, sources: Sources, index: int) -> tuple[np.random.Generator, int, Path | None]:
    """A sequence's random numbers, and its first two choices: the person and the scene."""
    rng, split = np.random.default_rng([manifest.seed, index]), split_of(index)
    return rng, choose_person(rng, split), sources.choose_scene(rng, split)


class Take:
    """One sequence, staged and lit."""

    def __init__(self, manifest: Manifest, sources: Sources, index: int, length: int) -> None:
        rng, self.person, scene = _draw_cast(manifest, sources, index)
        self.times, self.wearer, split = np.arange(length) / manifest.fps, manifest.wearer, split_of(index)
        self.scan = open_scan(scene, manifest.scene_up, str(manifest.scenes)) if scene else None
        repertoire = {**ACTIVITIES, **RARE_ACTIVITIES} if manifest.rare_postures else ACTIVITIES
        clips = sources.clips(split, varied=manifest.vary_motions and split == "train")
        self.staging = stage(rng, self.person, self.times, clips, manifest.mount, self.scan, repertoire)
        self.lens_change = _lens_change(rng) if manifest.vary_lens else (1.0, 0.0, 0.0)
        self.camera, lens = _lens(manifest.camera.model_dump_json(), manifest.image_size, self.lens_change)
        self.renderer = Renderer(rng, self.staging.room, lens, self.staging.added)

    def frames(self) -> Iterator[Rendering]:
        return (self.staging.render(self.renderer, frame, self.wearer) for frame in range(len(self.times)))


def _render_sequence(scratch: Path, manifest: Manifest, sources: Sources, index: int) -> tuple[int, Path]:
    take = Take(manifest, sources, index, manifest.length_of(index))
    staging, folder = take.staging, scratch / f"sequence-{uuid.uuid4().hex}"
    for kind in layout.SUFFIXES:
        (folder / kind).mkdir(parents=True)
    for frame, rendering in enumerate(take.frames()):
        depths = {kind: getattr(rendering, kind) for kind in ("depth_with_body", "scene_depth")}
        images = {
            kind: np.rint(depth * layout.DEPTH_STEPS_PER_METRE).astype(np.uint16) for kind, depth in depths.items()
        }
        for kind, image in (images | {"image": rendering.image, "mask": rendering.people * np.uint8(255)}).items():
            file = layout.frame_file(folder, kind, frame)
            file.write_bytes(encode(image, file.suffix, take.renderer.sensor.jpeg_quality))
    if not take.scan:
        staging.room.as_trimesh().export(folder / layout.ROOM)
    np.savez(
        folder / layout.LABELS,
        joints=staging.joints().astype(np.float32),
        world_from_camera=staging.world_from_camera,
        times=take.times,
        lens_change=take.lens_change,
        person=take.person,
        body_height=staging.outfit.body.height,
        motion=staging.motion_name,
    )
    return index, folder
