import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from egopose.bodies.skeleton import indices
from egopose.datasets.augmentation import Augmentation
from egopose.datasets.readers.you2me import JOINTS
from egopose.datasets.registry import open_dataset
from egopose.datasets.sample import Batch
from egopose.geometry.camera import PinholeCamera
from egopose.geometry.rigid import moved, vector_to_rigid
from egopose.inference.interactee import InteracteeEstimator
from egopose.io.images import read_rgb
from egopose.models.crops import Crop
from tests.training.shortcuts import quick


@pytest.fixture(scope="module")
def crop(rendered):
    reader = open_dataset("egobody", rendered)
    return reader.load(min(reader.index("test").frames, key=lambda frame: frame.box[2]))


def test_a_crop_shows_points_where_its_camera_puts_them():
    camera, image = PinholeCamera.create((1920, 1080), (1480, 1490), (940, 520)), np.zeros((1080, 1920, 3), np.uint8)
    image[196:205, 1696:1705] = 255
    view = Crop.around(camera, (1500, 400, 900))
    expected = view.camera.project(
        camera.rays(torch.tensor([1700.0, 200]).double()) @ torch.from_numpy(view.source_from_crop)
    )
    weights = view(image)[..., 0]
    assert [np.average(axis, weights=weights) for axis in np.indices(weights.shape)[::-1]] == pytest.approx(
        expected, abs=0.15
    )


def test_extreme_crops_close_in_and_keep_the_labels_true(crop):
    dotted, shoulder = np.zeros_like(crop.image), indices("left_shoulder")[0]
    u, v = crop.camera.project(torch.from_numpy(crop.body.joints[shoulder])).round().int().tolist()
    dotted[v - 1 : v + 2, u - 1 : u + 2] = 255
    sample = type(crop)(dotted, crop.camera, body=crop.body)
    zooms = []
    for seed in range(6):
        augment = Augmentation(mirror=False, rotation=20, extreme_crops=1)
        changed = augment(Batch.collate([sample]), seed, 0).map(lambda values: values[0])
        zooms.append(float(changed.camera.focal() / crop.camera.focal()))
        centre = [
            np.average(axis, weights=changed.image[..., 0].numpy()) for axis in np.indices(dotted.shape[:2])[::-1]
        ]
        assert centre == pytest.approx(changed.camera.project(changed.body.joints[shoulder]), abs=zooms[-1])
    assert max(zooms) > 1.5


def test_motion_blur_smears_half_the_crops(crop):
    blur = Augmentation(mirror=False, motion_blur=0.5)
    edges = blur(Batch.collate([crop] * 100), 0, 0).image.float().diff(dim=1).abs().mean((1, 2, 3))
    assert 35 < sum(edge < max(edges) for edge in edges) < 65


def write_you2me(root, rendered):
    """Two sequences of the rendered frames, with their labels turned into another world."""
    recording = next(open_dataset("egobody", rendered).recordings("test"))
    for folder in (root / "kinect/catch36", root / "cmu/2-catch2", root / "cmu/3-unknown"):
        for part in ("synchronized/frames", "features/openpose/output_json"):
            (folder / part).mkdir(parents=True)
        (labels := folder / "synchronized" / ("gt-interactee" if "kinect" in str(folder) else "gt-skeletons")).mkdir()
        for n, number in enumerate((1, 2, 3), 9):
            shutil.copy(recording.views("hololens")[number].image, folder / f"synchronized/frames/imxx{n}.jpg")
            people = {"people": [{"pose_keypoints_2d": recording.detections[number].keypoints.ravel().tolist()}]}
            (folder / f"features/openpose/output_json/imxx{n}_keypoints.json").write_text(json.dumps(people))
            joints = moved(
                vector_to_rigid(np.arange(6.0)),
                recording.body("interactee", number).joints[0, indices(*JOINTS)].numpy(),
            )
            kinect, cmu = np.zeros((25, 3)), np.zeros((19, 4))
            kinect[[20, 8, 9, 10, 4, 5, 6, 16, 17, 18, 12, 13, 14]] = joints
            cmu[[0, 9, 10, 11, 3, 4, 5, 12, 13, 14, 6, 7, 8]] = np.c_[100 * joints, np.ones(13)]
            if labels.name == "gt-skeletons":
                bodies = [{"id": 0, "joints19": [1.0] * 76}, {"id": 1, "joints19": cmu.ravel().tolist()}]
                (labels / f"body3DScene_{n}.json").write_text(json.dumps({"bodies": bodies}))
            elif n != 10:
                np.savetxt(labels / f"pose2_{n}.txt", kinect.reshape(1, -1))
    return {n: recording.body("interactee", n - 8).joints[0].numpy() for n in (9, 10, 11)}


def test_you2me(cli, rendered):
    truth = write_you2me(Path("data/you2me"), rendered)
    assert "skipped 3 with no known interactee" in cli("data", "check", "you2me").out
    names = [f"{sequence}/imxx{n}.jpg" for sequence in ("catch36", "2-catch2") for n in truth]
    np.savez("method.npz", frames=names, joints=2 * [*truth.values()])
    cli("eval", "--data", "you2me", "--predictions", "method.npz", "--json", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert report["metrics"] == pytest.approx({"pa_mpjpe": 0}, abs=0.01) and report["frames"] == 5
    assert cli("eval", "--data", "you2me", "--predictions", "method.npz", "--metric", "mpjpe", ok=False).fails_with(
        "pa_mpjpe"
    )
    assert cli("data", "check", "you2me", "--option", "cmu_scale=1", ok=False).fails_with("cmu_scale")
    for option in ("kinect_file=gt-interactee/p{number}.txt", "interactee.3-typo=1"):
        assert cli("data", "check", "you2me", "--option", option, ok=False).fails_with("set the option")
    shutil.rmtree(next(Path("data/you2me").glob("**/catch36/features")))
    assert "with no OpenPose file" in cli("data", "check", "you2me").out


def test_the_baseline_trains_on_smpl_and_scores_as_its_validation_did(cli, release, rendered, tmp_path):
    overrides = [*quick(release, tmp_path), "trainer.validation_frames=6", "trainer.precision=32"]
    cli("train", "experiment=interactee/extreme_crops", "data=egobody", *overrides)
    validation = json.loads(next(Path("checkpoints").glob("*/card.json")).read_text())["provenance"]["interactee"][
        "validation"
    ]
    cli("eval", "--data", "egobody", "--root", release, "--split", "val", "--json", "r.json")
    report = json.loads(Path("r.json").read_text())
    # The benchmark also counts SMPL's two hands.
    assert report["metrics"]["pelvis_mpjpe"] == pytest.approx(validation["pelvis_mpjpe"], rel=0.25)
    assert len(report["metrics"]) == 4 and report["references"]["mean_pose"]["pelvis_mpjpe"] > 0
    estimator = InteracteeEstimator(next(Path("checkpoints").iterdir()), device="cpu")
    view = next(open_dataset("egobody", rendered).recordings("test")).views("hololens")[1]
    frame = read_rgb(view.image), view.camera, (50, 40, 60)
    with torch.autocast("cpu", torch.bfloat16):
        inside = estimator(*frame)
    assert torch.equal(inside.joints, estimator(*frame).joints)
    write_you2me(Path("data/you2me"), rendered)
    assert "Frames: 5" in cli("eval", "--data", "you2me").out
    assert cli("eval", "--data", "egobody", "--root", rendered, ok=False).fails_with("labels' body model")
    assert cli("train", "stage=depth", "data=egobody", *overrides, ok=False).fails_with("cannot train on egobody")
