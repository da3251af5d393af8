import os
import sys
from pathlib import Path

import numpy as np
import pytest

import egopose
from egopose.inference.loading import BUNDLED
from egopose.inference.openvino_graphs import CompiledForward, run_onnx
from egopose.io.images import read_rgb, read_shrunk, write_image
from tests.inference.test_estimator import millimetres


@pytest.fixture(params=["bundled", "small"])
def weights(request):
    return BUNDLED if request.param == "bundled" else request.getfixturevalue("small_model").path


def test_auto_agrees_with_float32_and_compiles_once(weights, samples, monkeypatch):
    reference, fast = egopose.load(weights, "fp32", "cpu"), egopose.load(weights, device="cpu")
    frames = [reference.frame(sample.image, body_height=1.7) for sample in samples[:3]]
    for ours, theirs in zip(fast.predict(frames), reference.predict(frames), strict=True):
        assert millimetres(ours.joints, theirs.joints) < 0.5
        assert np.abs(ours.maps.scene_depth - theirs.maps.scene_depth).mean() < 0.002
    assert list(Path(os.environ["EGOPOSE_CACHE"]).glob("graphs/*/graph.xml"))
    assert sys.modules["openvino_telemetry"] is None
    monkeypatch.delattr(CompiledForward, "_convert")
    assert (
        millimetres(
            egopose.load(weights, device="cpu").predict(frames[:1])[0].joints, fast.predict(frames[:1])[0].joints
        )
        < 0.01
    )


def test_the_onnx_file_goes_from_pixels_to_joints(cli, weights, samples):
    import cv2

    cli("export", "--weights", weights, "--out", "model.onnx")
    reference, metres, pixels = egopose.load(weights, "fp32"), [], []
    for sample in samples[::8]:
        image = cv2.resize(sample.image, (1280, 1024))
        found = run_onnx(Path("model.onnx"), {"image": image[None], "body_height": np.float32([1.9])})
        expected = reference(image, body_height=1.9)
        metres.append(np.linalg.norm(found["joints"][0] - expected.joints.numpy(), axis=-1).mean())
        pixels.append(np.abs(found["pixels"][0] - expected.pixels.numpy()).mean())
    # OpenCV rounds the shrunk frame to 8 bits and the graph does not, which can tip a frame whose legs are guesses.
    assert np.median(metres) < 0.003
    assert np.median(pixels) < 1


def test_a_jpeg_file_is_decoded_small_and_answers_in_its_own_pixels(bundled, samples):
    import cv2

    image = cv2.resize(samples[0].image, (1280, 1024), interpolation=cv2.INTER_CUBIC)
    for name in ("frame.jpg", "frame.png"):
        write_image(Path(name), image)
        found, expected = bundled(name), bundled(read_rgb(Path(name)))
        assert millimetres(found.joints, expected.joints) < (6 if name.endswith("jpg") else 1e-6)
        assert (found.pixels - bundled.camera.project(found.joints)).abs().max() < 0.01
    assert read_shrunk(Path("frame.jpg"), lambda size: 5.3)[0].shape == (256, 320, 3)


def test_unknown_precisions_and_devices():
    with pytest.raises(egopose.EgoposeError, match="auto, fp32"):
        egopose.load(precision="fp8")
    with pytest.raises(egopose.EgoposeError, match="no device"):
        egopose.load(device="cuda:99")
