"""Renders a data set. Each sequence depends only on the manifest and its own number."""

import shutil
import uuid
from functools import lru_cache
from pathlib import Path
from typing import get_args

import joblib
import numpy as np
import trimesh

from egopose.errors import EgoposeError
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.camera import Camera
from egopose.io.calibration import StoredCamera
from egopose.io.files import exclusive, list_files, sha256
from egopose.io.images import encode
from egopose.io.records import read_versioned, validate, write_json
from egopose.synthesis import layout
from egopose.synthesis.body import template
from egopose.synthesis.layout import LensVariation, Manifest, Mount, Split, sequence_folder, split_of
from egopose.synthesis.renderer import Lens, Renderer
from egopose.synthesis.retargeting import Clip
from egopose.synthesis.staging import stage
from egopose.terminal import progress, say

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
    mount: Mount = Mount(),  # noqa: B008 (frozen)
    vary_lens: bool = False,
    wearer: bool = True,
    splits: tuple[Split, ...] = get_args(Split),
    shard: tuple[int, int] = (1, 1),
    workers: int | None = None,
) -> Manifest:
    """Render whichever sequences of `splits` that `out` lacks. Shard (i, n) takes every n-th, from the i-th."""
    if not 1 <= shard[0] <= shard[1]:
        raise EgoposeError(f"There is no shard {shard[0]}/{shard[1]}; they count from 1/n to n/n.")
    files = _motion_files(motions)
    settings = {
        "frames": frames,
        "seed": seed,
        # Even a tiny set gets a sequence in every split.
        "sequence_frames": max(1, min(SEQUENCE_FRAMES, frames // 3)) if sequence_frames is None else sequence_frames,
        "fps": fps,
        "height": height,
        "camera": StoredCamera.of(camera or CALIBRATIONS["sceneego"]),
        "motions": {file.name: sha256(file) for file in files},
        "mount": mount,
        "vary_lens": vary_lens,
        "wearer": wearer,
    }
    manifest = validate(Manifest, settings, "Cannot render")
    _clips(files)  # a bad file is reported before anything is written
    _claim(out, manifest)
    share = range(shard[0] - 1, manifest.sequences, shard[1])
    wanted = [index for index in share if split_of(index) in splits]
    _render_missing(out, manifest, files, wanted, f".rendering-{shard[0]}-of-{shard[1]}", workers)
    return manifest


def _render_missing(
    out: Path, manifest: Manifest, motions: tuple[Path, ...], wanted: list[int], scratch_name: str, workers: int | None
) -> None:
    missing = [index for index in wanted if not sequence_folder(out, index).is_dir()]
    if not missing:
        return
    scratch = out / scratch_name
    with exclusive(scratch):
        for leftover in scratch.glob("sequence-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        count = sum(map(manifest.length_of, missing))
        say(f"Rendering {count:,} frames into {out}")
        # Starting a process takes as long as rendering about 100 frames.
        jobs = workers or max(1, min(joblib.cpu_count(), count // 100))
        render = joblib.delayed(_render_sequence)
        results = joblib.Parallel(jobs, return_as="generator_unordered")(
            render(scratch.resolve(), manifest, motions, index) for index in missing
        )
        for index, rendered in progress(results, "Rendering", len(missing)):
            folder = sequence_folder(out, index)
            folder.parent.mkdir(exist_ok=True)
            rendered.rename(folder)


def _motion_files(folder: Path | None) -> tuple[Path, ...]:
    if folder is None:
        return ()
    files = list_files(folder.resolve(), (".bvh",)) if folder.is_dir() else []
    if not files:
        raise EgoposeError(f"{folder} is not a folder with .bvh files in it; check the motions option.")
    return tuple(files)


def _claim(out: Path, manifest: Manifest) -> None:
    """Start a data set, or go on with this one. It may grow by whole sequences, but never changes."""
    file = out / layout.MANIFEST
    if file.exists():
        existing = read_versioned(Manifest, file)
        if existing == manifest:
            return
        changed = [name for name, value in existing if value != getattr(manifest, name)]
        if changed != ["frames"] or manifest.frames < existing.frames or existing.frames % existing.sequence_frames:
            raise EgoposeError(f"{out} holds a data set with other {' and '.join(changed)}; choose another folder.")
    elif out.exists() and (out.is_file() or any(not entry.name.startswith(".") for entry in out.iterdir())):
        raise EgoposeError(f"{out} is not empty and holds no synthetic data set; choose another folder.")
    write_json(file, manifest.model_dump())


def _clips(files: tuple[Path, ...]) -> dict[str, list[Clip]]:
    """The clips of each split. Files that agree up to their first underscore are one subject's, and stay together."""
    subjects: dict[str, int] = {}
    clips: dict[str, list[Clip]] = {"train": [], "val": [], "test": []}
    for file in files:
        subject = subjects.setdefault(file.stem.partition("_")[0], len(subjects))
        clips[split_of(subject)].append(_clip(file, file.stat().st_mtime_ns))
    return clips


@lru_cache(4096)
def _clip(file: Path, modified: int) -> Clip:
    return Clip(file)


def _lens_change(rng: np.random.Generator) -> LensVariation:
    """A third of the sequences get a wider or narrower field, and another principal point."""
    if rng.random() > 1 / 3:
        return 1.0, 0.0, 0.0
    return rng.uniform(0.92, 1.25), rng.normal(0, 0.02), rng.normal(0, 0.02)


@lru_cache(8)
def _lens(camera: str, size: tuple[int, int], change: LensVariation) -> Lens:
    return Lens(layout.changed_camera(StoredCamera.model_validate_json(camera).camera(), change).resized(size))


def _render_sequence(scratch: Path, manifest: Manifest, motions: tuple[Path, ...], index: int) -> tuple[int, Path]:
    rng = np.random.default_rng([manifest.seed, index])
    split = split_of(index)
    person = int(rng.choice([n for n in range(len(template().people)) if split_of(n) == split]))
    times = np.arange(manifest.length_of(index)) / manifest.fps
    staging = stage(rng, person, times, _clips(motions)[split], manifest.mount)
    change = _lens_change(rng) if manifest.vary_lens else (1.0, 0.0, 0.0)
    renderer = Renderer(rng, staging, _lens(manifest.camera.model_dump_json(), manifest.image_size, change))

    folder = scratch / f"sequence-{uuid.uuid4().hex}"
    for kind in layout.SUFFIXES:
        (folder / kind).mkdir(parents=True)
    for frame in range(len(times)):
        rendering = renderer.render(frame, manifest.wearer)
        depths = {kind: getattr(rendering, kind) for kind in ("depth_with_body", "scene_depth")}
        images = {
            kind: np.rint(depth * layout.DEPTH_STEPS_PER_METRE).astype(np.uint16) for kind, depth in depths.items()
        }
        for kind, image in (images | {"image": rendering.image, "mask": rendering.mask * np.uint8(255)}).items():
            file = layout.frame_file(folder, kind, frame)
            file.write_bytes(encode(image, file.suffix, renderer.sensor.jpeg_quality))
    trimesh.Trimesh(staging.room.vertices, staging.room.faces, process=False).export(folder / layout.ROOM)
    np.savez(
        folder / layout.LABELS,
        joints=staging.joints().astype(np.float32),
        world_from_camera=staging.world_from_camera,
        times=times,
        lens_change=change,
        person=person,
        body_height=staging.outfit.body.height,
        motion=staging.motion_name,
    )
    return index, folder
