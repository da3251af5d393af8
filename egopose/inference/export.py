"""One ONNX file from a frame's pixels to its joints."""

import json
import math
import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from egopose.errors import EgoposeError
from egopose.extras import require
from egopose.geometry.camera import Camera, roll
from egopose.geometry.resampling import image_size
from egopose.geometry.skeleton import JOINT_NAMES
from egopose.inference.estimator import MIN_BODY_SHARE, Estimator
from egopose.io.files import atomic, require_vacant
from egopose.models.framing import Framer
from egopose.models.pipeline import SceneMaps

TOLERANCES = {"joints": 0.001, "pixels": 1.0, "confidence": 0.01}
"""The outputs, and how far each may be from PyTorch's on average. Joints are in metres."""
# Constants up to this size are folded, which covers the rays of a 576² view.
_FOLDED_VALUES = 2**18


class _Framing(nn.Module):
    """A framer as tensors. Crops and resizes are linear along each axis, so the framer itself gives the matrices."""

    rows: Tensor
    columns: Tensor

    def __init__(self, framer: Framer, camera: Camera) -> None:
        super().__init__()
        columns, rows = (torch.from_numpy(framer.axis_matrix(axis, camera.size)) for axis in range(2))
        self.register_buffer("rows", rows)
        self.register_buffer("columns", columns.T)
        self.resampling, self.size = framer.resampling, (len(columns), len(rows))
        self.oversamples = framer.oversamples

    def forward(self, image: Tensor) -> Tensor:
        view = self.rows @ (image.permute(0, 3, 1, 2).float() @ self.columns)
        if self.resampling:
            grid = (self.resampling.pixels + 0.5) / self.size * 2 - 1
            grid = torch.from_numpy(grid[None].astype(np.float32))
            view = functional.grid_sample(view, grid, padding_mode="border", align_corners=False)
            view = view * torch.from_numpy(~self.resampling.unseen)
        return (functional.avg_pool2d(view, 2) if self.oversamples else view).permute(0, 2, 3, 1)


class _WholeModel(nn.Module):
    def __init__(self, estimator: Estimator, camera: Camera) -> None:
        super().__init__()
        setup = estimator.setup(camera)
        self.pipeline, self.camera, self.view = estimator.engine.pipeline, camera, setup.view
        self.framings = nn.ModuleDict({name: _Framing(framer, camera) for name, framer in setup.framers.items()})
        parts, self.roll = estimator.architecture.parts, roll(math.radians(estimator.rotation)).float()
        mask_size = parts.get("segmentation", parts["pose"]).image_size or camera.size
        seen = torch.from_numpy(estimator.framing.seen(setup.upright, mask_size, margin=1))
        self.pixel_shares = seen / seen.sum()

    def forward(self, image: Tensor, body_height: Tensor) -> tuple[Tensor, ...]:
        views = {name: framing(image) for name, framing in self.framings.items()}
        pose, scene = self.pipeline(views, self.view, SceneMaps(), body_height)
        joints = pose.joints @ self.roll
        shows_wearer = 1 if scene.mask is None else (scene.mask * self.pixel_shares).sum() >= MIN_BODY_SHARE
        return joints, self.camera.project(joints), pose.confidence.clamp(0, 1) * shows_wearer


def _atan2(y: Any, x: Any) -> Any:
    """By the half angle. OpenVINO gives zero for the exporter's own form."""
    from onnxscript import opset18 as op

    half = op.Atan(op.Div(y, op.Add(op.Sqrt(op.Add(op.Mul(x, x), op.Mul(y, y))), x)))
    return op.Add(half, half)


def export_onnx(estimator: Estimator, camera: Camera, path: Path) -> float:
    """For frames of `camera`. Gives the joints' mean distance from PyTorch's on a test frame, in metres."""
    optimizer = require("onnxscript.optimizer", "export")
    from egopose.inference.openvino_graphs import run_onnx

    require_vacant(path)
    card = estimator.model.card
    if card.missing_parts or any(spec.settings.get("refinement_steps") for spec in card.architecture.parts.values()):
        raise EgoposeError(f"{estimator.model.path} is not one pass from a frame to joints, so it cannot be exported.")
    noise = np.random.default_rng(0).integers(0, 256, (2, 12, 12, 3), np.uint8)
    example, probe = (cv2.resize(image, camera.size, interpolation=cv2.INTER_CUBIC)[None] for image in noise)
    model, height = _WholeModel(estimator, camera).eval(), np.zeros(1, np.float32)
    with atomic(path) as partial, warnings.catch_warnings(action="ignore"), torch.no_grad():
        expected = model(torch.from_numpy(probe), torch.from_numpy(height))
        program = torch.onnx.export(
            model,
            (torch.from_numpy(example), torch.from_numpy(height)),
            input_names=["image", "body_height"],
            output_names=list(TOLERANCES),
            opset_version=18,
            custom_translation_table={torch.ops.aten.atan2.default: _atan2},
            verbose=False,
        )
        assert program is not None
        # Left to fold the lens's rays into the layer that reads them, OpenVINO gets it wrong.
        optimizer.optimize_ir(program.model, input_size_limit=_FOLDED_VALUES)
        about = {"joint_names": JOINT_NAMES, "image_size": image_size(probe[0]), "checksums": card.checksums}
        program.model.metadata_props.update({key: json.dumps(value) for key, value in about.items()})
        program.save(partial, external_data=False)
        found = run_onnx(partial, {"image": probe, "body_height": height})
        errors = {
            name: float(np.linalg.norm((found[name] - ours.numpy()).reshape(len(JOINT_NAMES), -1), axis=1).mean())
            for name, ours in zip(TOLERANCES, expected, strict=True)
        }
        for name, error in errors.items():
            if not error < TOLERANCES[name]:
                raise EgoposeError(f"The graph differs from PyTorch by {error:.3g} in {name}; {path} was not written.")
    return errors["joints"]
