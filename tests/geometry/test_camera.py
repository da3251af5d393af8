import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose import Camera, EquisolidCamera, FisheyeCamera, PinholeCamera
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.camera import FoveatedCamera, roll
from egopose.geometry.fisheye import odd_polynomial

SCENEEGO = CALIBRATIONS["sceneego"]
SKEWED = FisheyeCamera.from_lens(
    (900, 700), (440, 360), np.array([[200, 0.4], [0.3, 203]]), lambda a: odd_polynomial(a, [0.03, -0.01])
)
PINHOLE = PinholeCamera.create((640, 480), (500, 510), (321, 239))
FOVEATED = FoveatedCamera.create(192, math.radians(30), math.radians(100))
cameras = st.sampled_from([SCENEEGO, SKEWED, EquisolidCamera.create((640, 512), 180, 200), PINHOLE, FOVEATED])


@st.composite
def views(draw):
    camera = draw(cameras)
    angle = draw(st.floats(0, math.radians(60 if camera is PINHOLE else 99)))
    turn, distance = draw(st.floats(0, 2 * math.pi)), draw(st.floats(0.05, 20))
    ray = [math.sin(angle) * math.cos(turn), math.sin(angle) * math.sin(turn), math.cos(angle)]
    return camera, distance * torch.tensor(ray, dtype=torch.float64)


def test_published_examples():
    assert SCENEEGO.project(torch.tensor([0.1, 0.2, 1.0])).tolist() == pytest.approx([643.7214, 585.1131], abs=1e-3)
    assert SCENEEGO.rays(torch.tensor([900, 300])).tolist() == pytest.approx([0.735330, -0.586924, 0.338837], abs=1e-5)


def test_matches_the_authors_code(shared):
    expected = np.load(shared / "parity/geometry.npz")
    camera = FisheyeCamera.from_file(shared / "real/calibration/fisheye.calibration_05_08.json")
    np.testing.assert_allclose(
        camera.project(torch.tensor(expected["points"])), expected["points_projected"], atol=1e-3
    )
    np.testing.assert_allclose(camera.rays(torch.tensor(expected["pixels"])), expected["pixel_rays"], atol=1e-6)


@given(views())
def test_rays_undo_projection(view):
    camera, point = view
    tolerance = 5e-4 if camera is SKEWED else 2e-6  # its two polynomials are fitted to another model
    torch.testing.assert_close(camera.rays(camera.project(point)), point / point.norm(), atol=tolerance, rtol=0)


@given(views(), st.integers(16, 2000), st.integers(16, 2000), st.integers(-50, 50))
def test_pixels_follow_resizes_crops_mirrors_and_rolls(view, width, height, margin):
    camera, point = view
    pixel, scale = (
        camera.project(point),
        torch.tensor([width, height], dtype=torch.float64) / torch.tensor(camera.size),
    )
    torch.testing.assert_close(camera.resized((width, height)).project(point), (pixel + 0.5) * scale - 0.5)
    torch.testing.assert_close(camera.cropped(margin, margin, (width, height)).project(point), pixel - margin)
    mirrored = camera.mirrored().project(point * torch.tensor([-1, 1, 1]))
    assert mirrored.tolist() == pytest.approx([camera.size[0] - 1 - pixel[0].item(), pixel[1].item()])
    torch.testing.assert_close(camera.rolled(margin / 10).project(roll(margin / 10) @ point), pixel)


@given(cameras)
def test_values_and_gradients_are_finite_on_the_axis(camera):
    point, pixel = torch.tensor([0.0, 0.0, 1.0], requires_grad=True), camera.centre.float().requires_grad_()
    torch.testing.assert_close(camera.project(point), pixel)
    torch.testing.assert_close(camera.rays(pixel), point)
    slope = torch.autograd.grad(camera.project(point)[0], point)[0]
    assert slope[0].item() == pytest.approx(camera.focal().item(), rel=0.02)
    assert torch.autograd.grad(camera.rays(pixel).sum(), pixel)[0].isfinite().all()


def test_gradients_agree_with_finite_differences():
    points = torch.tensor([[0.3, -0.2, 1.0], [1.0, 0.5, -0.1]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(SCENEEGO.project, points)


def test_a_batch_of_cameras_acts_like_its_members():
    members = [SCENEEGO, CALIBRATIONS["globalegomocap"], SCENEEGO.mirrored()]
    points = torch.randn(3, 4, 5, 3, generator=torch.Generator().manual_seed(0))
    expected = torch.stack([camera.project(own) for camera, own in zip(members, points, strict=True)])
    torch.testing.assert_close(Camera.stack(members).project(points), expected)


@pytest.mark.parametrize("size", [(848, 800), (1920, 1080)])
def test_a_fitted_lens_does_not_fold_back_beyond_its_field(size):
    terms, centre = (-0.0073, 0.0435, -0.0413, 0.0077), (size[0] / 2, size[1] / 2)
    camera = FisheyeCamera.from_lens(size, centre, 286 * np.eye(2), lambda angle: odd_polynomial(angle, terms))
    rays = camera.pixel_rays()[size[1] // 2 :: 7, ::7].double()
    pixels = torch.stack(torch.meshgrid(torch.arange(size[0]), torch.arange(size[1]), indexing="xy"), -1)
    assert (camera.project(rays) - pixels[size[1] // 2 :: 7, ::7])[camera.sees(rays)].abs().max() < 2
    assert camera.within_circle().max_angle > np.radians(80)
