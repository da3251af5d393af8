import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from egopose import EgoposeError
from egopose.networks.hrnet import HRNetSegmenter
from egopose.networks.hu_depth import UpProjection
from egopose.networks.layers import enlarge
from egopose.networks.registry import build_network, build_unfilled
from egopose.networks.rewrites import apply_rewrites, convolve_enlarged, convolve_in_frequencies
from egopose.networks.scene_refinement import refine_against_scene
from egopose.training.config import compose_config
from tests.geometry.test_volumes import CAMERA, floor_at


@pytest.mark.parametrize(
    ("part", "released", "extra"),
    [
        ("depth", 157_101_425, 0),
        ("segmentation", 65_847_122, 0),
        # The paper's UNet also takes the mask.
        ("inpainting", 13_394_177, 64 * 3 * 3),
        # The paper's V2V also takes V_inter; the release stores a sixteenth heatmap.
        ("pose", 45_957_439, 32 * 16 * 7**3 - 257),
    ],
)
def test_paper_sizes(part, released, extra):
    spec = compose_config(["model=paper"]).model.parts[part]
    assert sum(p.numel() for p in build_unfilled(spec.network, spec.settings).parameters()) == released + extra


@given(st.integers(1, 5), st.integers(1, 5), st.integers(6, 17), st.sampled_from([3, 5]), st.booleans())
def test_mixing_before_enlarging_is_exact(rows, columns, side, kernel, align_corners):
    torch.manual_seed(0)
    features, weight, size = (torch.randn(2, 3, rows, columns), torch.randn(4, 3, kernel, kernel), (side, side + 3))
    expected = functional.conv2d(enlarge(features, size, align_corners), weight, padding=kernel // 2)
    torch.testing.assert_close(convolve_enlarged(features, weight, size, align_corners), expected, atol=1e-4, rtol=0)


def test_a_rewritten_block_keeps_its_outputs_and_gradients():
    torch.manual_seed(0)
    block, features = UpProjection(128, 8, 5, False).double(), torch.randn(2, 128, 3, 4).double()

    def run():
        output = block(features, (12, 16))
        return output, torch.autograd.grad(output.square().sum(), list(block.parameters()))

    plain = run()
    apply_rewrites(block)
    assert "forward" in vars(block)
    torch.testing.assert_close(run(), plain, atol=1e-4, rtol=1e-4)


def test_refinement_lifts_a_foot_out_of_the_floor(samples):
    joints = torch.from_numpy(samples[0].joints)[None]
    height = joints[..., 2].max() - 0.1
    assert refine_against_scene(joints, floor_at(height), CAMERA, 50)[..., 2].max() < height + 0.03


@pytest.mark.parametrize(
    ("name", "settings"), [("os.system", {}), ("os:system", {}), ("heatmap", {"backbone": "hf-hub:someone/model"})]
)
def test_a_card_cannot_name_other_code(name, settings):
    with pytest.raises(EgoposeError, match=r"Unknown network|not the name of a timm model"):
        build_network(name, settings)


@pytest.mark.parametrize("sides", [(4, 5, 8), (3, 3, 9), (2, 2, 2)])
def test_the_fourier_rewrite_is_a_3d_convolution(sides):
    volume, weight = torch.randn(2, 3, *sides), torch.randn(4, 3, 7, 7, 7)
    expected = torch.nn.functional.conv3d(volume, weight, padding=3)
    torch.testing.assert_close(convolve_in_frequencies(volume, weight), expected, atol=3e-4, rtol=0)


def test_the_rewritten_segmenter_gives_the_same_logits():
    network, images = HRNetSegmenter("hrnet_w18_small").eval(), torch.randn(1, 3, 73, 73)
    expected = network(images)
    apply_rewrites(network)
    torch.testing.assert_close(network(images), expected, atol=1e-4 * expected.abs().max().item(), rtol=0)
