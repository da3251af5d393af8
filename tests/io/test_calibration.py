import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose import EgoposeError, FisheyeCamera
from egopose.geometry.calibrations import _CAMERA_TO_WORLD, _WORLD_TO_CAMERA, CALIBRATIONS
from egopose.io.records import read_json

POINTS = np.array([[0.1, 0.2, 1.0], [-1.0, 0.4, 0.3], [0.5, -1.0, 0.02]])
K, D = np.array([[290.0, 0, 640.5], [0, 292, 500.25], [0, 0, 1]]), np.array([0.03, -0.008, 0.002, -0.0004])
OCAMCALIB = f"""#polynomial coefficients for the DIRECT mapping function

7 {" ".join(map(str, _CAMERA_TO_WORLD))}

#inverse
11 {" ".join(map(str, _WORLD_TO_CAMERA))}
#center: "row" and "column"
527.53465649 614.93216999
#affine parameters "c", "d", "e"
1.0 0.0 0.0
#image size: "height" and "width"
1024 1280
"""
SCENEEGO = json.dumps(
    {
        "size": [1280, 1024],
        "intrinsic": [[500, 0, 614.93216999, 0], [0, 500, 527.53465649, 0], [0, 0, 1, 0], [0, 0, 0, 1]],
        "polynomialC2W": _CAMERA_TO_WORLD,
        "polynomialW2C": _WORLD_TO_CAMERA,
    },
    indent=1,
)
KALIBR = f"""cam0:
  camera_model: pinhole
  intrinsics: [290, 292, 640.5, 500.25]
  distortion_model: equidistant
  distortion_coeffs: {D.tolist()}
  resolution: [1280, 1024]
"""
FILES = {"calib_results.txt": OCAMCALIB, "lens.JSON": SCENEEGO, "camchain.yaml": KALIBR}


def read(name, content):
    Path(name).write_bytes(content.encode())
    return FisheyeCamera.from_file(name)


def pixels(camera):
    return camera.project(torch.from_numpy(POINTS)).numpy()


def opencv_pixels():
    return cv2.fisheye.projectPoints(POINTS[None], np.zeros(3), np.zeros(3), K, D)[0].reshape(-1, 2)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"])
def test_files_as_people_save_them(name, saved):
    expected = opencv_pixels() if name.endswith("yaml") else pixels(CALIBRATIONS["sceneego"])
    np.testing.assert_allclose(pixels(read(name, saved(FILES[name]))), expected, atol=0.01)


def test_ocamcalib_affine_terms():
    p, q = (pixels(CALIBRATIONS["sceneego"]) - (614.93216999, 527.53465649)).T
    expected = np.c_[614.93216999 + p + 0.002 * q, 527.53465649 - 0.003 * p + 1.01 * q]
    np.testing.assert_allclose(pixels(read("c.txt", OCAMCALIB.replace("1.0 0.0 0.0", "1.01 -0.003 0.002"))), expected)


@pytest.mark.parametrize("suffix", ["yaml", "xml", "json"])
def test_what_opencv_writes(suffix):
    storage = cv2.FileStorage(f"lens.{suffix}", cv2.FILE_STORAGE_WRITE)
    for key, value in {"image_width": 1280, "image_height": 1024, "camera_matrix": K, "dist_coeffs": D}.items():
        storage.write(key, value)
        storage.writeComment('flags: +fix_skew "', key == "camera_matrix")
    storage.write("board", "file://board.png")
    storage.release()
    camera = FisheyeCamera.from_file(f"lens.{suffix}")
    np.testing.assert_allclose(pixels(camera), opencv_pixels(), atol=0.01)
    rays = camera.rays(torch.from_numpy(opencv_pixels()))
    np.testing.assert_allclose(
        rays, POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True), atol=3e-4
    )  # a tenth of a pixel


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_comment_ends_with_its_line(tmp_path, newline):
    (tmp_path / "lens.json").write_text('{// the board\n"rows": 9}', newline=newline)
    assert read_json(tmp_path / "lens.json", comments=True) == {"rows": 9}


def test_four_terms_may_be_a_pinholes():
    ordinary = {"K": [900, 0, 640, 0, 900, 512, 0, 0, 1], "D": D.tolist(), "size": [1280, 1024]}
    assert read("c.json", json.dumps(ordinary | {"distortion_model": "equidistant"})).size == (1280, 1024)
    for content in (ordinary, ordinary | {"K": K.tolist(), "fisheye_model": 0}):
        with pytest.raises(EgoposeError, match="pinhole"):
            read("c.json", json.dumps(content))


def test_a_stereo_calibration_does_not_pass_for_one_of_its_cameras():
    first = {"K1": K.tolist(), "D1": D.tolist(), "size": [1280, 1024]}
    np.testing.assert_allclose(pixels(read("c.json", json.dumps(first))), opencv_pixels(), atol=0.01)
    with pytest.raises(EgoposeError, match="K1 and K2"):
        read("c.json", json.dumps(first | {"K2": (K * [1, 1.02, 1]).tolist(), "D2": [0] * 4}))


def test_kalibr_double_sphere():
    text = "cam0: {camera_model: ds, intrinsics: [-0.2, 0.59, 240, 241, 640, 500], resolution: [1280, 1024]}"
    z = -0.2 * np.linalg.norm(POINTS, axis=1) + POINTS[:, 2]
    scale = 0.59 * np.linalg.norm(np.c_[POINTS[:, :2], z], axis=1) + 0.41 * z
    np.testing.assert_allclose(
        pixels(read("ds.yaml", text)), POINTS[:, :2] / scale[:, None] * (240, 241) + (640, 500), atol=0.02
    )


def test_kalibr_unified_models():
    """By the formulas of Khomutenko et al., and of Mei and Rives."""
    x, y, z = POINTS.T
    for model, terms, scale in (
        ("eucm", [0.6, 1.1], 0.6 * np.sqrt(1.1 * (x**2 + y**2) + z**2) + 0.4 * z),
        ("omni", [0.9], z + 0.9 * np.linalg.norm(POINTS, axis=1)),
    ):
        text = f"cam0:\n camera_model: {model}\n intrinsics: {[*terms, 340, 341, 640, 500]}\n resolution: [1280, 1024]"
        expected = POINTS[:, :2] / scale[:, None] * (340, 341) + (640, 500)
        np.testing.assert_allclose(pixels(read("c.yaml", text)), expected, atol=0.05)
    with pytest.raises(EgoposeError, match="omni-radtan"):
        read("c.yaml", text + "\n distortion_model: radtan\n distortion_coeffs: [-0.1, 0.02, 0, 0]")


def test_opencv_skew():
    skewed = {"K": [290, 2.9, 640.5, 0, 292, 500.25, 0, 0, 1], "D": D.tolist(), "size": [1280, 1024]}
    expected = cv2.fisheye.projectPoints(POINTS[None], np.zeros(3), np.zeros(3), K, D, alpha=0.01)[0].reshape(-1, 2)
    np.testing.assert_allclose(pixels(read("c.json", json.dumps(skewed))), expected, atol=0.01)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.json", SCENEEGO[:200], "cut off"),
        ("c.json", "[" * 100_000, "not valid JSON"),
        ("c.json", SCENEEGO.replace("polynomialW2C", "other"), "polynomialW2C"),
        ("c.txt", OCAMCALIB.replace("1024 1280", ""), "4 rows"),
        ("c.txt", OCAMCALIB.replace(".", ","), "decimal points"),
        ("c.yaml", KALIBR.replace("equidistant", "radtan"), "radtan"),
        ("c.yaml", KALIBR + KALIBR.replace("cam0", "cam1"), "cam0 and cam1"),
        ("c.yaml", "[" * 5000, "not valid YAML"),
        ("c.yaml", "\n%YAML:1.0\nK: 1\nD: a: b\n", "line 4"),
        ("c.yaml", "#" * 2**21, "limit"),
    ],
    ids=range(10),
)
def test_bad_files_are_named(name, content, cause):
    with pytest.raises(EgoposeError, match=f"{name}.*{cause}"):
        read(name, content)


@given(st.sampled_from(list(FILES)), st.floats(0, 1), st.integers(0, 30), st.text("-0159.e,: \n[]{}x", max_size=6))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(name, place, length, junk):
    start = int(place * len(FILES[name]))
    try:
        camera = read(name, FILES[name][:start] + junk + FILES[name][start + length :])
    except EgoposeError as error:
        assert name in str(error)
    else:
        assert np.isfinite(pixels(camera)).all()


def test_a_lens_whose_polynomial_swings_past_its_field_still_inverts():
    """The file is as a ROS topic's echo, and longer than most."""
    matrix, terms = [285.7, 0, 424, 0, 285.8, 400, 0, 0, 1], [-0.007, 0.0435, -0.0411, 0.0077]
    text = f"width: 848\nheight: 800\nK: {matrix}\nD: {terms}\n# {'x' * 100_000}\n---\n"
    Path("lens.yaml").write_text(text)
    camera, angles = FisheyeCamera.from_file("lens.yaml"), torch.linspace(0.01, 1.55, 50, dtype=torch.float64)
    rays = torch.stack([angles.sin(), 0 * angles, angles.cos()], 1)
    assert camera.sees(rays).all() and (camera.rays(camera.project(rays)) - rays).norm(dim=1).max() < 1e-3
    Path("lens.yaml").write_text(text.replace(str(matrix), str(np.reshape(matrix, (3, 3)).T.tolist())))
    with pytest.raises(EgoposeError, match="transposing"):
        FisheyeCamera.from_file("lens.yaml")
