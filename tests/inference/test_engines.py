import copy
import multiprocessing
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import egopose
from egopose.devices import has_cuda
from egopose.inference.engines import without_tensorfloat
from egopose.inference.loading import BUNDLED
from egopose.inference.openvino_graphs import _FLOAT32, CompiledForward, _core, run_onnx
from egopose.io.images import read_rgb, read_shrunk, write_image
from egopose.networks.layers import Graph
from tests.inference.test_estimator import millimetres
from tests.training.shortcuts import train


@pytest.fixture(params=["bundled", "small"])
def weights(request):
    return BUNDLED if request.param == "bundled" else request.getfixturevalue("small_model").path


def test_an_overflow_in_half_precision_is_an_error(samples):
    estimator = egopose.load(precision="fp32", device="cpu")
    estimator.engine.pipeline.get_parameter("parts.pose.graph.heatmaps.bias").add_(1e5)
    assert estimator(samples[0].image).joints.isfinite().all()
    estimator.engine = replace(estimator.engine, autocast=torch.float16)
    with pytest.raises(egopose.EgoposeError, match="overflows in half precision"):
        estimator(samples[0].image)


def test_auto_agrees_with_float32_and_compiles_once(weights, samples, monkeypatch, capsys):
    reference, fast = egopose.load(weights, "fp32", "cpu"), egopose.load(weights, device="cpu")
    frames = [reference.frame(sample.image, body_height=1.7) for sample in samples[:3]]
    for ours, theirs in zip(fast.predict(frames), reference.predict(frames), strict=True):
        assert millimetres(ours.joints, theirs.joints) < 0.5
        assert np.abs(ours.maps.scene_depth - theirs.maps.scene_depth).mean() < 0.002
    assert "PyTorch runs it" not in capsys.readouterr().err
    assert list(Path(os.environ["EGOPOSE_CACHE"]).glob("graphs/*/graph.xml"))
    assert sys.modules["openvino_telemetry"] is None
    monkeypatch.delattr(CompiledForward, "_convert")
    assert (
        millimetres(
            egopose.load(weights, device="cpu").predict(frames[:1])[0].joints, fast.predict(frames[:1])[0].joints
        )
        < 0.01
    )


def test_a_stream_in_batches_gives_what_single_frames_do(samples, capsys):
    for number, sample in enumerate(samples[:11]):
        write_image(Path(f"in/{number}.png"), sample.image)
    Path("in/2.png").write_text("damaged")
    estimator = egopose.load(device="cpu")
    results = list(egopose.stream("in", estimator))
    assert estimator.engine.frames_at_once > 1 and "2.png" in capsys.readouterr().err
    assert [result.name for result in results] == [f"{number}.png" for number in range(11) if number != 2]
    for result in results:
        alone = estimator(f"in/{result.name}")
        assert millimetres(result.prediction.joints, alone.joints) < 0.01
        assert np.array_equal(result.prediction.maps.mask, alone.maps.mask)


def test_large_frames_come_in_smaller_batches(samples, monkeypatch):
    for number, sample in enumerate(samples[:7]):
        write_image(Path(f"in/{number}.png"), sample.image)
    estimator, sizes = egopose.load(precision="fp32"), []
    estimator.engine = replace(estimator.engine, frames_at_once=8)
    estimator.engine.pipeline.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0]["pose"])))
    monkeypatch.setattr("egopose.inference.streaming.MAX_BATCH_BYTES", 3 * samples[0].image.nbytes)
    assert len(list(egopose.stream("in", estimator))) == 7 and sizes == [3, 3, 1]


def test_frames_that_run_side_by_side_keep_their_order(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    module = torch.nn.Linear(64, 64).requires_grad_(False)
    forward, batches = (
        CompiledForward(copy.deepcopy(module), "streams", False, 4),
        torch.randn(14, 64).split([11, 1, 2]),
    )
    assert torch.allclose(torch.cat(list(map(forward, batches))), module(torch.cat(batches)), atol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    module, batch = torch.nn.Linear(64, 64).requires_grad_(False), torch.randn(3, 64)
    forward = CompiledForward(copy.deepcopy(module), "forked", False, 4)

    def check():
        assert all(torch.allclose(forward(part), module(part), atol=1e-5) for part in (batch, batch[:1]))

    check()
    (child := multiprocessing.get_context("fork").Process(target=check)).start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


class WithPositions(Graph):
    """OpenVINO 2026.5 folds this constant branch wrongly."""

    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Linear(3, 128)
        self.register_buffer("grid", torch.randn(1, 3, 24, 24))

    def forward(self, tokens):
        return tokens + self.embed(torch.nn.functional.avg_pool2d(self.grid, 4).flatten(2).transpose(1, 2))


@pytest.mark.parametrize("sabotaged", [False, True])
def test_a_graph_that_openvino_gets_wrong_is_left_to_pytorch(sabotaged, monkeypatch):
    torch.manual_seed(0)
    module, tokens = WithPositions().requires_grad_(False), torch.randn(2, 36, 128)
    expected = module(tokens)
    if sabotaged:  # keeps the test alive once OpenVINO is mended
        other = CompiledForward(torch.nn.ReLU(), "other", False)._convert([tokens[:1]])
        monkeypatch.setattr(CompiledForward, "_convert", lambda self, example: other)
    for _ in range(2):  # a wrong graph must not come back from the cache
        forward = CompiledForward(copy.deepcopy(module), f"positions {sabotaged}", False)
        assert torch.allclose(forward(tokens), expected, atol=1e-4)


def test_a_damaged_cache_is_rebuilt(monkeypatch, tmp_path):
    monkeypatch.setenv("EGOPOSE_CACHE", str(tmp_path))
    module, values = torch.nn.Linear(64, 64).requires_grad_(False), torch.randn(1, 64)

    def zeroed(file):
        file.write_bytes(bytes(file.stat().st_size))

    for damage in (Path.unlink, lambda file: file.write_bytes(b""), zeroed, Path.stat):
        assert torch.allclose(
            CompiledForward(copy.deepcopy(module), "linear", False)(values), module(values), atol=1e-5
        )
        damage(next(tmp_path.glob("graphs/*/graph.bin")))


def test_the_onnx_file_goes_from_pixels_to_joints(cli, weights, samples):
    import cv2

    cli("export", "--weights", weights, "--out", "model.onnx", "--rotate", 10)
    reference, metres, pixels = egopose.load(weights, "fp32", rotation=10), [], []
    graph = _core().compile_model("model.onnx", "CPU", _FLOAT32)
    heights = [port.any_name for port in graph.inputs[1:]]  # only a realtime model takes one
    for sample in samples[::8]:
        image = cv2.resize(sample.image, (1280, 1024))
        found = graph({"image": image[None], **dict.fromkeys(heights, np.float32([1.9]))})
        expected = reference(image, body_height=1.9)
        metres.append(np.linalg.norm(found["joints"][0] - expected.joints.numpy(), axis=-1).mean())
        pixels.append(np.abs(found["pixels"][0] - expected.pixels.numpy()).mean())
    # OpenCV rounds the shrunk frame to 8 bits and the graph does not, which can tip a frame whose legs are guesses.
    assert np.median(metres) < 0.003
    assert np.median(pixels) < 1
    for frame in (image, 0 * image):
        found = graph({"image": frame[None], **dict.fromkeys(heights, np.float32([0]))})
        assert found["confidence"].any() == reference(frame).shows_wearer


def test_an_onnx_file_with_a_wrong_output_is_not_written(cli, monkeypatch, synthetic, tmp_path):
    def shifted(path, inputs):
        found = run_onnx(path, inputs)
        return {"joints": found["joints"], "pixels": found["pixels"] + 3, "confidence": found["confidence"]}

    monkeypatch.setattr("egopose.inference.openvino_graphs.run_onnx", shifted)
    weights = train(synthetic, tmp_path, "model=mean_pose").path
    assert cli("export", "--weights", weights, "--out", "model.onnx", ok=False).fails_with("in pixels")
    assert not list(Path().glob("*model*"))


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


def test_a_callers_own_choice_of_float32_precision_is_left_alone():
    with without_tensorfloat():
        assert not torch.backends.cudnn.allow_tf32
    convolutions = torch.backends.cudnn.conv
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        with without_tensorfloat():
            assert convolutions.fp32_precision == "ieee"
    finally:
        convolutions.fp32_precision = before


@pytest.mark.parametrize(("capability", "usable"), [((6, 1), False), ((7, 5), True), ((12, 1), True)])
def test_a_gpu_older_than_pytorchs_kernels_is_passed_over(monkeypatch, capability, usable):
    answers = {"is_available": True, "get_arch_list": ["sm_75", "sm_90a"], "get_device_capability": capability}
    for name, answer in (answers | {"get_device_name": "card"}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert has_cuda.__wrapped__() == usable
