import json
import pickle
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import egopose
from egopose import EgoposeError, EquisolidCamera, FisheyeCamera
from egopose.datasets.registry import open_dataset
from egopose.evaluation.protocol import Protocol
from egopose.geometry.camera import roll
from egopose.geometry.resampling import resample
from egopose.geometry.skeleton import bone_lengths
from egopose.inference.streaming import Result
from egopose.io.images import as_rgb, read_rgb, write_image
from egopose.synthesis.generator import synthesize


def millimetres(first, second):
    return 1000 * (first - second).norm(dim=-1).mean().item()


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """At the calibration's full size."""
    root = tmp_path_factory.mktemp("large")
    synthesize(root, 6, seed=11, height=1024, sequence_frames=1)
    return [read_rgb(file) for file in sorted(root.glob("*/*/image/*.jpg"))]


def test_the_bundled_model_beats_the_mean_pose_by_far(bundled, synthetic):
    scores = Protocol(open_dataset("synthetic", synthetic)).run(bundled, bundled.model.card.mean_pose)
    assert scores.values["mpjpe"].mean() < 0.45 * scores.references["mean_pose"]["mpjpe"].mean()
    assert scores.values["iou"].mean() > 0.85


@pytest.mark.parametrize("fit", ["lens", "central_square"])
def test_the_central_square_gives_the_same_pose_in_its_own_pixels(bundled, frames, tmp_path, fit):
    card = bundled.model.copy_to(tmp_path / "model").path / "card.json"
    card.write_text(card.read_text().replace('"fit": "lens"', f'"fit": "{fit}"'))
    estimator = egopose.load(card.parent, "fp32")
    whole, square = estimator(frames[0]), estimator(frames[0][:, 128:-128])
    assert millimetres(whole.joints, square.joints) < 0.1
    torch.testing.assert_close(whole.pixels - torch.tensor([128, 0]), square.pixels, atol=0.1, rtol=0)


def test_a_batch_is_any_iterable_of_frames(bundled, frames):
    found = bundled.predict(map(bundled.frame, frames[:2]))
    assert millimetres(found[1].joints, bundled(frames[1]).joints) < 0.1
    with pytest.raises(EgoposeError, match=r"estimator\.frame"):
        bundled.predict(frames)


def test_a_scaled_copy_gives_the_same_pose(bundled, frames):
    half = cv2.resize(frames[0], (640, 512), interpolation=cv2.INTER_AREA)
    assert millimetres(bundled(frames[0]).joints, bundled(half).joints) < 1
    with pytest.raises(EgoposeError, match=r"1280×720.*1280×1024"):
        bundled(frames[0][:720])
    with pytest.raises(EgoposeError, match="1280×1016"):
        bundled(frames[0][8:])


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_a_callers_autocast_changes_nothing(frames, precision):
    estimator = egopose.load(precision=precision, device="cpu")
    with torch.autocast("cpu", torch.bfloat16):
        inside = estimator(frames[0])
    outside = egopose.load(precision=precision, device="cpu")(frames[0])
    assert inside.joints.dtype == torch.float32
    assert torch.equal(inside.joints, outside.joints) and torch.equal(inside.pixels, outside.pixels)


@pytest.mark.parametrize("steps_per_metre", [100, 1000])
def test_depth_in_other_units_is_refused_despite_its_blurred_rim(bundled, samples, steps_per_metre):
    image, metres = samples[0].image, cv2.resize(samples[0].scene_depth, (1280, 1024), interpolation=cv2.INTER_CUBIC)
    assert ((metres > 0) & (metres * steps_per_metre < 10)).any()
    assert bundled(image, scene_depth=metres).shows_wearer
    with pytest.raises(EgoposeError, match="in metres"):
        bundled(image, scene_depth=metres * steps_per_metre)


def test_the_commands_arguments_are_not_mistaken_for_pythons(bundled, frames, tmp_path):
    with pytest.raises(EgoposeError, match="from_file"):
        bundled(frames[0], "lens.json")
    with pytest.raises(EgoposeError, match="causally"):
        next(egopose.stream(tmp_path, bundled, smooth="offline"))


def test_three_lenses_agree(bundled, frames):
    others = [
        EquisolidCamera.create((1920, 1080), 345, 205),
        FisheyeCamera.from_lens((800, 800), (395, 404), 222 * np.eye(2), lambda angle: angle),
    ]
    poses = [torch.stack([bundled(frame).joints for frame in frames])]
    for camera in others:
        poses.append(
            torch.stack([bundled(resample(f, bundled.camera, camera, smooth=True), camera).joints for f in frames])
        )
    differences = [millimetres(poses[n], poses[n - 1]) for n in range(3)]
    print(differences)
    assert max(differences) < 15


def test_a_camera_on_its_side(bundled, frames):
    camera = EquisolidCamera.create((1024, 1024), 330, 200)
    image = resample(frames[0], bundled.camera, camera, smooth=True)
    upright, turned = (bundled(image, camera), egopose.load(precision="fp32", rotation=90)(np.rot90(image), camera))
    assert millimetres(turned.joints @ roll(np.pi / 2).float().T, upright.joints) < 3
    u, v = upright.pixels.T
    assert (turned.pixels - torch.stack([v, 1023 - u], 1)).norm(dim=-1).mean() < 2
    masks = [found.maps.through(camera).mask for found in (upright, turned)]
    assert (np.rot90(masks[0]) == masks[1]).mean() > 0.99


def test_given_depth_turns_with_its_camera(samples):
    camera, sample = EquisolidCamera.create((256, 256), 82, 200), samples[0]
    image, depth = (resample(values, sample.camera, camera) for values in (sample.image, sample.scene_depth))
    found = egopose.load(precision="fp32", rotation=90)(np.rot90(image), camera, scene_depth=np.rot90(depth))
    returned = found.maps.through(camera).scene_depth
    known = (returned > 0) & (np.rot90(depth) > 0)
    assert known.mean() > 0.5 and np.median(np.abs(returned - np.rot90(depth))[known]) < 0.02


def test_given_depth_may_mark_the_sky_and_holes_as_renderers_do(bundled, samples):
    marked, plain = (samples[0].scene_depth.copy() for _ in range(2))
    marked[30:70], marked[70:80], plain[30:70], plain[70:80] = np.inf, np.nan, 10, 0
    found, expected = (bundled(samples[0].image, scene_depth=depth) for depth in (marked, plain))
    assert millimetres(found.joints, expected.joints) < 0.1
    np.testing.assert_allclose(found.maps.scene_depth, expected.maps.scene_depth, atol=1e-3)


def test_each_frame_keeps_its_height_and_depth_in_a_batch_or_as_a_file(bundled, samples):
    image, depth = samples[0].image, samples[0].scene_depth
    write_image(Path("a.png"), image)
    batch = bundled.predict(bundled.frame(image, scene_depth=depth, body_height=metres) for metres in (1.5, 2.0))
    assert millimetres(batch[0].joints, bundled("a.png", scene_depth=depth, body_height=1.5).joints) < 0.1


def test_maps_are_blank_beyond_the_lens(bundled, samples):
    depth = bundled(samples[0].image).maps.scene_depth
    assert not depth[:8, :8].any() and depth[40:56, 40:56].all()


def test_a_wrong_focal_length_is_refused_though_the_first_frame_is_dark():
    estimator, camera = egopose.load(precision="fp32"), EquisolidCamera.create((320, 256), 200)
    disc = cv2.circle(np.zeros((256, 320, 3), np.uint8), (160, 128), 120, (180, 180, 180), -1)
    estimator.frame(disc, EquisolidCamera.create((320, 256), 80))  # another camera's verdict must not carry over
    estimator.frame(0 * disc, camera)
    with pytest.raises(EgoposeError, match=r"span (69|70|71)°"):  # 4·asin(120 / 400)
        estimator.frame(disc, camera)


def test_a_stream_takes_the_height_and_smooths_only_frames_with_a_wearer(bundled, samples):
    for number, image in enumerate((0 * samples[0].image, samples[0].image, samples[8].image)):
        write_image(Path(f"in/{number}.png"), image)
    _, first, second = egopose.stream("in", bundled, body_height=1.4, fps=25, smooth=True)
    alone = bundled(samples[0].image, body_height=1.4).joints
    assert millimetres(first.prediction.joints, alone) < 5
    assert (second.prediction.pixels - second.frame.camera.project(second.prediction.joints)).abs().max() < 0.01


def test_smoothing_reads_the_scene_along_each_joints_ray(bundled, samples):
    """The scene is a floor 1.5 m below the lens."""
    sample = samples[0]
    floor = (1.5 / sample.camera.pixel_rays()[..., 2].clamp(min=0.15)).numpy()
    frame = bundled.frame(sample.image, scene_depth=floor)
    found = bundled.predict([frame])[0]
    legs = found.joints[7:]
    expected = 1.5 * legs.norm(dim=-1) / legs[:, 2]
    np.testing.assert_allclose(Result(0, None, frame, found).surface()[7:], expected, rtol=0.015)


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_forgotten_rotation_is_named(frames, quarters):
    camera, estimator = EquisolidCamera.create((512, 512), 165, 200), egopose.load(precision="fp32")
    image = resample(frames[0], estimator.camera, camera, smooth=True)
    assert not any(estimator(image * 0, camera).shows_wearer for _ in range(3))  # before it is put on
    for _ in range(2):
        with pytest.raises(EgoposeError, match=f"--rotate {90 * quarters} "):
            estimator(np.rot90(image, quarters), camera)
    assert estimator(image, camera).confidence.mean() > 0.6
    # Taking the headset off must not end a recording.
    assert all(estimator(np.rot90(image, quarters), camera).confidence.mean() < 0.3 for _ in range(5))


def test_a_depth_cameras_map_serves_nearly_as_well_as_the_scene(bundled, samples):
    def errors(depth):
        frames = [bundled.frame(s.image, scene_depth=depth(n, s)) for n, s in enumerate(samples)]
        found = bundled.predict(frames)
        return np.array([millimetres(f.joints, torch.tensor(s.joints)) for f, s in zip(found, samples, strict=True)])

    clean = errors(lambda n, s: s.scene_depth)
    assert errors(lambda n, s: s.depth_with_body).mean() < clean.mean() + 15
    assert errors(lambda n, s: s.scene_depth * (s.mask == 0)).mean() < clean.mean() + 15
    alone = errors(lambda n, s: None).mean()
    assert errors(lambda n, s: s.depth_with_body * (s.mask > 0)).mean() == pytest.approx(alone, abs=0.01)
    first = samples[0]
    sparse = [bundled(first.image, scene_depth=first.depth_with_body * kept) for kept in (first.mask > 0, 1)]
    assert [found.depth_too_sparse for found in sparse] == [True, False]
    mixed = errors(lambda n, s: s.scene_depth if n else s.depth_with_body)
    assert mixed[1:] == pytest.approx(clean[1:], abs=0.01)


def test_a_dark_flat_frame_gives_nearly_the_same_pose(bundled, samples):
    poses = [[bundled(image).joints for image in (s.image, 70 + s.image // 4)] for s in samples[::3]]
    assert np.median([millimetres(*pair) for pair in poses]) < 10


def test_height_and_outside_depth_are_used(bundled, samples):
    sample = samples[0]
    short, tall = (bone_lengths(bundled(sample.image, body_height=metres).joints).sum() for metres in (1.5, 2.0))
    assert 1.1 < tall / short < 1.45
    plain = [millimetres(bundled(s.image).joints, torch.tensor(s.joints)) for s in samples]
    helped = [millimetres(bundled(s.image, scene_depth=s.scene_depth).joints, torch.tensor(s.joints)) for s in samples]
    assert np.mean(helped) < np.mean(plain)
    with pytest.raises(EgoposeError, match="in metres"):
        bundled(sample.image, body_height=175)
    with pytest.raises(EgoposeError, match="in metres"):
        bundled(sample.image, scene_depth=1000 * sample.scene_depth)


def test_frames_with_no_wearer_are_flagged(bundled, samples, tmp_path):
    synthesize(tmp_path / "empty", 10, seed=12, sequence_frames=1, wearer=False)
    rooms = [read_rgb(file) for file in tmp_path.glob("empty/*/*/image/*.jpg")]
    assert sum(bundled(room).shows_wearer for room in rooms) <= 1
    assert all(bundled(sample.image).shows_wearer for sample in samples)
    dark = bundled(np.zeros_like(rooms[0]))
    assert not dark.shows_wearer and not dark.confidence.any()
    assert not any(bundled(np.full_like(rooms[0], level)).shows_wearer for level in (5, 128, 255))
    assert bundled(samples[0].image // 8).shows_wearer


@pytest.mark.parametrize("image", [np.zeros((256, 320, 3)), np.zeros((3, 256, 320), np.uint8), None])
def test_other_things_than_images_are_refused(bundled, image):
    with pytest.raises(EgoposeError, match="expected uint8 RGB"):
        bundled(image)


def test_real_frames(bundled, shared):
    labels, errors = json.loads((shared / "real/joints_2d.json").read_text()), []
    for name, joints in labels.items():
        found = bundled(read_rgb(shared / "real/imgs" / name))
        errors += [
            np.linalg.norm(found.pixels[egopose.JOINT_NAMES.index(j)].numpy() - pixel) for j, pixel in joints.items()
        ]
        assert found.shows_wearer and 0.28 < bone_lengths(found.joints)[7] < 0.52
    # Guards against breakage. One lost joint moves the mean by 6 px, and the mean pose scores 93.
    assert np.median(errors) < 14 and np.mean(errors) < 18


def test_real_frames_are_refused_with_the_other_calibration(shared):
    own, other = (
        FisheyeCamera.from_file(shared / f"real/calibration/fisheye.calibration{end}.json") for end in ("_05_08", "")
    )
    for file in sorted((shared / "real/imgs").iterdir()):
        estimator = egopose.load(precision="fp32")
        assert estimator(read_rgb(file), own).shows_wearer
        with pytest.raises(EgoposeError, match=r"image circle.*egopose calibrate"):
            estimator(read_rgb(file), other)
    assert egopose.load(precision="fp32", check_lens=False)(read_rgb(file), other).shows_wearer


def test_an_estimator_and_its_predictions_go_to_other_processes(samples):
    def sent(value):
        return pickle.loads(ForkingPickler.dumps(value))

    askew = egopose.load(precision="fp32", rotation=20)
    found = sent(sent(askew)(samples[0].image))
    assert torch.equal(found.joints, askew(samples[0].image).joints) and not found.joints.is_shared()
    assert sent(askew) is sent(askew)


def test_a_pil_image_is_taken_as_its_file_would_be(samples):
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(samples[0].image).save("turned.png", exif=exif)
    Image.fromarray(samples[0].image[..., 0].astype(np.uint16) * 257).save("deep.png")
    for name in ("turned.png", "deep.png"):
        with Image.open(name) as image:
            assert np.array_equal(as_rgb(image), read_rgb(Path(name)))


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_the_unused_bits_of_a_16_bit_image_are_dropped(samples, bits):
    image = samples[0].image | 128
    deep = image.astype(np.uint16) << bits - 8
    write_image(Path("deep.png"), deep)
    assert np.array_equal(read_rgb(Path("deep.png")), image) and np.array_equal(as_rgb(deep), image)
