import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from egopose import FisheyeCamera
from egopose.capture.boards import Board, BoardView
from egopose.capture.lens_fitting import LensFit, rough_lens
from egopose.geometry.image_circle import ImageCircle, find_image_circle
from egopose.io.images import write_image
from tests.capture.rendered_boards import SQUARE_PIXELS, board_poses, fine_rays, render_board, texture, wide_lens


def film(board, camera, poses):
    rng, rays = np.random.default_rng(0), fine_rays(camera)
    for n, pose in enumerate(poses):
        write_image(Path(f"boards/{n}.jpg"), render_board(board, camera, *pose, rng, rays))


def pixel_errors(found, truth):
    """Over the whole 200° image circle."""
    pixels = torch.cartesian_prod(*(torch.arange(0.0, side, 8, dtype=torch.float64) for side in truth.size))
    rays = truth.rays(pixels)
    inside = (rays[:, 2] > np.cos(np.radians(100))) & ((pixels - truth.centre).norm(dim=-1) < 0.52 * truth.size[1])
    return (found.project(rays) - pixels).norm(dim=-1)[inside]


@pytest.mark.parametrize(
    ("board", "options"), [(Board(9, 6), ()), (Board(9, 6, dictionary="4X4_50"), ("--charuco", "4x4_50"))]
)
def test_a_200_degree_lens_is_recovered(cli, board, options):
    film(board, wide_lens(), board_poses(np.random.default_rng(1), 28))
    cli("calibrate", "boards", "--board", "9x6", *options, "--out", "lens.json")
    errors, report = (
        pixel_errors(FisheyeCamera.from_file("lens.json"), wide_lens()),
        json.loads(Path("lens.json").read_text())["report"],
    )
    print(f"mean {errors.mean():.3f} px, largest {errors.max():.3f} px", report)
    assert errors.max() < 0.3
    assert (
        report["rms_error_px"] < 0.3 and report["field_covered_degrees"] > 180 and min(report["coverage_by_ring"]) > 0.8
    )
    assert cli("calibrate", "boards", "--board", "9x6", "--out", "lens.json", ok=False).fails_with("already exists")


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("columns", [7, 8])
def test_charuco_boards_of_either_pattern_are_found_but_not_under_another_size(legacy, columns):
    board = Board(columns, 5, dictionary="4X4_50")
    image = np.dstack([texture(board, legacy)] * 3)
    view = board.find(image)
    assert len(view.points) == 5 * columns
    assert np.abs(view.pixels - (view.points[:, :2] + 2) * SQUARE_PIXELS).max() < 1
    assert not Board(5, columns, dictionary="4X4_50").find(image)
    assert not Board(columns + 1, 6, dictionary="4X4_50").find(image)


def test_a_rough_calibration_and_poor_footage(cli):
    camera, pose = wide_lens(0.5), next(board_poses(np.random.default_rng(1), 1))
    film(Board(9, 6), camera, [pose] * 6)
    cli("calibrate", "boards", "--fov", 200, "--out", "rough.json")
    assert pixel_errors(FisheyeCamera.from_file("rough.json"), camera).mean() < 3
    assert cli("calibrate", "boards", "--board", "9x6", "--out", "a.json", ok=False).fails_with("faces the same way")
    assert cli("calibrate", "boards", "--board", "10x7", "--out", "a.json", ok=False).fails_with("inner corners")
    assert cli("calibrate", "boards", "--out", "a.json", ok=False).fails_with("--board", "--fov")


def test_ctrl_c_ends_a_live_calibration(cli, monkeypatch):
    film(Board(9, 6), wide_lens(0.5), board_poses(np.random.default_rng(1), 12))
    filmed, settings = [cv2.imread(file) for file in sorted(Path("boards").iterdir()) for _ in range(5)], {}
    frames = filmed.copy()

    class Webcam:
        def __init__(self, index):
            self.set, self.isOpened, self.release = settings.__setitem__, lambda: True, lambda: None

        def read(self):
            if not frames:
                raise KeyboardInterrupt
            return True, frames.pop()

    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    command = "calibrate", "camera:0", "--board", "9x6", "--out", "lens.json"
    assert cli(*command, ok=False).fails_with("--size")
    assert cli(*command, "--size", "1920x1080", ok=False).fails_with("gives 640×512")
    cli(*command, "--size", "640x512")
    assert settings[cv2.CAP_PROP_FRAME_WIDTH] == 640
    assert (FisheyeCamera.from_file("lens.json").centre - wide_lens(0.5).centre).norm() < 1
    frames += filmed
    cli("calibrate", "camera:0", "--fov", 200, "--size", "640x512", "--out", "rough.json")
    assert (FisheyeCamera.from_file("rough.json").centre - wide_lens(0.5).centre).norm() < 3


@pytest.mark.parametrize(("radius", "reach", "rings"), [(120, 115, [1, 1, 1, 1]), (320, 170, [1, 1, 0.5, 0])])
def test_coverage_is_of_the_lens_and_not_of_the_sensor(radius, reach, rings):
    camera = rough_lens((640, 360), ImageCircle((320, 180), radius), 200)
    pixels = np.random.default_rng(0).uniform(-reach, reach, (2000, 2))
    pixels = pixels[np.hypot(*pixels.T) < np.where(pixels[:, 0] > 0, reach, max(115, 0.8 * reach))] + (320, 180)
    assert LensFit(camera, [BoardView(points=pixels, pixels=pixels)], [], 0).coverage() == rings


@pytest.mark.parametrize(("radius", "black"), [(170, 0), (290, 0), (170, 75)])
def test_the_image_circle_is_found_in_a_wide_frame_with_a_date_in_its_corner(radius, black):
    image = cv2.circle(np.full((360, 640, 3), black, np.uint8), (325, 178), radius, (120, 110, 100), -1)
    cv2.putText(image, "2020-01-01 12:00", (2, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255))
    circle = find_image_circle(image)
    assert circle.centre == pytest.approx((325, 178), abs=2) and circle.radius == pytest.approx(radius, abs=5)
