"""The other person's body, from a forward-facing frame and a box about them."""

from os import PathLike
from pathlib import Path

import numpy as np
import roma
import torch

from egopose.bodies.model import Bodies, BodyParameters
from egopose.bodies.registry import body_model
from egopose.errors import EgoposeError
from egopose.geometry.camera import Camera, PinholeCamera
from egopose.geometry.resampling import image_size
from egopose.inference.engines import build_engine, without_autocast
from egopose.io.images import Rgb, as_rgb
from egopose.models.crops import Crop
from egopose.models.folder import ModelFolder
from egopose.models.framing import Framing, fit_camera
from egopose.recordings.detections import Box


class InteracteeEstimator:
    def __init__(self, weights: str | PathLike[str], precision: str = "fp32", device: str = "auto") -> None:
        self.model = ModelFolder.open(Path(weights))
        if "interactee" not in self.model.card.architecture.parts:
            raise EgoposeError(f"{weights} has no interactee part; train one with `egopose train stage=interactee`.")
        self.engine = build_engine(self.model, precision, device)
        self.body_model = body_model(str(self.engine.pipeline.parts["interactee"].body_model))

    @without_autocast()
    def __call__(self, image: Rgb, camera: Camera, box: Box) -> Bodies:
        """In the camera's frame. `box` is a square about the person, as `detections.box_around` gives it."""
        return self.body_model.mesh(self.parameters(image, camera, box))

    @torch.no_grad()
    @without_autocast()
    def parameters(self, image: Rgb, camera: Camera, box: Box) -> BodyParameters:
        image, architecture = as_rgb(image), self.model.card.architecture
        if type(camera) is not PinholeCamera or not (np.isfinite(box).all() and box[2] > 0):
            raise EgoposeError("Give a PinholeCamera, and a box as its centre's column and row, then its side.")
        crop = Crop.around(fit_camera(camera, image_size(image)), box)
        size = architecture.parts["interactee"].image_size or crop.camera.size
        view = torch.from_numpy(Framing.of(architecture, crop.camera).framer(crop.camera, size)(crop(image)))
        with self.engine.context():
            found = self.engine.pipeline.body(view[None].to(self.engine.device), crop.camera.to(self.engine.device))
        turn, rotations, shape = (
            torch.from_numpy(crop.source_from_crop).float(),
            found.rotations.cpu(),
            found.shape.cpu(),
        )
        rotations[:, 0] = turn @ rotations[:, 0]
        translation = found.pelvis.cpu() @ turn.T - self.body_model.rest(shape, np.s_[:0]).joints[:, 0]
        return BodyParameters(roma.rotmat_to_rotvec(rotations), translation, shape)
