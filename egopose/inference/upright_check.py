"""Refusing the frames of a camera that is mounted on its side. The model would find only nonsense in them."""

from collections.abc import Callable
from dataclasses import dataclass

from egopose.errors import EgoposeError
from egopose.prediction import Frame, Prediction, Predictor

# Of the mean confidence over the joints.
LOST, SURE = 0.15, 0.6


@dataclass
class UprightCheck:
    """Watches a model with a calibrated confidence until it is once sure of a frame."""

    at_rotation: Callable[[float], Predictor]
    rotation: float
    frames: int = 0
    passed: bool = False

    def __call__(self, frame: Frame, found: Prediction) -> None:
        self.passed = self.passed or _confidence(found) >= SURE
        # Ever more rarely, since a recording may start long before the camera is put on.
        if not self.passed and (self.frames + 1).bit_count() == 1 and _confidence(found) < LOST:
            turns = [(self.rotation + turn) % 360 for turn in (90, 180, 270)]
            best, turn = max((_confidence(self.at_rotation(turn).predict([frame])[0]), turn) for turn in turns)
            if best >= SURE:
                raise EgoposeError(
                    f"The wearer's torso is not at the bottom of the frames; give --rotate {turn:g} "
                    f"(rotation={turn:g} in Python), or turn the lens check off."
                )
        self.frames += 1


def _confidence(found: Prediction) -> float:
    return 0.0 if found.confidence is None else float(found.confidence.mean())
