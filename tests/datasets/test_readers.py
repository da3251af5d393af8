import json
import math
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from egopose import EgoposeError
from egopose.datasets.check import check
from egopose.datasets.layouts import camera_of
from egopose.datasets.readers.globalegomocap import EVALUATED
from egopose.datasets.registry import open_dataset
from egopose.geometry.fisheye import FisheyeCamera
from egopose.geometry.skeleton import MIRRORED
from egopose.io.calibration import find_camera, write_calibration
from egopose.io.images import read_rgb, write_image
from tests.datasets import trees
from tests.training.shortcuts import train

NAMES = ("sceneego", "egogta", "egopw", "egopw_scene", "globalegomocap", "mo2cap2", "nyu", "lip")


@pytest.fixture(scope="module")
def roots(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downloads")
    for name in NAMES:
        getattr(trees, name)(folder / name, samples)
    return {name: folder / name for name in NAMES}


@pytest.mark.parametrize(
    ("name", "frames", "skipped"),
    [
        ("sceneego", [6, 3, 3], {"no pose": 4, "no image": 4}),
        ("egogta", [22, 11, 0], {}),
        ("egopw", [6, 3, 0], {"a NaN pose": 3, "no image": 3}),
        ("egopw_scene", [2, 2, 0], {"a NaN pose": 2, "no image": 2, "no scene_depth": 2}),
        ("globalegomocap", [7], {"no image": 1}),
        ("mo2cap2", [7], {"no image": 1}),
        ("nyu", [6, 2, 2], {}),
        ("lip", [4, 2, 2], {}),
    ],
)
def test_data_check_counts_and_draws(cli, roots, name, frames, skipped):
    assert "No problems" in cli("data", "check", name, "--root", roots[name], "--out", "check").out
    splits = json.loads(Path("check/report.json").read_text())["splits"].values()
    assert [split["frames"] for split in splits] == frames
    assert {cause: sum(s["skipped"].get(cause, 0) for s in splits) for s in splits for cause in s["skipped"]} == skipped
    assert read_rgb(Path("check/contact-sheet.jpg")).std() > 10


@pytest.mark.parametrize("name", NAMES[:6])
def test_every_label_belongs_to_its_image(roots, samples, name):
    reader = open_dataset(name, roots[name])
    for frame in (frame for split in reader.splits for frame in reader.index(split).frames):
        loaded = reader.load(frame)
        source = min(samples, key=lambda s: np.abs(s.image[::8, ::8] - loaded.image[::8, ::8].astype(int)).sum())
        if loaded.joints is not None:
            expected = source.joints if reader.joints_in_camera_frame else trees.in_studio(source.joints)
            np.testing.assert_allclose(loaded.joints, expected, atol=1e-5)
        assert (loaded.joints is None) == (name == "egogta" and frame.number == 3)
        for label in ("scene_depth", "depth_with_body"):
            if (depth := getattr(loaded, label)) is not None:
                np.testing.assert_allclose(depth, np.where(getattr(source, label) > 0, getattr(source, label), 10))
        if name == "egogta":
            assert np.array_equal(loaded.mask, source.mask) and loaded.scene_depth is not None


@pytest.mark.parametrize("split", ["train", "test"])
def test_nyu_depth_becomes_ray_distance(roots, split):
    reader = open_dataset("nyu", roots["nyu"])
    sample = reader.load(reader.index(split).frames[0])
    assert sample.image.shape == (456, 608, 3)
    np.testing.assert_allclose(sample.depth_with_body * sample.camera.pixel_rays()[..., 2].numpy(), 2, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "stage", "metric", "extra"),
    [
        ("sceneego", "heatmap", "error_percent_of_width", []),
        ("egopw", "heatmap", "error_percent_of_width", []),
        ("egopw_scene", "direct_depth", "abs_rel", []),
        ("egogta", "depth", "abs_rel", []),
        ("nyu", "depth", "abs_rel", ["model.fit=whole", "model.parts.depth.image_size=[152,114]"]),
        ("lip", "segmentation", "iou", ["model.fit=whole", "model.parts.segmentation.settings.classes=20"]),
    ],
)
def test_a_stage_trains_on_each_set(roots, tmp_path, name, stage, metric, extra):
    provenance = train(roots[name], tmp_path, f"data={name}", f"stage={stage}", *extra).card.provenance[stage]
    assert provenance.data[name]["frames"] == len(open_dataset(name, roots[name]).index("train").frames)
    assert math.isfinite(provenance.validation[metric])


def test_inpainting_mixes_egogta_with_egopw_scene(roots, tmp_path):
    source = f"+sources.egopw_scene={{name:egopw_scene,root:{roots['egopw_scene']}}}"
    model = train(
        roots["egogta"],
        tmp_path,
        "data=egogta",
        "stage=inpainting",
        source,
        "recipes.inpainting.mix={egogta:1,egopw_scene:1}",
    )
    assert {name: data["frames"] for name, data in model.card.provenance["inpainting"].data.items()} == {
        "egogta": 22,
        "egopw_scene": 2,
    }


def test_training_needs_no_validation_split(roots, tmp_path):
    model = train(
        roots["sceneego"], tmp_path, "data=sceneego", "stage=heatmap", "+data.options.validation_sequences=[]"
    )
    assert model.card.provenance["heatmap"].data["sceneego"]["frames"] == 9


@pytest.mark.parametrize("name", ["sceneego", "globalegomocap", "mo2cap2"])
def test_eval_on_each_test_set(cli, roots, synthetic, tmp_path, name):
    from egopose.evaluation.scores import score_poses

    model = train(synthetic, tmp_path, "model=mean_pose")
    command = ("eval", "--weights", model.path, "--data", name, "--root", roots[name])
    cli(*command, "--json", "r.json")
    truth = np.array([frame.joints for frame in open_dataset(name, roots[name]).index("test").frames])
    expected = score_poses(np.broadcast_to(model.card.mean_pose, truth.shape), truth, ["ba_mpjpe"])["ba_mpjpe"].mean()
    metrics = json.loads(Path("r.json").read_text())["metrics"]
    assert metrics["ba_mpjpe"] == pytest.approx(expected, abs=0.01)
    assert ("mpjpe" in metrics) == (name == "sceneego")
    assert name == "sceneego" or cli(*command, "--metric", "mpjpe", ok=False).fails_with("not in the camera's frame")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sceneego", {"pose_key": "pose"}, "expected the key 'pose', and found ext_id, ego_pose_gt"),
        ("sceneego", {"pose_scale": 1000}, "about 0.4 m.*pose_scale"),
        ("sceneego", {"validation_sequences": ["jian9"]}, "'jian9', and found diogo1"),
        ("sceneego", {"pose_kye": "pose"}, "pose_kye"),
        ("sceneego", {"depth_file": "rendered/depths/{stem}.exr"}, r"found rendered/depths/img_\d+;.*depth_file"),
        ("egogta", {"mask_file": "seg/{stem}.jpg"}, r"expected seg/000000.jpg, and found seg/\d+.png"),
        ("egopw_scene", {"depth_file": "{stem}.exr"}, "found rendered, scale.json.*depth_file"),
        ("mo2cap2", {"pose_key": "gt"}, "found pose_gt"),
        ("mo2cap2", {"first_image": {"olek": 159}}, "'olek', and found olek_outdoor"),
        ("globalegomocap", {"first_image": {"Jian1": 1}}, "'Jian1', and found jian1"),
    ],
)
def test_a_wrong_guess_says_what_was_expected_and_found(roots, name, options, message):
    with pytest.raises(EgoposeError, match=message):
        reader = open_dataset(name, roots[name], options)
        [reader.index(split) for split in reader.splits]


@pytest.mark.parametrize("name", NAMES)
def test_a_wrong_root_is_named(cli, name):
    Path("elsewhere/stuff").mkdir(parents=True)
    assert cli("data", "check", name, "--root", "elsewhere", ok=False).fails_with("elsewhere", "found stuff")


def test_unscaled_depth_is_refused_until_its_scale_is_used(samples, tmp_path):
    trees.egopw_scene(tmp_path / "scene", samples, scale=20)
    with pytest.raises(EgoposeError, match="use_scale_json"):
        open_dataset("egopw_scene", tmp_path / "scene").index("train")
    reader = open_dataset("egopw_scene", tmp_path / "scene", {"use_scale_json": True, "validation_sequences": []})
    frame = next(frame for frame in reader.index("train").frames if frame.name == "ayush/kitchen2/img_000000.jpg")
    assert reader.load(frame).scene_depth[128, 160] == pytest.approx(samples[0].scene_depth[128, 160])


def test_depth_in_millimetres_is_refused_until_it_is_scaled(samples, tmp_path):
    trees.egopw_scene(tmp_path / "scene", samples, scale=0.001)
    with pytest.raises(EgoposeError, match="depth_scale"):
        open_dataset("egopw_scene", tmp_path / "scene").index("train")
    reader = open_dataset("egopw_scene", tmp_path / "scene", {"depth_scale": 0.001, "validation_sequences": []})
    frame = next(frame for frame in reader.index("train").frames if frame.name == "ayush/kitchen2/img_000000.jpg")
    known = samples[0].scene_depth > 0
    np.testing.assert_allclose(reader.load(frame).scene_depth[known], samples[0].scene_depth[known], atol=0.01)


def test_egogta_may_be_unpacked_in_parts(roots):
    shutil.copytree(roots["egogta"], "set/a")
    for sequence in list(Path("set/a").rglob("2020-05-21*")):
        (part := Path("set/b", sequence.parent.name, "extra")).mkdir(parents=True)
        sequence.move_into(part)
    frames = open_dataset("egogta", Path("set"), {"validation_sequences": []}).index("train").frames
    assert all(frame.scene_depth for frame in frames) and sum(frame.joints is not None for frame in frames) == 30


@pytest.mark.parametrize(
    ("pattern", "found"), [("depth_nobody/{stem}.exr", True), ("depth/{stem}.exr", True), ("own/{stem}.exr", False)]
)
def test_egogta_scene_depth_may_lie_beside_the_images(pattern, found):
    sequence = Path("set/EgoGTAImages/one")
    for name in ("img/0.png", "own/0.exr", "depth_nobody/0.exr"):
        (sequence / name).parent.mkdir(parents=True)
        (sequence / name).touch()
    options = {"depth_file": "own/{stem}.exr", "scene_depth_file": pattern}
    (frame,) = open_dataset("egogta", Path("set"), options).index("train").frames
    assert frame.scene_depth == ((sequence / "depth_nobody/0.exr").resolve() if found else None)


def test_drift_correction_moves_late_test_frames(samples, tmp_path):
    trees.sceneego(tmp_path, samples)
    folder = tmp_path / "SceneEgo_test/SceneEgo_test/diogo1"
    trees.dump(folder / "local_pose_gt.pkl", [{"ext_id": 100 + 1600, "ego_pose_gt": samples[0].joints}])
    for number in (1607, 1609):
        shutil.copy(folder / "imgs/img_000007.jpg", folder / f"imgs/img_{number:06d}.jpg")
    readers = (open_dataset("sceneego", tmp_path, {"drift_correction": on}) for on in (False, True))
    assert [reader.index("test").frames[0].number for reader in readers] == [1607, 1609]


@pytest.mark.parametrize("mistake", [lambda pose: pose * (-1, 1, 1), lambda pose: pose[list(MIRRORED)]])
def test_data_check_finds_mirrored_labels(cli, samples, mistake):
    trees.sceneego(Path("set"), samples)
    labels = next(Path("set/SceneEgo_test").rglob("local_pose_gt.pkl"))
    entries = pickle.loads(labels.read_bytes())
    posed = (entry for entry in entries if entry["ego_pose_gt"] is not None)
    trees.dump(labels, [entry | {"ego_pose_gt": mistake(entry["ego_pose_gt"])} for entry in posed])
    assert "test: the toes point backwards" in cli("data", "check", "sceneego", "--root", "set", ok=False).out


def test_a_stray_copy_does_not_take_another_frames_label(samples):
    trees.sceneego(Path("set"), samples)
    images = Path("set/SceneEgo_test/SceneEgo_test/diogo1/imgs")
    shutil.copy(images / "img_000010.jpg", images / "img_000010 (7).jpg")
    with pytest.raises(EgoposeError, match=r"img_000007.jpg and img_000010 \(7\).jpg"):
        open_dataset("sceneego", Path("set")).index("test")


def test_data_check_finds_overlap_odd_bones_and_damage(cli, samples, tmp_path):
    trees.sceneego(tmp_path / "set", samples)
    test = tmp_path / "set/SceneEgo_test/SceneEgo_test/diogo1"
    shutil.copy(tmp_path / "set/SceneEgo_train/train/jian1/imgs/img_000007.jpg", test / "imgs")
    (test / "imgs/img_000010.jpg").write_bytes(b"")
    entries = pickle.loads((test / "local_pose_gt.pkl").read_bytes())
    entries[0]["ego_pose_gt"][3] += 2
    trees.dump(test / "local_pose_gt.pkl", entries)
    finished = cli("data", "check", "sceneego", "--root", "set", ok=False)
    assert finished.status == 1
    assert all(text in finished.out for text in ("overlap: 1 identical", "right_wrist", "img_000010.jpg is damaged"))


@pytest.mark.parametrize(("name", "file"), [("sceneego", "syn.json"), ("egopw", "pseudo_gt.pkl")])
def test_a_sequence_that_lacks_its_labels_is_not_passed_over(roots, name, file):
    root = shutil.copytree(roots[name], Path("copy"))
    sequence = next(root.glob(f"**/{file}")).parent
    (shutil.copytree(sequence, sequence.parent.with_name("someone") / "other") / file).unlink()
    with pytest.raises(EgoposeError, match=f"other has images but no {file}"):
        open_dataset(name, root)


def test_poses_of_zeros_and_frame_numbers_of_nan_are_skipped(roots):
    root = shutil.copytree(roots["sceneego"], Path("copy"))
    file = next(root.glob("SceneEgo_test/**/local_pose_gt.pkl"))
    entries = pickle.loads(file.read_bytes())
    entries[0]["ego_pose_gt"], entries[1]["ext_id"] = np.zeros((15, 3)), math.nan
    trees.dump(file, entries)
    index = open_dataset("sceneego", root).index("test")
    assert len(index.frames) == 1 and index.skipped == {"no pose": 2, "no image": 2}


def test_one_lens_calibrated_at_two_sizes_is_one_camera():
    for side in (512, 1024):
        camera = FisheyeCamera.from_lens((side, side), ((side - 1) / 2,) * 2, 0.3 * side * np.eye(2), lambda a: a)
        write_calibration(Path(str(side), "egopose_camera.json"), camera, {})
    assert camera_of([Path("512"), Path("1024")], None, "sceneego").size == (1024, 1024)


def test_sequences_may_differ_in_size_but_not_in_lens(roots):
    root, published = shutil.copytree(roots["egogta"], Path("copy")), find_camera("egogta")
    file = next(root.glob("*/EgoGTAImages/*")) / "egopose_camera.json"
    write_calibration(file, published.resized((320, 256)), {})
    assert open_dataset("egogta", root).camera.fingerprint() == published.fingerprint()
    file.unlink()
    write_calibration(file, published.zoomed(1.02, (0, 0)), {})
    with pytest.raises(EgoposeError, match="different cameras"):
        open_dataset("egogta", root)


def test_eval_and_check_say_what_is_missing(cli, roots, synthetic, tmp_path):
    root = shutil.copytree(roots["egogta"], Path("copy"))
    model = train(synthetic, tmp_path, "model=mean_pose")
    scored = cli("eval", "--weights", model.path, "--data", "egogta", "--root", root, "--split", "val").out
    assert "Frames: 11" in scored and "Only 10 frames have what is needed for mpjpe" in scored
    image = next(root.glob("**/img/000001.png"))
    image.unlink()
    image.symlink_to("gone.png")
    assert "links to nothing" in "".join(map(str, check(open_dataset("egogta", root)).problems))


def test_drift_is_rounded_and_corrected_only_in_the_test_set(samples):
    for side in ("train", "test"):
        folder = Path("set", side, "diogo1")
        entries = [{"ext_id": number, "ego_pose_gt": samples[0].joints} for number in (500, 501)]
        trees.dump(folder / "local_pose_gt.pkl", entries)
        (folder / "syn.json").write_text(json.dumps({"ego": 0, "ext": 0}))
        for number in (500, 501, 502):
            write_image(folder / f"imgs/img_{number:06d}.jpg", samples[0].image)
    reader = open_dataset("sceneego", Path("set"), {"drift_correction": True, "validation_sequences": []})
    assert [[f.number for f in reader.index(side).frames] for side in ("train", "test")] == [[500, 501], [500, 502]]


def test_egogtas_pose_offset_is_added_to_the_images_number(roots, samples):
    frames = (
        open_dataset("egogta", roots["egogta"], {"pose_offset": 1, "validation_sequences": []}).index("train").frames
    )
    np.testing.assert_allclose(frames[0].joints, samples[1].joints)


def test_only_red_is_the_body_in_egogta(roots):
    write_image(Path("mask.png"), np.uint8([[[250, 9, 9], [255, 0, 255], [255, 255, 0], [0, 0, 0]]]))
    assert open_dataset("egogta", roots["egogta"]).read_mask(Path("mask.png")).tolist() == [[1, 0, 0, 0]]


def test_globalegomocap_ends_with_its_evaluated_range(roots, monkeypatch):
    monkeypatch.setitem(EVALUATED, "jian3", (557, 559))
    frames = open_dataset("globalegomocap", roots["globalegomocap"]).index("test").frames
    assert [frame.number for frame in frames if frame.sequence == "jian3"] == [557, 558]
