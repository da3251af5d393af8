"""The model card: all that is needed, besides weights, to run a model."""

from typing import Annotated, Any, Literal

from pydantic import Field

from egopose.io.calibration import StoredCamera
from egopose.io.records import Record

PartName = Literal["segmentation", "depth", "inpainting", "direct_depth", "heatmap", "pose", "interactee"]

SceneInput = Literal["none", "own", "inpainted", "direct", "with_body", "masked"]
"""Which depth map the pose part is given. With `own` it estimates one itself, unless the caller has one."""

SCENE_PARTS: dict[SceneInput, tuple[PartName, ...]] = {
    "none": (),
    "own": (),
    "inpainted": ("depth", "segmentation", "inpainting"),
    "direct": ("direct_depth",),
    "with_body": ("depth",),
    "masked": ("depth", "segmentation"),
}

Fit = Literal["lens", "central_square", "whole"]
"""How a frame becomes a network's input: remapped to the model's lens, cropped, or only resized."""

Side = Annotated[int, Field(ge=8, le=2048)]


class PartSpec(Record):
    network: str
    settings: dict[str, Any] = Field(default_factory=dict)
    image_size: tuple[Side, Side] | None = None
    """None for a part that takes no image."""
    shrink_via: Side | None = None
    """Resize the central square to this side first, as the released code does."""
    channels: Literal["rgb", "bgr"] = "rgb"
    evens_exposure: bool = False
    """Stretch the contrast of dark and flat images, and halve their tint."""
    scene_side: Side = 128
    """The size of the depth map that a pose part is given."""


class Architecture(Record):
    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    parts: dict[PartName, PartSpec]
    scene_input: SceneInput = "inpainted"
    fit: Fit = "lens"
    ignore_affine: bool = False
    lens: Literal["sceneego", "globalegomocap", "egogta"] | None = None
    """The lens that frames are remapped to; by default that of the card's camera."""
    fovea: Annotated[float, Field(ge=5, le=180)] | None = None
    """With `fit: lens`, the degrees about the axis that are magnified, at the cost of the rim."""


class Provenance(Record):
    """Where a part's weights came from."""

    source: str
    data: dict[str, Any] = Field(default_factory=dict)
    recipe: dict[str, Any] = Field(default_factory=dict)
    validation: dict[str, float] = Field(default_factory=dict)
    command: str | None = None
    git_commit: str | None = None


class Card(Record):
    format_version: int = 1
    created: str
    egopose_version: str
    architecture: Architecture
    camera: StoredCamera
    """Assumed for frames that come without one."""
    checksums: dict[PartName, str]
    provenance: dict[PartName, Provenance]
    mean_pose: list[tuple[float, float, float]] | None = None
    """Of the training set: the baseline that evaluation shows."""

    @property
    def missing_parts(self) -> list[PartName]:
        """What it lacks to find joints from a frame alone."""
        needed: tuple[PartName, ...] = (*SCENE_PARTS[self.architecture.scene_input], "pose")
        return [name for name in needed if name not in self.architecture.parts]
