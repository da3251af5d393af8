"""Users' own scenes and AMASS motion."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from egopose.datasets.registry import open_dataset
from egopose.errors import EgoposeError
from egopose.io import amass
from egopose.io.bvh import BvhJoint
from egopose.synthesis import retargeting
from egopose.synthesis.activities import ACTIVITIES
from egopose.synthesis.body import Body
from egopose.synthesis.egobody import synthesize_egobody
from egopose.synthesis.file_splits import files_of, motion_subject, splits_of
from egopose.synthesis.generator import synthesize
from egopose.synthesis.layout import Mount
from egopose.synthesis.retargeting import Clip
from egopose.synthesis.scans import Scan
from egopose.synthesis.sources import Sources
from egopose.synthesis.staging import stage
from egopose.synthesis.variation import vary

TINY = ("--frames", 8, "--sequence-frames", 2, "--image-height", 64)


def write_amass(path, frames=600, hertz=0.5):
    """At 120 frames a second and with z up, the left knee bends and straightens."""
    poses = np.zeros((frames, 156))
    poses[:, :3] = Rotation.from_euler("xz", [90, 30], degrees=True).as_rotvec()
    poses[:, 12] = 0.6 - 0.6 * np.cos(2 * np.pi * hertz * np.arange(frames) / 120)
    poses[:, 50], poses[:, 53] = -1.2, 1.2
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, poses=poses, trans=np.tile([1, 2, 0.95], (frames, 1)), mocap_framerate=120.0, gender="male")
    np.savez(path.with_name("shape.npz"), betas=np.zeros(16))


def test_a_clip_with_few_frames_still_moves_in_every_frame():
    write_amass(file := Path("knee.npz"), frames=9600, hertz=0.005)
    legs = Clip(file).excerpt(np.random.default_rng(0), np.arange(20) / 300).legs
    turns = np.diff(np.arccos((legs.upper * legs.lower).sum(-1))[:, 0])
    assert turns == pytest.approx(turns.mean(), rel=0.1)


def test_amass_motion_is_retargeted(cli):
    write_amass(file := Path("amass/KIT/3/knee_poses.npz"))
    motion = Clip(file).excerpt(np.random.default_rng(0), np.arange(40) / 20)
    bends = np.arccos((motion.legs.upper * motion.legs.lower).sum(-1))
    assert bends[:, 0].max() == pytest.approx(1.3, abs=0.1) and bends[:, 1].max() < 0.2
    assert (
        motion.pelvis[:, 2, 2].min() > 0.98 and motion.legs.lower[:, 0, 1].max() > 0.9
    )  # upright, and the heel goes back
    cli(
        "synthesize", "--out", "set", "--frames", 12, "--sequence-frames", 1, "--image-height", 32, "--motions", "amass"
    )
    assert any(np.load(labels)["motion"] == "knee_poses" for labels in Path("set").glob("train/*/labels.npz"))
    np.savez(file, poses=np.zeros((5, 156)), trans=np.zeros((5, 3)))
    assert cli("synthesize", "--out", "other", *TINY, "--motions", "amass", ok=False).fails_with(
        file.name, "mocap_framerate"
    )


@pytest.mark.parametrize(
    ("form", "parts"),
    [
        ("{side}{part}", "Collar Shoulder Elbow Wrist Hip Knee Ankle Toe"),  # Xsens
        ("{side}_{part}", "collar shoulder elbow wrist hip knee ankle foot"),  # SMPL
        ("{part}_{side[0]}", "clavicle upperarm lowerarm hand thigh calf foot ball"),  # Unreal
        ("{side[0]}{part}", "Collar ShldrBend ForearmBend Hand ThighBend Shin Foot Toe"),  # Daz's Genesis 3 and 8
    ],
)
def test_other_skeletons_names_give_the_same_motion(form, parts, monkeypatch):
    write_amass(file := Path("a/b.npz"))
    expected = Clip(file)
    ours = ("Shoulder", "Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot", "ToeBase")
    names = {
        side + old: form.format(side=side, part=new)
        for side in ("Left", "Right")
        for old, new in zip(ours, parts.split(), strict=True)
    }
    monkeypatch.setattr(amass, "_SKELETON", [(names.get(name, name), *rest) for name, *rest in amass._SKELETON])
    assert Clip(file).pairs == expected.pairs


def test_pskl_against_amass(cli):
    synthesize_egobody(Path("data/egobody"), workers=1, frames=100, sequence_frames=100, fps=30, height=36)
    figures = []
    for hertz in (0.5, 12):
        write_amass(Path(f"{hertz}/a/b.npz"), hertz=hertz)
        cli("egobody", "quality", "--amass", hertz, "--json", "q.json")
        figures.append(json.loads(Path("q.json").read_text())["metrics"])
    assert 0 < figures[0]["pskl_amass_to_fits"] < figures[1]["pskl_amass_to_fits"] != figures[1]["pskl_fits_to_amass"]


def test_a_scene_mesh_replaces_the_rooms(cli):
    """A green room with y up, far from the origin, whose floor is at y = 3."""
    room = trimesh.creation.box(bounds=[[10, 3, -20], [18, 6, -13]]) + trimesh.creation.box(
        bounds=[[12, 3, -18], [14, 3.8, -17]]
    )
    room.visual.vertex_colors = (20, 200, 20, 255)
    Path("scans").mkdir(), room.export("scans/hall.glb")
    assert cli("synthesize", "--out", "set", *TINY, "--scenes", "scans", ok=False).fails_with("up axis")
    cli("synthesize", "--out", "set", *TINY, "--scenes", "scans", "--scene-up", "y")
    reader = open_dataset("synthetic", Path("set"))
    for sample in map(reader.load, reader.index("train").frames):
        red, green, _ = np.median(sample.image[(sample.mask == 0) & (sample.scene_depth > 0)], 0)
        rays, height = sample.camera.pixel_rays().numpy(), np.linalg.norm(sample.floor)
        assert green > 1.5 * red and (rays @ sample.floor / height * sample.scene_depth).max() == pytest.approx(
            height, abs=0.01
        )
    cameras = np.concatenate([np.load(file)["world_from_camera"] for file in Path("set").glob("*/*/labels.npz")])
    assert (np.abs(cameras[:, :2, 3]) < (4, 3.5)).all()
    room.apply_scale(100).export("scans/hall.glb")
    assert cli("synthesize", "--out", "other", *TINY, "--scenes", "scans", "--scene-up", "y", ok=False).fails_with(
        "metres"
    )


def test_a_seat_moves_into_the_scan_with_its_sitter():
    trimesh.creation.box(bounds=[[0, 0, 0], [20, 20, 3]]).export("hall.ply")
    sitting = {"sit": ACTIVITIES["sit"]}
    staging = stage(np.random.default_rng(0), 0, np.zeros(1), [], Mount(), Scan(Path("hall.ply"), "z"), sitting)
    hips = (staging.joints()[0, [7, 11]].mean(0) @ staging.world_from_camera[0, :3, :3].T) + staging.world_from_camera[
        0, :3, 3
    ]
    assert np.linalg.norm(hips[:2]) > 2 and staging.added.casters.sight.distances(hips, np.array([0, 0, -1])) < 0.2


def test_a_set_does_not_grow_with_another_texture():
    room = trimesh.creation.box(bounds=[[0, 0, 0], [8, 8, 3]])
    room.visual = trimesh.visual.TextureVisuals(room.vertices[:, :2] / 8, image=Image.new("RGB", (4, 4), "red"))
    Path("scans").mkdir(), room.export("scans/hall.obj")
    options = {"sequence_frames": 1, "height": 32, "scenes": Path("scans"), "scene_up": "z"}
    synthesize(Path("set"), 1, **options)
    Image.new("RGB", (4, 4), "blue").save(next(Path("scans").glob("*.png")))
    with pytest.raises(EgoposeError, match="and scenes"):
        synthesize(Path("set"), 2, **options)


def test_a_file_keeps_its_split_whatever_lies_beside_it():
    def held_out(*names):
        for name in names:
            (file := Path("clips", name)).parent.mkdir(parents=True, exist_ok=True)
            file.touch()
        motions = Sources.find(Path("clips")).motions
        return [sorted(file.stem for file in files_of(split, motions, motion_subject)) for split in ("val", "test")]

    assert held_out("02_01.bvh") == [[], []]
    assert held_out("train/02_02.bvh") == [[], ["02_01"]]
    assert held_out("more/16/walk.BVH", "Test/a.bvh") == [[], ["02_01", "a", "walk"]]
    Path("clips/again").symlink_to("../clips"), Path("elsewhere").mkdir(), Path("clips/cmu").symlink_to("../elsewhere")
    of_the_bundled_model = "01 02 03 05 06 07 08 09 10 12 14 16 17 26 27 29 32 35 49 86 127 135"
    found = held_out(*(f"cmu/{subject}_02.bvh" for subject in of_the_bundled_model.split()))
    assert found == [["03_02", "17_02"], ["02_01", "02_02", "135_02", "16_02", "a", "walk"]]


def with_root_on_the_ground(clip):
    joints = [replace(joint, parent=joint.parent + 1) for joint in clip.joints]
    return replace(clip, joints=[BvhJoint("Reference", -1), *joints])


def with_positions_on_every_joint(clip):
    root, *others = clip.joints
    columns = [
        np.c_[np.tile(joint.offset, (len(clip.values), 1)), clip.values[:, 3 * n :][:, :3]]
        for n, joint in enumerate(others, 2)
    ]
    joints = [root, *(replace(joint, channels=root.channels) for joint in others)]
    return replace(clip, joints=joints, values=np.hstack([clip.values[:, :6], *columns]))


def with_axes_of_their_own(clip, seed):
    """All joints but the root, as where axes follow the bones. Without rotations, the skeleton is then no body."""
    axes = [np.eye(3), *Rotation.random(len(clip.joints) - 1, rng=seed).as_matrix()]
    world, joints, columns = clip.forward_kinematics()[1] @ axes, clip.joints[:1], [clip.values[:, :6]]
    for n, joint in enumerate(clip.joints[1:], 1):
        offset = list(joint.offset @ axes[joint.parent])
        joints.append(replace(joint, offset=offset, channels=["zrotation", "xrotation", "yrotation"]))
        columns.append(Rotation.from_matrix(world[:, joint.parent].mT @ world[:, n]).as_euler("ZXY", degrees=True))
    return replace(clip, joints=joints, values=np.hstack(columns))


@pytest.mark.parametrize("seed", range(4))
def test_joints_may_have_axes_of_their_own(seed, monkeypatch):
    def orientations():
        motion = Clip(file).excerpt(np.random.default_rng(0), np.arange(4) / 2)
        return np.stack([motion.pelvis, motion.chest, motion.head])

    write_amass(file := Path("a/b.npz"))
    expected = orientations()
    monkeypatch.setattr(retargeting, "read_amass", lambda path: with_axes_of_their_own(amass.read_amass(path), seed))
    np.testing.assert_allclose(orientations(), expected, atol=0.01)


@pytest.mark.parametrize("exported", [with_root_on_the_ground, with_positions_on_every_joint])
def test_other_exporters_give_the_same_motion(exported, monkeypatch):
    def posed():
        return Body.person(0).pose(Clip(file).excerpt(np.random.default_rng(0), np.arange(4) / 2)).joints()

    write_amass(file := Path("a/b.npz"))
    expected = posed()
    monkeypatch.setattr(retargeting, "read_amass", lambda path: exported(amass.read_amass(path)))
    np.testing.assert_allclose(posed(), expected, atol=1e-4)


@pytest.mark.parametrize(("name", "lying"), [("a.npz", (0, 0)), ("a.bvh", (0, 90))])
def test_a_clip_that_lies_down_is_not_stood_up(name, lying, monkeypatch):
    """AMASS has z up. The BVH has y up, and stands only in its first frame."""
    poses = np.zeros((100, 156))
    poses[:, 0] = np.radians([lying[0], *[lying[1]] * 99])
    np.savez("a.npz", poses=poses, trans=np.zeros((100, 3)), mocap_framerate=30.0)
    monkeypatch.setattr(retargeting, "read_bvh", lambda _: amass.read_amass(Path("a.npz")))
    assert abs(Clip(Path(name)).excerpt(np.random.default_rng(0), np.zeros(1)).pelvis[0, 2, 2]) < 0.2


def test_a_chosen_split_holds_at_any_depth():
    chosen = {"mine/train/a.bvh": "train", "mine/val/b.bvh": "val", "mine/Test/07/07_01.bvh": "test"}
    assert splits_of(chosen, motion_subject) == chosen


def test_only_cmus_numbers_outweigh_a_subjects_folder():
    names = ("walk.bvh", "2024_05_01.bvh", "24_05_01.bvh", "912_3_01_poses.npz", "135_02_poses.npz")
    assert [motion_subject(Path("alice", name)) for name in names] == [*["alice"] * 4, "135"]


def test_a_characters_name_may_prefix_its_joints(monkeypatch):
    write_amass(file := Path("a/b.npz"))
    expected = Clip(file)
    monkeypatch.setattr(amass, "_SKELETON", [(f"Character1_{name}", *rest) for name, *rest in amass._SKELETON])
    assert Clip(file).pairs == expected.pairs


@pytest.mark.parametrize("slab", [0.1, 0.3, 1])
def test_the_floor_is_the_top_of_its_slab_and_not_of_a_bed(slab):
    ground, bed = (trimesh.creation.box(bounds=box) for box in ([[0, 0, -slab], [3, 3, 0]], [[0, 0, 0], [2, 2, 0.4]]))
    (ground + bed).export("room.ply")
    assert Scan(Path("room.ply"), "z").mesh.bounds[0, 2] == pytest.approx(-slab, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_a_varied_motion_keeps_its_feet_down_and_its_knees_forward(seed):
    write_amass(file := Path("standing.npz"), hertz=0)
    rng, times, body = np.random.default_rng(seed), np.arange(4.0), Body.person(seed)
    motion = Clip(file).excerpt(rng, times)
    changed = vary(rng, motion, times)
    before, after = (body.pose(each).joints()[:, [9, 13]] for each in (motion, changed))
    assert np.abs(after - before)[..., :2].max() > 0.005
    assert after[..., 2] == pytest.approx(before[..., 2], abs=0.03)
    assert (np.vecdot(changed.legs.hinge, motion.legs.hinge) > 0.3).all()


def test_only_training_clips_are_varied(cli):
    for split in ("train", "val", "test"):
        write_amass(Path(f"clips/{split}/knee.npz"))
    joints = {}
    for name, flags in (("plain", ()), ("varied", ("--vary-motions",))):
        options = ("--frames", 24, "--sequence-frames", 1, "--image-height", 32, "--workers", 1, *flags)
        cli("synthesize", "--out", name, "--motions", "clips", *options)
        labels = {file.parent.relative_to(name): np.load(file) for file in Path(name).glob("*/*/labels.npz")}
        joints[name] = {folder: each["joints"] for folder, each in labels.items() if each["motion"] == "knee"}
    same = {folder: np.array_equal(pose, joints["varied"].get(folder)) for folder, pose in joints["plain"].items()}
    assert {(folder.parts[0] == "train", kept) for folder, kept in same.items()} == {(True, False), (False, True)}
