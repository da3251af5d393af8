import json

import pytest

import egopose
from egopose.inference.loading import BUNDLED
from egopose.models.folder import ModelFolder


@pytest.fixture
def copy(tmp_path):
    return ModelFolder.open(BUNDLED).copy_to(tmp_path / "copy").path


@pytest.mark.parametrize("damage", [lambda data: data[:-100], lambda data: data[:-1] + bytes([data[-1] ^ 1])])
def test_cut_or_altered_weights_are_refused(copy, damage):
    file = copy / "pose.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(egopose.EgoposeError, match="checksum"):
        egopose.load(copy)


def test_a_newer_format_asks_for_an_upgrade(copy):
    (copy / "card.json").write_text(json.dumps(json.loads((copy / "card.json").read_text()) | {"format_version": 2}))
    with pytest.raises(egopose.EgoposeError, match="upgrade egopose"):
        egopose.load(copy)


def test_the_bundled_model_is_small_and_names_no_machine():
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) < 15e6
    assert "=/" not in (BUNDLED / "card.json").read_text()
