"""The accuracy figures in the docs that `egopose eval` does not give: python -m benchmarks.accuracy --help."""

import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
import typer

import egopose
from egopose.datasets.registry import open_dataset
from egopose.evaluation.map_metrics import depth_errors
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.resampling import image_size, resample
from egopose.geometry.skeleton import JOINT_NAMES, bone_lengths
from egopose.inference.lens_check import check_lens
from egopose.inference.smoothing import CausalFilter, smooth
from egopose.inference.streaming import Result
from egopose.inference.upright_check import UprightCheck
from egopose.io.images import read_rgb
from egopose.synthesis.generator import synthesize
from egopose.synthesis.layout import Split
from egopose.terminal import show, table
from egopose.training.pose_losses import CONFIDENT_WITHIN

app = typer.Typer(add_completion=False)
WORK = Path("outputs/benchmarks")


def _predicted(root: Path, split: Split) -> tuple[list[Result], np.ndarray]:
    reader, estimator = open_dataset("synthetic", root), egopose.load(check_lens=False)
    references, results = reader.index(split).frames, []
    for reference in references:
        frame = estimator.frame(read_rgb(reference.image), reader.camera)
        results.append(
            Result(reference.sequence, reference.number / reader.manifest.fps, frame, estimator.predict([frame])[0])
        )
    return results, np.array([reference.joints for reference in references])


def _stack(results: list[Result], name: str) -> np.ndarray:
    return torch.stack([getattr(result.prediction, name) for result in results]).numpy()


@app.command()
def confidence(root: Path) -> None:
    """Stated confidence against the share of joints within 10 cm, and false alarms, on a test split."""
    results, truth = _predicted(root, "test")
    stated = _stack(results, "confidence")
    close = np.linalg.norm(_stack(results, "joints") - truth, axis=-1) < CONFIDENT_WITHIN
    bins = [np.minimum(stated * 5, 4).astype(int) == n for n in range(5)]
    show(
        table(
            ["joints", "stated", "found"],
            [[f"{b.sum():,}", f"{stated[b].mean():.2f}", f"{close[b].mean():.2f}"] for b in bins],
        )
    )
    refused = 0
    for result in results:
        try:
            check_lens(result.frame.image, result.frame.camera)
        except egopose.EgoposeError:
            refused += 1
    flagged = sum(not result.prediction.shows_wearer for result in results)
    print(f"Of {len(results):,} frames, {flagged} were flagged as without wearer, and {refused} failed the lens check.")


@app.command()
def smoothing(motions: Path | None = None, split: str = "test") -> None:
    """On 16 unseen clips of two seconds at 25 frames a second."""
    chosen: Split = "test" if split == "test" else "val"
    synthesize(WORK / "clips", 8000, 23, motions=motions, fps=25, sequence_frames=50, splits=(chosen,))
    results, truth = _predicted(WORK / "clips", chosen)
    columns = [
        [r.time for r in results],
        _stack(results, "joints"),
        _stack(results, "confidence"),
        [r.surface() for r in results],
    ]
    clips = list(zip(*(np.split(np.array(column), 16) for column in columns), strict=True))
    methods = {
        "none": lambda *clip: clip[1],
        "causal": lambda *clip: list(map(CausalFilter(), *clip, strict=True)),
        "offline": smooth,
    }
    rows = []
    for name, method in methods.items():
        error = np.array([method(*clip) for clip in clips]) - truth.reshape(16, 50, 15, 3)
        acceleration = np.linalg.norm(np.diff(error, 2, axis=1), axis=-1).mean() * 25**2
        rows.append([name, f"{1000 * np.linalg.norm(error, axis=-1).mean():.1f}", f"{acceleration:.1f}"])
    show(table(["smoothing", "MPJPE (mm)", "acceleration error (m/s²)"], rows))


@app.command()
def lenses() -> None:
    """The same 30 frames through three lenses and sizes, and straight from their files."""
    synthesize(WORK / "lenses", 300, 24, height=1024, sequence_frames=1, splits=("test",))
    estimator, files = egopose.load(), sorted(WORK.glob("lenses/test/*/image/*"))
    images = list(map(read_rgb, files))
    cameras = {
        "SceneEgo, 1280×1024": estimator.camera,
        "equisolid, 1920×1080": egopose.EquisolidCamera.create((1920, 1080), 345, 205),
        "equidistant, 800×800": egopose.FisheyeCamera.from_lens((800, 800), (395, 404), 222 * np.eye(2), lambda a: a),
    }
    poses = {
        name: torch.stack(
            [estimator(resample(image, estimator.camera, camera, smooth=True), camera).joints for image in images]
        )
        for name, camera in cameras.items()
    }
    poses["SceneEgo, from the file"] = torch.stack([estimator(file).joints for file in files])
    rows = [[name, *(f"{1000 * (a - b).norm(dim=-1).mean():.1f}" for b in poses.values())] for name, a in poses.items()]
    show(table(["mm apart", *poses], rows))


@app.command()
def depth(root: Path) -> None:
    """MPJPE on a test split with the depth maps that other sources than a renderer would give."""
    reader, estimator, rng = open_dataset("synthetic", root), egopose.load(check_lens=False), np.random.default_rng(0)
    errors = defaultdict(list)
    for sample in map(reader.load, reader.index("test").frames):
        scene, with_body = sample.scene_depth, sample.depth_with_body
        central = sample.camera.pixel_rays()[..., 2].numpy() > np.cos(np.radians(45))
        own = estimator(sample.image).maps.through(sample.camera).scene_depth
        both = (own > 0) & (scene > 0)
        maps = {
            "with the wearer": with_body,
            "with the wearer, 90° wide, nothing within 0.3 m": with_body * central * (with_body > 0.3),
            "a tenth of the scene's pixels": scene * (rng.random(scene.shape) < 0.1),
            "the scene, 5% too near": scene * 0.95,
            "the scene, at the scale of the model's own": scene * np.median(own[both] / scene[both]),
        }
        for name, values in maps.items():
            joints = estimator(sample.image, scene_depth=values).joints.numpy()
            errors[name].append(np.linalg.norm(joints - sample.joints, axis=-1))
    legs = [n for n, name in enumerate(JOINT_NAMES) if name.endswith(("knee", "ankle", "toe"))]
    means = {name: 1000 * np.mean(each, 0) for name, each in errors.items()}
    rows = [[name, f"{mm.mean():.1f}", f"{mm[legs].mean():.0f}"] for name, mm in means.items()]
    show(table(["depth", "MPJPE (mm)", "legs (mm)"], rows))


@app.command()
def exposure(root: Path) -> None:
    """MPJPE on a test split's frames as a poorly set camera would give them, with and without evening that out."""
    reader, rng = open_dataset("synthetic", root), np.random.default_rng(0)
    references, evening, plain = reader.index("test").frames, *(egopose.load(check_lens=False) for _ in range(2))
    parts = plain.engine.pipeline.architecture.parts
    parts["pose"] = parts["pose"].model_copy(update={"evens_exposure": False})
    faults = {
        "four stops too dark": lambda image: image * 2 ** (-4 / 2.2),
        "under half the contrast": lambda image: 60 + 0.45 * image,
        "an orange cast": lambda image: image * (1.15, 0.9, 0.55),
    }
    errors = defaultdict(list)
    for reference in references:
        image = read_rgb(reference.image)
        for name, fault in faults.items():
            faulty = (fault(image) + rng.normal(0, 1, image.shape)).clip(0, 255).round().astype(np.uint8)
            poses = np.array([each(faulty, reader.camera).joints.numpy() for each in (evening, plain)])
            errors[name].append(1000 * np.linalg.norm(poses - reference.joints, axis=-1).mean(1))
    rows = [[name, *(f"{mm:.1f}" for mm in np.mean(each, 0))] for name, each in errors.items()]
    show(table(["frames", "MPJPE (mm)", "without evening"], rows))


@app.command()
def detail(root: Path, photographs: list[Path], weights: Path | None = None, split: str = "test") -> None:
    """MPJPE and IoU with the fine detail of one photograph laid over the wearer, and another's over the scene."""
    reader, estimator = open_dataset("synthetic", root), egopose.load(weights, check_lens=False)
    brightness, rng = [np.log(read_rgb(file).mean(2) + 20) for file in photographs], np.random.default_rng(0)

    def fine_detail(height: int, width: int) -> np.ndarray:
        scale = rng.uniform(0.35, 1)
        values = cv2.resize(brightness[rng.integers(len(brightness))], None, None, scale, scale, cv2.INTER_AREA)
        values = np.rot90(values - cv2.GaussianBlur(values, (0, 0), 2.5), rng.integers(4))
        return np.pad(values / values.std(), ((height, 0), (width, 0)), "reflect")[-height:, -width:]

    scores = []
    for sample in map(reader.load, reader.index("test" if split == "test" else "val").frames):
        body = sample.mask > 0
        light = np.exp(0.12 * np.where(body, fine_detail(*body.shape), fine_detail(*body.shape)))
        found = estimator((sample.image * light[..., None]).clip(0, 255).astype(np.uint8), reader.camera)
        mask, error = found.maps.moved(found.maps.mask, sample.camera), found.joints.numpy() - sample.joints
        scores.append([1000 * np.linalg.norm(error, axis=-1).mean(), (mask & body).sum() / (mask | body).sum()])
    print("MPJPE {:.1f} mm, IoU {:.3f}".format(*np.mean(scores, 0)))


@app.command()
def turns(root: Path) -> None:
    """How often one test frame is refused for a missing rotation: upright, and a quarter turn or more askew."""
    results = _predicted(root, "test")[0]
    estimators = {turn: egopose.load(rotation=turn, check_lens=False) for turn in (0, 90, 180, 270)}
    for turn, estimator in estimators.items():
        refusals = []
        for result in results:
            try:
                UprightCheck(estimators.__getitem__, turn)(result.frame, estimator.predict([result.frame])[0])
            except egopose.EgoposeError as error:
                refusals.append("--rotate 0 " in str(error))
        print(f"{turn}° askew: {len(refusals)} of {len(results)} refused, {sum(refusals)} with the right turn")


@app.command()
def scene(root: Path) -> None:
    """Where the scene's Abs-Rel comes from, on a test split."""
    reader, estimator = open_dataset("synthetic", root), egopose.load(check_lens=False)
    errors = defaultdict(list)
    for sample in map(reader.load, reader.index("test").frames):
        maps, hidden = estimator(sample.image, sample.camera).maps, sample.mask > 0
        own = maps.moved(maps.scene_depth, sample.camera)
        truth = sample.scene_depth * (own > 0) * (sample.scene_depth < MAX_DEPTH)
        coarse = resample(sample.scene_depth, sample.camera, maps.camera.resized(image_size(maps.scene_depth)))
        cases = {
            "all": (own, truth),
            "in sight": (own, truth * ~hidden),
            "behind the body": (own, truth * hidden),
            "at each frame's true scale": (own * np.median(truth[truth > 0] / own[truth > 0]), truth),
            "the truth, in the model's cells": (maps.moved(coarse, sample.camera), truth),
        }
        for name, pair in cases.items():
            errors[name].append(float(depth_errors(*(torch.from_numpy(each)[None] for each in pair))["abs_rel"]))
    show(table(["scene", "Abs-Rel"], [[name, f"{np.nanmean(values):.3f}"] for name, values in errors.items()]))


@app.command()
def real(folder: Path) -> None:
    """2D error on a folder with imgs/ and joints_2d.json, which maps file names to joint names to pixels."""
    estimator, errors = egopose.load(), []
    for name, joints in json.loads((folder / "joints_2d.json").read_text()).items():
        found = estimator(read_rgb(folder / "imgs" / name))
        own = {
            joint: float(np.linalg.norm(found.pixels[JOINT_NAMES.index(joint)].numpy() - pixel))
            for joint, pixel in joints.items()
        }
        errors += own.values()
        print(
            name,
            {joint: round(error) for joint, error in own.items()},
            "bones, cm:",
            (100 * bone_lengths(found.joints)).round().int().tolist(),
        )
    print(f"{len(errors)} joints: mean {np.mean(errors):.1f} px, median {np.median(errors):.1f} px")


if __name__ == "__main__":
    app()
