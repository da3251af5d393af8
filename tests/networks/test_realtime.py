import hashlib

import torch

from egopose.networks.pose import PoseInput
from egopose.networks.registry import build_network, build_unfilled
from tests.geometry.test_volumes import CAMERA

LIGHT = {"backbone": "mobilenetv4_conv_small.e2400_r224_in1k", "widths": [96, 64, 48], "token_width": 128}


def test_a_grown_network_starts_with_the_answers_of_the_light_one():
    torch.manual_seed(0)
    light, grown = (build_network("realtime", LIGHT | more) for more in ({}, {"second_pass": True, "blocks": [3, 3]}))
    for parameter in light.parameters():  # or its own silent layers would hide any change
        parameter.data += 0.02 * torch.randn_like(parameter)
    assert not grown.load_state_dict(light.state_dict(), strict=False).unexpected_keys
    inputs = PoseInput(torch.randn(2, 3, 64, 64), CAMERA.resized((64, 64)), None, None)
    before, after = light.eval()(inputs), grown.eval()(inputs)
    for name in ("joints", "confidence", "mask_logits", "scene_depth"):
        torch.testing.assert_close(getattr(after, name), getattr(before, name))


def test_a_card_that_names_no_second_pass_still_fits_its_weights():
    shapes = sorted(
        (name, tuple(value.shape)) for name, value in build_unfilled("realtime", LIGHT).state_dict().items()
    )
    assert hashlib.sha256(repr(shapes).encode()).hexdigest()[:16] == "ce576947a949c090"
