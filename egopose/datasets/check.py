"""A data set's health: counts, gaps, implausible labels, overlap between splits, and a contact sheet."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import torch

from egopose.datasets.interactee import InteracteeReader
from egopose.datasets.layouts import misplacement
from egopose.datasets.reader import FrameRef, Index, Reader
from egopose.datasets.sample import MAP_LABELS, Sample
from egopose.errors import UnreadableFile
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.resampling import image_size
from egopose.geometry.skeleton import JOINT_NAMES, STANDARD_BONE_LENGTHS, bone_lengths
from egopose.io.files import sha256
from egopose.io.images import Rgb
from egopose.synthesis.layout import Split
from egopose.viz.layout import captioned, scaled_to, tile
from egopose.viz.maps import colour_depth, tint_mask
from egopose.viz.skeleton import draw_body, draw_pose

DECODED_FRAMES = 24
PICTURED_FRAMES = 4
# A bone this many times longer or shorter than the standard skeleton's is not human.
BONE_FACTOR = 2.5
PLAUSIBLE_DEPTH = (0.3, 8.0)
_TILE_HEIGHT = 256


@dataclass
class Findings:
    splits: dict[Split, dict[str, Any]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    pictures: list[list[Rgb]] = field(default_factory=list)

    def contact_sheet(self) -> Rgb | None:
        return tile(self.pictures, _TILE_HEIGHT) if self.pictures else None


def check(reader: Reader[Any]) -> Findings:
    findings = Findings()
    indexes = {split: reader.index(split) for split in reader.splits}
    labels = ("body",) if isinstance(reader, InteracteeReader) else ("joints", *MAP_LABELS)
    for split, index in indexes.items():
        findings.splits[split] = _counts(index, labels) | {"missing": dict(reader.missing(split))}
        problems = [
            *_pose_problems(index.frames, reader),
            *_body_problems(index.frames),
            *_broken_links(index.frames),
            *_decode_some(reader, split, index, findings.pictures),
        ]
        findings.problems += [f"{split}: {problem}" for problem in problems]
    for first, second in combinations(indexes, 2):
        if shared := _shared_images(indexes[first].frames, indexes[second].frames):
            findings.problems.append(f"{first} and {second} overlap: {len(shared):,} identical images, as {shared[0]}")
    if not any(index.frames for index in indexes.values()):
        findings.problems.append("no split has a usable frame")
    return findings


def _counts(index: Index, labels: tuple[str, ...]) -> dict[str, Any]:
    numbers = defaultdict(list)
    for frame in index.frames:
        numbers[frame.sequence].append(frame.number)
    steps = np.concatenate([[], *(np.diff(sorted(values)) for values in numbers.values())])
    return {
        "sequences": len(numbers),
        "frames": len(index.frames),
        **{label: sum(getattr(f, label) is not None for f in index.frames) for label in labels},
        "gaps": int((steps > 1).sum()),
        "skipped": dict(+index.skipped),
    }


def _pose_problems(frames: list[FrameRef], reader: Reader[Any]) -> list[str]:
    posed = [frame for frame in frames if frame.joints is not None]
    if not posed:
        return []
    joints, problems = torch.from_numpy(np.array([frame.joints for frame in posed])), []
    ratios = bone_lengths(joints) / torch.tensor(STANDARD_BONE_LENGTHS)
    if (odd := ((ratios > BONE_FACTOR) | (ratios < 1 / BONE_FACTOR)).nonzero()).numel():
        row, bone = odd[0].tolist()
        length = float(ratios[row, bone]) * STANDARD_BONE_LENGTHS[bone]
        problems.append(
            f"{len(odd[:, 0].unique()):,} poses have implausible bone lengths, as {length:.2f} m "
            f"to the {JOINT_NAMES[bone + 1]} in {posed[row].name}"
        )
    if problem := misplacement(joints, reader.joints_in_camera_frame):
        problems.append(problem)
    return problems


def _body_problems(frames: list[FrameRef]) -> list[str]:
    """A wrong link in the chain of calibrations leaves the fitted body beside the detected one."""
    astray = []
    for frame in frames:
        if frame.body and frame.box and frame.camera:
            joints = torch.from_numpy(frame.body.joints)
            offsets = (frame.camera.project(joints) - torch.tensor(frame.box[:2])).abs().amax(1)
            astray += [frame.name] * (not (frame.camera.sees(joints) & (offsets < frame.box[2] / 2)).any())
    return [f"{len(astray):,} fitted bodies lie outside their detection's box, as in {astray[0]}"] if astray else []


def _broken_links(frames: list[FrameRef]) -> list[str]:
    gone = [frame.image for frame in frames if not frame.image.is_file()]
    return [f"{len(gone):,} images are links to nothing, as {gone[0]}"] if gone else []


def _decode_some(reader: Reader[Any], split: Split, index: Index, pictures: list[list[Rgb]]) -> list[str]:
    problems, medians = [], []
    frames = index.thinned(DECODED_FRAMES).frames
    for place, frame in enumerate(frames):
        try:
            sample = reader.load(frame)
        except UnreadableFile as error:
            problems.append(str(error))
            continue
        depth = sample.depth_with_body if sample.scene_depth is None else sample.scene_depth
        if depth is not None:
            surfaces = depth[(depth > 0) & (depth < MAX_DEPTH)]
            medians.append(np.median(surfaces) if surfaces.size else MAX_DEPTH)
        if place % -(-len(frames) // PICTURED_FRAMES) == 0:
            pictures.append(_draw(sample, f"{split} {frame.name}", reader.joints_in_camera_frame))
    if medians and not PLAUSIBLE_DEPTH[0] < (median := np.median(medians)) < PLAUSIBLE_DEPTH[1]:
        problems.append(f"the median depth is {median:.2f} m, so its units are probably wrong")
    return problems


def _draw(sample: Sample, caption: str, reprojects: bool) -> list[Rgb]:
    image = posed = scaled_to(sample.image, _TILE_HEIGHT)
    if reprojects and sample.joints is not None:
        posed = draw_pose(image, torch.from_numpy(sample.joints), sample.camera)
    if reprojects and sample.body:
        posed = draw_body(image, sample.camera.resized(image_size(image)).project(torch.from_numpy(sample.body.joints)))
    maps = sample.maps()
    masks = [] if maps.mask is None else [tint_mask(image, maps.mask)]
    depths = [colour_depth(depth) for depth in (maps.depth_with_body, maps.scene_depth) if depth is not None]
    return [captioned(posed, caption), *masks, *depths]


def _shared_images(first: list[FrameRef], second: list[FrameRef]) -> list[str]:
    """Sizes, then first blocks, narrow the search, so that few files are read whole."""

    def head(frame: FrameRef) -> object:
        with frame.image.open("rb") as file:
            return hashlib.sha256(file.read(8192)).digest()

    first, second = ([frame for frame in frames if frame.image.is_file()] for frames in (first, second))
    for key in (lambda f: f.image.stat().st_size, head, lambda f: sha256(f.image)):
        ours, theirs = ([key(frame) for frame in frames] for frames in (first, second))
        common = set(ours) & set(theirs)
        first = [frame for frame, value in zip(first, ours, strict=True) if value in common]
        second = [frame for frame, value in zip(second, theirs, strict=True) if value in common]
    return [frame.name for frame in second]
