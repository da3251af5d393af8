"""The cases of the Python interface. Each runs in a process of its own."""

from contextlib import nullcontext
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import egopose
from benchmarks.inputs import frame_files
from benchmarks.measuring import Measure, timed
from egopose.io.images import read_rgb
from egopose.models.pipeline import SceneMaps


def yardstick() -> Measure:
    import timm

    network, image = timm.create_model("legacy_senet154").eval(), torch.randn(1, 3, 256, 256)
    with torch.inference_mode():
        return timed(lambda: network(image), 9, warm_up=2)


def file_to_joints(work: Path, weights: Path | None, precision: str, repeats: int) -> Measure:
    estimator, files = egopose.load(weights, precision), cycle(frame_files(work))
    measure = timed(lambda: estimator(next(files)), repeats, warm_up=1 + repeats // 50)
    if precision != "fp32":
        return replace(measure, note=estimator.engine.name)
    with FlopCounterMode(display=False) as counter:
        estimator(read_rgb(next(files)))
    return replace(measure, flops=counter.get_total_flops(), note=estimator.engine.name)


def drift(work: Path, weights: Path | None, count: int) -> Measure:
    """Of `auto` from float32, timed as `auto`."""
    images = list(map(read_rgb, frame_files(work)[:count]))
    estimators = [egopose.load(weights, precision) for precision in ("fp32", "auto")]
    plain, fast = (torch.stack([estimator(image).joints for image in images]) for estimator in estimators)
    measure = timed(lambda: [estimators[1](image) for image in images], 1, len(images), warm_up=0)
    return replace(measure, note=f"{1000 * (plain - fast).norm(dim=-1).mean():.2f} mm from float32")


def batched(work: Path, count: int, framed: bool) -> Measure:
    """From decoded frames to predictions; or, `framed`, the networks alone on frames that are on the device."""
    estimator = egopose.load()
    frames = list(islice(cycle(estimator.frame(read_rgb(file)) for file in frame_files(work)), count))
    if not framed:
        return timed(lambda: estimator.predict(frames), 3, count)
    setup, engine = estimator.setup(frames[0].camera), estimator.engine
    views = torch.from_numpy(np.stack([setup.framers["pose"](frame.image) for frame in frames])).to(engine.device)
    with torch.inference_mode(), engine.context():
        camera = setup.view.to(engine.device)
        return timed(lambda: engine.pipeline(views, camera, SceneMaps())[0].joints.cpu(), 3, count)


def stream(video: Path, length: int) -> Measure:
    estimator = egopose.load()
    next(egopose.stream(video, estimator))
    return timed(lambda: sum(1 for _ in egopose.stream(video, estimator, smooth=True)), 1, length, warm_up=0)


def metrics(work: Path, count: int) -> Measure:
    from egopose.evaluation.pose_metrics import POSE_METRICS

    poses = [torch.from_numpy(np.load(work / f"{name}-{count}.npz")["joints"]) for name in ("predicted", "truth")]
    return timed(lambda: [metric(*poses) for metric in POSE_METRICS.values()], 3, count)


def body_fitting(frames: int) -> Measure:
    import trimesh

    from egopose.bodies.registry import anny_model
    from egopose.capture.egogta import FITTED, fit_sequence
    from egopose.synthesis.activities import perform
    from egopose.synthesis.body import Body
    from egopose.synthesis.dressing import anny_parameters

    rng, times, model = np.random.default_rng(0), np.arange(frames) / 30, anny_model()
    truth = anny_parameters(Body.person(0).pose(perform("walk", rng, times)), 0)
    joints = model.points(truth, FITTED).numpy() + rng.normal(0, 0.005, (frames, len(FITTED), 3))
    floor, fits = trimesh.creation.box(bounds=[[-99, -99, -1], [99, 99, 0]]), []
    measure = timed(lambda: fits.append(fit_sequence(model, joints, times, floor)), 1, frames, warm_up=0)
    ours, theirs = (model.pose(bodies, np.s_[:0]).joints for bodies in (fits[0], truth))
    return replace(measure, note=f"{1000 * (ours - theirs).norm(dim=-1).mean():.1f} mm from the truth")


def _stage_and_data(work: Path, model: str, name: str) -> tuple:
    from egopose.datasets.cache import FrameCache, TrainingSize
    from egopose.datasets.mixture import Mixture
    from egopose.datasets.registry import open_dataset
    from egopose.models.framing import Framing
    from egopose.models.pipeline import Pipeline
    from egopose.training.config import compose_config
    from egopose.training.stages import STAGES

    config = compose_config([f"model={model}", f"stage={name}"])
    kind, recipe = STAGES[name], config.recipes[name]  # type: ignore[index]
    parts = {part: config.model.parts[part] for part in (kind.needs(config.model).trains, *kind.also_tunes)}
    stage = kind(Pipeline(config.model.model_copy(update={"parts": parts})), recipe)
    reader = open_dataset("synthetic", work / "set")
    size = TrainingSize(Framing.of(config.model, reader.camera), stage.image_size(), stage.depth_size())
    frames = FrameCache(work / "cache", reader).fill(reader.index("train"), size)
    return stage, Mixture([frames], [1], 0), config


def loader(work: Path) -> Measure:
    """One worker, at the paper's 256²."""
    from egopose.datasets.sample import Batch

    torch.set_num_threads(1)
    stage, data, _ = _stage_and_data(work, "paper", "heatmap")

    def batch(first: int) -> Batch:
        return stage.recipe.augment(Batch.collate([data[first + n] for n in range(16)]), 0, first)

    return timed(lambda: [batch(first) for first in range(0, 320, 16)], 3, 320)


def _channels_first(_: object, inputs: tuple) -> tuple:
    first = inputs[0]
    return first.contiguous() if isinstance(first, torch.Tensor) else replace(
        first, images=first.images.contiguous()
    ), *inputs[1:]


def training_step(work: Path, model: str, name: str, batch_size: int, plain: bool) -> Measure:
    """`plain` is eager float32 with none of the set-up that `egopose train` does."""
    from egopose.datasets.sample import Batch
    from egopose.training.config import compose_config
    from egopose.training.fitting import accelerated, choose_precision

    stage, data, config = _stage_and_data(work, model, name)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    stage, batch = stage.to(device), Batch.collate([data[n] for n in range(batch_size)]).to(device)
    if plain:
        for part in stage.pipeline.parts.values():
            part.register_forward_pre_hook(_channels_first)
    optimiser = stage.configure_optimizers()["optimizer"]
    half = not plain and choose_precision(config.trainer) != "32-true"

    def step() -> None:
        with torch.autocast(device, torch.bfloat16, enabled=half):
            loss = stage.weighted_loss(stage.losses(batch))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()

    kept: dict[int, int] = {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.shape[:1] == (batch_size,):
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with nullcontext() if plain else accelerated(stage):
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            step()
        measure = timed(step, 1 if plain else 2, batch_size, warm_up=0)
    # Weights, gradients and two optimiser moments, and what the backward pass keeps of each sample.
    published = compose_config(["experiment=paper"]).recipes[name].batch_size  # type: ignore[index]
    needed = 16 * sum(p.numel() for p in stage.parameters()) + sum(kept.values()) / batch_size * published
    return replace(measure, note=f"about {needed / 1e9:.0f} GB at batch {published}")
