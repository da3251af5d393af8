import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh

from egopose.datasets.registry import open_dataset
from egopose.geometry.contact import distance_behind
from egopose.geometry.depth import depth_to_points
from egopose.geometry.skeleton import bone_lengths
from egopose.synthesis.generator import synthesize
from egopose.synthesis.layout import Mount
from egopose.synthesis.rare_activities import RARE_ACTIVITIES
from egopose.synthesis.staging import stage

TINY = ("--frames", 8, "--sequence-frames", 2, "--image-height", 64)


def contents(root):
    files = (file for file in Path(root).rglob("*") if file.suffix in (".jpg", ".png", ".ply"))
    return {file.relative_to(root): file.read_bytes() for file in files}


def share_of_joints_under_the_skin(samples):
    """In view, each joint lies behind the first surface along its ray."""
    found = []
    for sample in samples:
        joints, depth = torch.from_numpy(sample.joints), torch.from_numpy(sample.depth_with_body)
        behind = distance_behind(joints[None], depth[None], sample.camera)[0]
        found += (behind > -0.01)[behind > -8].tolist()
    return np.mean(found)


def test_labels_agree_with_each_other(samples):
    assert share_of_joints_under_the_skin(samples) > 0.97
    for sample in samples:
        body = sample.mask > 0
        assert 0.02 < body.mean() < 0.6
        assert (sample.depth_with_body[body] <= sample.scene_depth[body]).all()
        assert (sample.depth_with_body == sample.scene_depth)[~body].mean() > 0.75
        assert 0.3 < bone_lengths(torch.from_numpy(sample.joints))[7] < 0.58
        down, height = sample.floor / np.linalg.norm(sample.floor), np.linalg.norm(sample.floor)
        assert (sample.joints @ down).max() < height + 0.01


def test_depth_and_camera_pose_land_on_the_room_mesh(synthetic, samples):
    labels, room = (np.load(synthetic / "train/000000/labels.npz"), trimesh.load(synthetic / "train/000000/room.ply"))
    points, valid = depth_to_points(torch.from_numpy(samples[0].scene_depth), samples[0].camera)
    in_world = trimesh.transform_points(points[valid][::2000].numpy(), labels["world_from_camera"][0])
    assert trimesh.proximity.closest_point_naive(room, in_world)[1].max() < 0.005


def test_no_body_is_in_two_splits(synthetic):
    people = [
        {int(np.load(f)["person"]) for f in synthetic.glob(f"{s}/*/labels.npz")} for s in ("train", "val", "test")
    ]
    assert len(set.union(*people)) == sum(map(len, people)) > 9


def test_shards_resuming_and_workers_give_the_same_files(cli):
    cli("synthesize", "--out", "whole", *TINY)
    for shard in ("2/2", "1/2"):
        cli("synthesize", "--out", "parts", *TINY, "--shard", shard)
    assert contents("whole") == contents("parts") and len(contents("whole")) == 8 * 4 + 4
    shutil.rmtree("parts/test/000001")
    assert cli("eval", "--root", "parts", ok=False).fails_with("lacks 1 test sequences")
    cli("synthesize", "--out", "parts", *TINY, "--workers", 2)
    assert contents("whole") == contents("parts")


def test_other_data_is_never_overwritten(cli):
    cli("synthesize", "--out", "set", *TINY)
    assert cli("synthesize", "--out", "set", *TINY, "--seed", 1, ok=False).fails_with("other seed")
    assert cli("synthesize", "--out", "set/train", *TINY, ok=False).fails_with("not empty")
    assert cli("synthesize", "--out", "new", "--mount", "forward=12", ok=False).fails_with("--mount", "forward")


def test_varied_lenses_come_back_with_their_frames(tmp_path):
    synthesize(tmp_path / "set", 10, sequence_frames=1, vary_lens=True)
    reader = open_dataset("synthetic", tmp_path / "set")
    samples = list(map(reader.load, reader.index("train").frames))
    assert len({sample.camera.fingerprint() for sample in samples}) > 1
    assert share_of_joints_under_the_skin(samples) > 0.97


def test_rare_postures_come_only_on_request(cli):
    drawn = {}
    for name, flags in (("plain", ()), ("rare", ("--rare-postures",))):
        cli("synthesize", "--out", name, "--frames", 12, "--sequence-frames", 1, "--image-height", 32, *flags)
        drawn[name] = {str(np.load(file)["motion"]) for file in Path(name).glob("*/*/labels.npz")}
    assert drawn["rare"] & set(RARE_ACTIVITIES) and not drawn["plain"] & set(RARE_ACTIVITIES)


@pytest.mark.parametrize("name", RARE_ACTIVITIES)
def test_a_rare_posture_can_be_staged_with_both_feet_down(name):
    for seed in range(3):
        staging = stage(
            np.random.default_rng(seed), seed, np.zeros(1), [], Mount(), None, {name: RARE_ACTIVITIES[name]}
        )
        lowest_of_each_foot = staging.posed.joints()[0, [[9, 10], [13, 14]], 2].min(1)
        assert lowest_of_each_foot.max() < (0.35 if name == "look_up_or_down" else 0.15)  # that one may cross its legs


def test_the_mount_moves_the_camera(tmp_path):
    necks = []
    for name, mount in (("near", Mount()), ("far", Mount(forward=0.195))):
        synthesize(tmp_path / name, 1, height=32, mount=mount)
        necks.append(np.load(tmp_path / name / "train/000000/labels.npz")["joints"][0, 0])
    assert necks[1] - necks[0] == pytest.approx([0, 0.08, 0], abs=0.025)


def test_captured_motions_are_used(shared, tmp_path):
    (tmp_path / "clips").mkdir()
    clip = shutil.copy(sorted((shared / "motions").glob("*.bvh"))[0], tmp_path / "clips")
    synthesize(tmp_path / "set", 12, motions=tmp_path / "clips", height=32, sequence_frames=1)
    motions = {
        split: [str(np.load(f)["motion"]) for f in tmp_path.glob(f"set/{split}/*/labels.npz")]
        for split in ("train", "test")
    }
    assert [any(Path(clip).stem in name for name in motions[split]) for split in motions] == [True, False]
