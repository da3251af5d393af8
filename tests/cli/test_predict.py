import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

import egopose
from egopose.geometry.resampling import resample
from egopose.inference.estimator import Estimator
from egopose.inference.output_folder import OutputFolder
from egopose.io.bvh import read_bvh
from egopose.io.calibration import write_calibration
from egopose.io.images import read_exr, read_rgb, write_exr, write_image
from egopose.io.video import video_writer
from tests.training.shortcuts import train

PLAIN = ("--precision", "fp32", "--out", "out")
TIMES = [0, 0.04, 0.08, 0.2, 0.24, 0.3]


def poses(folder="out"):
    return dict(np.load(f"{folder}/poses.npz"))


@pytest.fixture
def folder(samples):
    for number, sample in zip((1, 2, 10), samples, strict=False):
        write_image(Path(f"in/frame{number}.png"), sample.image)
    return Path("in")


@pytest.fixture
def video(samples):
    with video_writer(Path("clip.mp4")) as write:
        for seconds in TIMES:
            write(cv2.resize(samples[0].image, (640, 512)), seconds)
    return Path("clip.mp4")


def test_a_folder_gives_poses_and_a_picture_for_each_frame(cli, folder, bundled, samples):
    extras = [word for kind in ("csv", "jsonl", "masks", "depth", "points") for word in ("--write", kind)]
    out = cli("predict", folder, *PLAIN, *extras).out
    assert "bundled" in out and "Camera: the one on the model's card" in out
    found, expected = poses(), bundled(read_rgb(folder / "frame10.png"))
    assert found["frames"].tolist() == ["frame1.png", "frame2.png", "frame10.png"]
    assert tuple(found["joint_names"]) == egopose.JOINT_NAMES
    for name in ("joints", "pixels", "confidence"):
        np.testing.assert_allclose(found[name][2], getattr(expected, name), atol=1e-3)
    assert len(list(Path("out/pictures").iterdir())) == 3
    row = list(csv.DictReader(Path("out/poses.csv").read_text().splitlines()))[2]
    line = json.loads(Path("out/poses.jsonl").read_text().splitlines()[2])
    assert (
        float(row["left_toe_z"])
        == line["joints"]["left_toe"]["z"]
        == pytest.approx(found["joints"][2, 14, 2], abs=1e-5)
    )
    assert [float(row[f"left_toe_{axis}"]) for axis in "uv"] == pytest.approx(found["pixels"][2, 14], abs=1e-3)
    mask = read_rgb(Path("out/masks/frame1.png"))
    assert mask.shape == (256, 320, 3) and (mask[samples[0].mask > 0] == (255, 0, 0)).all(-1).mean() > 0.7
    assert read_exr(Path("out/depths/frame1.png.exr")).shape == (512, 640)
    assert len(trimesh.load("out/points/frame1.png.ply").vertices) > 3000
    cli("predict", folder, "--precision", "fp32", "--out", "again", "--depth", "out/depths", "--no-pictures")
    assert 0 < np.abs(poses("again")["joints"] - found["joints"]).mean() < 0.05


def test_depth_maps_are_found_in_either_case(cli, folder, samples):
    for maps, suffix in ("lower", "png"), ("upper", "PNG"):
        write_image(Path(maps, f"frame1.{suffix}"), np.rint(samples[0].scene_depth * 1000).astype(np.uint16))
        cli("predict", folder / "frame1.png", "--precision", "fp32", "--out", f"{maps}-out", "--depth", maps)
    assert np.array_equal(poses("lower-out")["joints"], poses("upper-out")["joints"])


def test_a_videos_frames_find_their_depth_maps_by_number(cli, video):
    write_image(Path("maps/img_000001.png"), np.full((256, 320), 2500, np.uint16))
    write_exr(Path("maps/img_000003/Image0001.exr"), np.tile(np.float32([1.5, 2]).repeat(160), (256, 1)))
    cli("predict", video, *PLAIN, "--no-pictures", "--depth", "maps", "--write", "depth", "--write", "points")
    for number, left_and_right in (1, [2.5, 2.5]), (3, [1.5, 2]):
        halves = np.hsplit(read_exr(Path(f"out/depths/img_00000{number}.jpg.exr")), 2)
        assert [np.median(half[half > 0]) for half in halves] == pytest.approx(left_and_right, abs=0.005)
        points = trimesh.load(f"out/points/img_00000{number}.jpg.ply").vertices
        distances = [np.median(np.linalg.norm(points[side * points[:, 0] > 0], axis=1)) for side in (-1, 1)]
        assert distances == pytest.approx(left_and_right, abs=0.005)
    assert halves[0][100, -10] < 1.6 and halves[1][100, 10] > 1.9  # the step stays where it was
    assert min(Path("out/depths").iterdir()).name == "img_000000.jpg.exr"


def test_tables_and_bones_pass_over_a_frame_with_no_wearer(cli, samples):
    for number, image in enumerate((samples[0].image, 0 * samples[0].image)):
        write_image(Path(f"in/{number}.png"), image)
    cli("predict", "in", *PLAIN, "--no-pictures", "--fps", 25, "--write", "csv", "--write", "bvh")
    rows = csv.DictReader(Path("out/poses.csv").read_text().splitlines())
    assert [(float(row["time"]), row["shows_wearer"]) for row in rows] == [(0, "1"), (0.04, "0")]
    clip, joints = read_bvh(Path("out/poses.bvh")), poses()["joints"][0]
    columns = [[joint.name for joint in clip.joints].index(name) for name in egopose.JOINT_NAMES]
    for held in clip.forward_kinematics()[0][:, columns]:
        np.testing.assert_allclose(held, -100 * joints[:, [0, 2, 1]], atol=0.01)


def test_the_paper_pipeline_predicts_too(cli, folder, small_model, samples):
    command = ("predict", folder / "frame1.png", *PLAIN, "--weights", small_model.path, "--write", "masks")
    write_image(Path("maps/frame1.png"), np.rint(samples[0].scene_depth * 1000).astype(np.uint16))
    assert cli(*command, "--depth", "maps", ok=False).fails_with("--write masks", "--depth")
    assert not Path("out").exists()
    cli(*command)
    assert Path("out/masks/frame1.png").exists()
    assert np.isfinite(poses()["joints"]).all() and poses()["joints"].shape == (1, 15, 3)


def test_a_model_that_ignores_given_depth_says_so(cli, folder, synthetic, tmp_path):
    write_image(Path("maps/frame1.png"), np.full((256, 320), 2500, np.uint16))
    command = ("predict", folder / "frame1.png", *PLAIN, "--no-pictures", "--depth", "maps", "--overwrite")
    assert "do not use --depth" not in cli(*command).out
    assert "do not use --depth" in cli(*command, "--weights", train(synthetic, tmp_path, "model=mean_pose").path).out


def test_ordinary_files_just_work(cli, samples):
    image, folder = samples[0].image, Path("größe 大")
    folder.mkdir()
    write_image(folder / "=1+1.PNG", image)
    Image.fromarray(image).convert("RGBA").save(folder / "alpha.png")
    cv2.imencode(".png", image[..., ::-1].astype(np.uint16) * 257)[1].tofile(folder / "deep.png")
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(image)).save(folder / "exif.JPG", exif=exif, quality=100, subsampling=0)
    Image.fromarray(image).convert("L").save(folder / "grey.png")
    for stray in (".DS_Store", "._alpha.png", "Thumbs.db", "torn.jpg"):
        (folder / stray).write_bytes(b"\xff\xd8\xff junk")
    finished = cli("predict", folder, *PLAIN, "--write", "csv")
    assert "torn.jpg" in finished.err and "skipped 1" in finished.out
    joints = poses()["joints"]
    assert len(joints) == 5 and np.array_equal(joints[0], joints[1]) and np.array_equal(joints[0], joints[2])
    assert np.abs(joints[3] - joints[0]).mean() < 0.005
    assert Path("out/poses.csv").read_text().splitlines()[1].startswith("'=1+1.PNG,")


def test_skipped_frames_past_a_limit_are_only_counted(cli, samples, monkeypatch):
    monkeypatch.setattr("egopose.inference.output_folder.LISTED_SKIPS", 2)
    write_image(Path("frames/whole.png"), samples[0].image)
    for number in range(5):
        Path(f"frames/{number}.jpg").touch()
    assert "skipped 5" in cli("predict", "frames", *PLAIN).out
    record = json.loads(Path("out/predict.json").read_text())
    assert (len(record["skipped"]), record["more_skipped"]) == (2, 3)


def test_mistakes_get_one_line_and_leave_nothing(cli, folder):
    Path("empty.mp4").touch()
    Path("cut.json").write_text('{"size": [1280')
    Path("none").mkdir()
    Path("torn.jpg").write_bytes(b"junk")
    write_image(Path("wide.png"), np.zeros((100, 300, 3), np.uint8))
    for arguments, phrases in {
        ("empty.mp4",): ["empty.mp4"],
        ("absent",): ["absent", "does not exist"],
        ("none",): ["holds no images"],
        ("torn.jpg",): ["torn.jpg", "damaged"],
        ("wide.png",): ["wide.png", "300×100", "1280×1024"],
        (folder, "--camera", "cut.json"): ["cut.json", "cut off"],
        (folder, "--weights", "nowhere"): ["nowhere", "does not exist"],
        (folder, "--depth", "none"): ["no depth map"],
        (folder, "--smooth", "offline"): ["--fps"],
        (folder, "--height", "180"): ["metres"],
    }.items():
        assert cli("predict", *arguments, *PLAIN, ok=False).fails_with(*phrases)
        assert not Path("out").exists()


def test_other_results_are_replaced_only_when_asked(cli, folder):
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    for _ in range(2):
        cli("predict", folder, *PLAIN)
    assert cli("predict", folder / "frame1.png", *PLAIN, ok=False).fails_with("--overwrite")
    assert len(poses()["frames"]) == 3
    Path("out/pictures/mine.jpg").write_text("mine")
    cli("predict", folder / "frame1.png", *PLAIN, "--overwrite")
    assert len(poses()["frames"]) == 1
    assert sorted(file.name for file in Path("out/pictures").iterdir()) == ["frame1.png.jpg", "mine.jpg"]
    assert Path("out/notes.txt").read_text() == "mine"
    assert cli("predict", "out/pictures", *PLAIN, "--overwrite", ok=False).fails_with("is an input")


def test_a_video_keeps_its_timestamps(cli, video):
    cli("predict", video, *PLAIN, "--smooth", "offline", "--write", "bvh")
    assert poses()["frames"].tolist() == list(range(6))
    assert poses()["times"] == pytest.approx(TIMES, abs=1e-3)
    with av.open("out/overlay.mp4") as overlay:
        stream = overlay.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert [frame.time for frame in overlay.decode(stream)] == pytest.approx(TIMES, abs=1e-3)
    assert "Frame Time: 0.04" in Path("out/poses.bvh").read_text()
    streamed = list(egopose.stream(video, egopose.load(precision="fp32"), smooth=True))
    assert [result.time for result in streamed] == pytest.approx(TIMES, abs=1e-3)
    assert np.abs(streamed[-1].prediction.joints.numpy() - poses()["joints"][-1]).max() < 0.02


def test_rotation_metadata_is_respected(cli, samples, bundled):
    image = cv2.resize(samples[0].image, (640, 512))
    with av.open("phone.MOV", "w", "mov") as container:
        stream = container.add_stream("libx264", rate=30, width=512, height=640, options={"crf": "5"})
        stream.set_display_rotation(-90)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(image)), format="rgb24")))
        container.mux(stream.encode())
    cli("predict", "phone.MOV", *PLAIN, "--no-pictures")
    assert np.abs(poses()["joints"][0] - bundled(image).joints.numpy()).mean() < 0.02


def test_an_interrupted_run_keeps_its_frames_and_goes_on(cli, video, monkeypatch):
    cli("predict", video, "--precision", "fp32", "--out", "whole")
    predict, calls = Estimator.predict, []

    def interrupted(self, frames):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return predict(self, frames)

    monkeypatch.setattr(Estimator, "predict", interrupted)
    assert cli("predict", video, *PLAIN, "--overwrite", ok=False).status
    assert len(poses()["frames"]) == 4 and not poses()["complete"]
    with Path("out/unfinished.jsonl").open("a") as journal:
        journal.write('{"frame": 4, "sta')
    cli("predict", video, *PLAIN, "--overwrite")
    assert len(calls) == 7
    np.testing.assert_equal(poses(), poses("whole"))


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_goes_on(cli, synthetic, kill):
    Path("in").mkdir()
    for number, file in enumerate(synthetic.glob("train/*/image/*.jpg")):
        shutil.copy(file, f"in/{number}.jpg")
    with subprocess.Popen([sys.executable, "-m", "egopose", "predict", "in", *PLAIN]) as process:
        while process.poll() is None and not Path("out/pictures/3.jpg").exists():
            time.sleep(0.01)
        os.kill(process.pid, kill)
    assert not json.loads(Path("out/predict.json").read_text())["complete"]
    assert "Going on" in cli("predict", "in", *PLAIN).err
    assert len(poses()["frames"]) == len([read_rgb(file) for file in Path("out/pictures").iterdir()]) == 36


def test_a_live_camera(cli, video, monkeypatch):
    capture = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: capture(str(video) if index == 0 else "absent.mp4"))
    assert "no more frames after 6" in cli("predict", "camera:0", *PLAIN, "--smooth", "causal").err
    assert len(poses()["frames"]) == 6 and (np.diff(poses()["times"]) > 0).all()
    assert cli("predict", "camera:0", *PLAIN, ok=False).fails_with("--overwrite")
    assert cli("predict", "camera:1", "--precision", "fp32", "--out", "other", ok=False).fails_with("camera:1")


def test_what_a_crashed_live_run_recorded_is_saved(cli, video, monkeypatch):
    def crash(*_):
        raise OSError("unplugged")

    capture = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: capture(str(video)))
    with monkeypatch.context() as patch:
        patch.setattr("egopose.io.footage._Live.damage", crash)
        cli("predict", "camera:0", *PLAIN, ok=False)
    monkeypatch.setattr(cv2, "VideoCapture", crash)
    assert cli("predict", "camera:0", *PLAIN, "--write", "csv", ok=False).fails_with("--overwrite")
    assert "cut short" in cli("predict", "camera:0", *PLAIN).err
    assert poses()["frames"].tolist() == list(range(6))


def test_a_live_camera_is_asked_for_the_calibrated_size(cli, samples, monkeypatch):
    class Webcam:
        """Like a real one, it starts at 640×480."""

        def __init__(self, index):
            self.settings, self.left = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480}, 2
            self.set, self.isOpened, self.release = self.settings.__setitem__, lambda: True, lambda: None

        def read(self):
            self.left -= 1
            size = self.settings[cv2.CAP_PROP_FRAME_WIDTH], self.settings[cv2.CAP_PROP_FRAME_HEIGHT]
            return self.left >= 0, cv2.resize(cv2.cvtColor(samples[0].image, cv2.COLOR_RGB2BGR), size)

    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    cli("predict", "camera:0", *PLAIN)
    assert poses()["shows_wearer"].tolist() == [True, True]
    streamed = egopose.stream("camera:0", egopose.load(precision="fp32"))
    shown = cv2.resize(samples[0].image, (1280, 1024))
    assert [np.array_equal(result.frame.image, shown) for result in streamed] == [True, True]

    batching, webcam = egopose.load(precision="fp32"), Webcam(0)
    batching.engine = replace(batching.engine, frames_at_once=8)
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: webcam)
    next(egopose.stream("camera:0", batching))
    assert webcam.left == 1  # a live frame waits for no other


def test_going_on_redoes_a_frame_whose_depth_map_changed(cli, folder, samples, monkeypatch):
    def write_map(scale):
        write_image(Path("maps/frame1.png"), np.rint(samples[0].scene_depth * scale).astype(np.uint16))

    def interrupted(*_):
        raise KeyboardInterrupt

    write_map(700)
    with monkeypatch.context() as patch:
        patch.setattr(OutputFolder, "finish", interrupted)
        cli("predict", folder, *PLAIN, "--depth", "maps", "--no-pictures", ok=False)
    before = poses()["joints"]
    write_map(1000)
    cli("predict", folder, *PLAIN, "--depth", "maps", "--no-pictures")
    assert (poses()["joints"] != before).any((1, 2)).tolist() == [True, False, False]


def test_no_output_falls_out_of_step_with_the_rest(cli, folder):
    timed = ("predict", folder, *PLAIN, "--no-pictures", "--fps")
    cli(*timed, 25, "--write", "csv")
    assert cli(*timed, 5, ok=False).fails_with("--overwrite")
    Path("out/poses.csv").write_text("edited")
    cli(*timed, 25)
    shutil.copy(folder / "frame10.png", folder / "frame11.png")
    assert cli(*timed, 25, ok=False).fails_with("has changed", "poses.csv")
    assert Path("out/poses.csv").read_text() == "edited"
    cli(*timed, 25, "--write", "csv")
    assert len(Path("out/poses.csv").read_text().splitlines()) == 1 + 4
    (folder / "frame11.png").unlink()
    assert cli(*timed, 25, ok=False).fails_with("frame11.png")  # asking for the table again would not help


def test_the_results_of_frames_that_are_gone_are_not_lost(cli, folder):
    again = ("predict", folder, *PLAIN, "--no-pictures")
    (folder / "frame3.png").write_text("torn")
    cli(*again)
    shutil.copy(folder / "frame1.png", folder / "frame3.png")
    cli(*again)
    (folder / "frame10.png").rename("done.png")
    assert cli(*again, ok=False).fails_with("frame10.png", "--overwrite")
    write_image(folder / "frame10.png", np.zeros((256, 320, 3), np.uint8))
    assert cli(*again, ok=False).fails_with("frame10.png", "--overwrite")
    assert poses()["shows_wearer"].tolist() == [True] * 4
    (folder / "frame10.png").unlink()
    cli(*again, "--overwrite")
    cli(*again)
    assert len(poses()["frames"]) == 3


def test_an_emptied_folder_forgets_its_images(cli, folder, video):
    cli("predict", folder, *PLAIN, "--no-pictures")
    for file in Path("out").glob("[!.]*"):  # as `rm out/*` does
        file.unlink()
    for _ in range(2):
        cli("predict", video, *PLAIN, "--no-pictures")


def test_a_dead_link_and_an_empty_depth_map_do_not_end_a_run(cli, folder):
    (folder / "frame3.png").symlink_to("gone.png")
    write_image(Path("maps/frame1.png"), np.zeros((256, 320), np.uint16))
    finished = cli("predict", folder, *PLAIN, "--no-pictures", "--depth", "maps")
    assert "skipped 1" in finished.out and "3 frames have no map" in finished.err


def test_the_bvh_of_a_turned_camera_faces_ahead_and_spans_all_frames(cli, samples):
    camera, rows = egopose.FisheyeCamera.from_lens((256, 256), (127.5, 127.5), 75 * np.eye(2), lambda angle: angle), []
    write_calibration(Path("lens.json"), camera, {})
    for quarters in (0, 1):
        image = np.rot90(resample(samples[0].image, samples[0].camera, camera, smooth=True), quarters)
        for number, frame in enumerate((0 * image, image)):
            write_image(Path(f"in{quarters}/{number}.png"), np.ascontiguousarray(frame))
        settings = ("--camera", "lens.json", "--rotate", 90 * quarters, "--fps", 25, "--write", "bvh", "--no-pictures")
        cli("predict", f"in{quarters}", *PLAIN, *settings, "--overwrite")
        rows.append(np.loadtxt(Path("out/poses.bvh").read_text().split("Frame Time")[1].splitlines()[1:]))
    assert len(rows[0]) == 2 and np.abs(rows[0] - rows[1]).mean() < 1


def test_a_run_with_low_confidence_says_so(cli, folder):
    assert "mean confidence" not in cli("predict", folder, *PLAIN, "--no-pictures").out
    askew = cli("predict", folder, *PLAIN, "--no-pictures", "--overwrite", "--rotate", 40, "--no-lens-check")
    assert "mean confidence is only" in askew.out
