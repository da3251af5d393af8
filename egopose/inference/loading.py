"""Finding a model, and making an estimator of it."""

from os import PathLike
from pathlib import Path

from egopose.errors import EgoposeError
from egopose.inference.engines import build_engine
from egopose.inference.estimator import Estimator
from egopose.models.folder import ModelFolder

BUNDLED = Path(__file__).parents[1] / "assets" / "realtime"


def load(
    weights: str | PathLike[str] | None = None,
    precision: str = "auto",
    device: str = "auto",
    rotation: float = 0.0,
    check_lens: bool = True,
) -> Estimator:
    """An estimator from a model folder; by default, the model that comes with egopose.

    `rotation` is for a camera mounted askew: the degrees by which its frames must turn clockwise
    for the wearer's torso to be at the bottom. `check_lens` refuses frames whose image circle defies
    their calibration, or that need another `rotation`.
    """
    model = ModelFolder.open(BUNDLED if weights is None else Path(weights))
    if "interactee" in model.card.architecture.parts:
        raise EgoposeError(f"{model.path} finds another person's body, not the wearer's; see docs/egobody.md.")
    return Estimator(model, build_engine(model, precision, device), rotation, check_lens)


def describe(estimator: Estimator) -> str:
    path = estimator.model.path
    return f"{estimator.architecture.name} ({'bundled' if path == BUNDLED else path})"
