"""EgoBody (Zhang et al., ECCV 2022), and what egopose renders or captures in its format."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from egopose.bodies.model import Bodies, BodyModel, BodyParameters
from egopose.bodies.registry import BodyModelName, body_model
from egopose.datasets import layouts
from egopose.datasets.interactee import InteracteeReader
from egopose.datasets.reader import FrameRef
from egopose.datasets.sample import BodyLabels
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import PinholeCamera
from egopose.io.records import Record, read_json
from egopose.recordings.layout import HEADSET, INFO
from egopose.recordings.recording import Recording
from egopose.recordings.release import fitted_models, read_release
from egopose.synthesis.layout import MANIFEST, Split


class Options(Record):
    body_model: BodyModelName | None = None
    """Whose fits to read. By default the first that is there."""
    render: dict[str, Any] | None = None
    """Render a synthetic set with these settings, or finish the one that is there."""


class EgoBodyReader(InteracteeReader[Options]):
    options_type = Options

    def open(self) -> None:
        self._render()
        self.release = layouts.find_folder(self.root, lambda folder: (folder / INFO).is_file(), INFO)
        present = fitted_models(self.release)
        self.body_model = self.options.body_model or next(iter(present), "smpl")
        if self.body_model not in present:
            found = " and ".join(present) or "no fits"
            raise layouts.mismatch(self.release, "body_model", f"folders {self.body_model}_interactee_*", found)
        self.layouts = {layout.name: layout for layout in read_release(self.release)}
        self.camera = PinholeCamera.create((1920, 1080), (1480, 1480), (959.5, 539.5))  # each frame has its own
        self._latest: Recording | None = None

    def recording(self, name: str) -> Recording:
        if name not in self.layouts:
            raise EgoposeError(
                f"{self.release / INFO} has no recording {name}; one is {next(iter(self.layouts), None)}."
            )
        if not self._latest or self._latest.name != name:
            self._latest = Recording(self.layouts[name], str(self.body_model))
        return self._latest

    def recordings(self, split: Split | None = None) -> Iterator[Recording]:
        return (self.recording(name) for name, layout in self.layouts.items() if split in (None, layout.split))

    def list_frames(self, split: Split, skipped: Counter[str]) -> Iterator[FrameRef]:
        """The interactee subset."""
        for recording in self.recordings(split):
            views, fits = recording.views(HEADSET), {}
            skipped["no HoloLens frame"] += len(recording.layout.frames) - len(views)
            for number in views:
                try:
                    if number not in recording.interactee_frames or number not in recording.detections:
                        skipped["the interactee out of view"] += 1
                    elif fit := recording.fit("interactee", number):
                        fits[number] = fit
                    else:
                        skipped["no fit"] += 1
                except UnreadableFile:
                    skipped["an unreadable fit"] += 1
            if not fits:
                continue
            model, poses = recording.model("interactee"), np.array([views[n].camera_from_master for n in fits])
            seen = model.moved(BodyParameters.joined(list(fits.values())), poses)
            joints, shape = model.pose(seen, np.s_[:0]).joints, _in_neutral_model(model, seen.shape)
            labels = (values.numpy() for values in (joints, seen.rotations, shape))
            for number, *values in zip(fits, *labels, strict=True):
                view, box = views[number], recording.detections[number].box
                yield FrameRef(
                    recording.name, number, view.image, camera=view.camera, box=box, body=BodyLabels(*values)
                )

    def truth(self, frame: FrameRef) -> Bodies:
        recording = self.recording(frame.sequence)
        model, fit = recording.model("interactee"), recording.fit("interactee", frame.number)
        assert fit
        with torch.no_grad():
            return model.mesh(model.moved(fit, recording.views(HEADSET)[frame.number].camera_from_master))

    def missing(self, split: Split) -> Counter[str]:
        return sum((recording.missing() for recording in self.recordings(split)), Counter())

    def _render(self) -> None:
        if self.options.render is None:
            return
        from egopose.synthesis.egobody import synthesize_egobody  # Embree and trimesh are slow to import

        begun = read_json(self.root / MANIFEST) if (self.root / MANIFEST).exists() else {}
        # Only the command that began a set knows where its motions are.
        if not begun.pop("motions", None) or "motions" in self.options.render:
            synthesize_egobody(self.root, **begun | self.options.render)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_latest": None}


def _in_neutral_model(model: BodyModel, shape: torch.Tensor) -> torch.Tensor:
    """The fits are gendered, and networks learn the neutral model."""
    try:
        neutral = body_model(model.name)
    except EgoposeError:  # then nothing can be trained, and no one reads these labels
        return shape
    return shape if neutral is model else neutral.shape_like(model, shape)
