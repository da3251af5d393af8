"""What the data sets of the other person share. Their samples are crops about that person."""

from dataclasses import replace

import torch

from egopose.bodies.model import Bodies
from egopose.datasets.reader import FrameRef, Reader
from egopose.datasets.sample import Sample
from egopose.io.records import Record
from egopose.models.crops import Crop


class InteracteeReader[OptionsType: Record](Reader[OptionsType]):
    body_model: str | None = None
    """Whose rotations and shapes the labels hold; None if they are only joints."""

    def load(self, frame: FrameRef) -> Sample:
        whole = super().load(frame)
        assert frame.box
        crop = Crop.around(whole.camera, frame.box)
        return replace(whole, image=crop(whole.image), camera=crop.camera, body=frame.cropped_body())

    def truth(self, frame: FrameRef) -> Bodies:
        """One body in the frame's camera, with no vertices unless the data set has them."""
        assert frame.body
        return Bodies(torch.from_numpy(frame.body.joints)[None], torch.zeros(1, 0, 3))
