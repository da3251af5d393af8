from pathlib import Path

import pytest
import torch

import egopose
from egopose.inference.loading import BUNDLED
from egopose.models.folder import ModelFolder, save_model

SOURCE = ModelFolder.open(BUNDLED)


def altered(folder, change, **architecture):
    card = SOURCE.card
    state = {key: change(value) if value.is_floating_point() else value for key, value in SOURCE.state("pose").items()}
    architecture = card.architecture.model_copy(update=architecture)
    return save_model(Path(folder), architecture, {"pose": state}, card.camera.camera(), card.provenance).path


def test_the_average_lies_between_its_models_and_names_them(cli, samples):
    members = [altered(f"times-{factor}", torch.tensor(factor).mul, name=f"x{factor}") for factor in (0.7, 1.1, 1.2)]
    cli("average", *members, "--out", "mean")
    mean = ModelFolder.open(Path("mean"))
    torch.testing.assert_close(mean.state("pose"), SOURCE.state("pose"))
    named = [member["sha256"] for member in mean.card.provenance["pose"].data["models"]]
    assert named == [ModelFolder.open(member).card.checksums["pose"] for member in members]
    found, expected = (egopose.load(path, "fp32")(samples[0].image).joints for path in (mean.path, BUNDLED))
    assert (found - expected).abs().max() < 0.001


def test_every_part_of_a_model_is_averaged(cli, small_model):
    cli("average", small_model.path, small_model.path, "--out", "mean")
    assert ModelFolder.open(Path("mean")).card.checksums == small_model.card.checksums


@pytest.mark.parametrize(
    ("change", "architecture", "cause"),
    [(torch.randn_like, {}, "too far apart"), (torch.clone, {"fovea": 60}, "differ in their architecture")],
)
def test_unrelated_models_are_refused(cli, change, architecture, cause):
    other = altered("other", change, **architecture)
    assert cli("average", BUNDLED, other, "--out", "mean", ok=False).fails_with("other", cause)
    assert not Path("mean").exists()


def test_one_model_or_a_taken_folder_is_refused(cli):
    assert cli("average", BUNDLED, "--out", "mean", ok=False).fails_with("at least two")
    taken = altered("taken", torch.clone)
    assert cli("average", BUNDLED, taken, "--out", taken, ok=False).fails_with("already exists")
