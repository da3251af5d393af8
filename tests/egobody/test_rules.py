"""A worked example for each rule of EgoBody's paper and files."""

import json
from pathlib import Path

import numpy as np
import pytest

from egopose import EgoposeError
from egopose.bodies.skeleton import BODY_25
from egopose.capture.annotations import MARKED, clean, read_joints
from egopose.evaluation.label_quality import power_spectrum, pskl, scan_to_body
from egopose.evaluation.statistics import sharpness
from egopose.io.images import write_image
from egopose.recordings.detections import box_around, merge, shows_interactee
from egopose.recordings.hololens import Gaze
from egopose.recordings.kinect import Kinect
from egopose.recordings.release import read_release
from egopose.synthesis.meeting import kinect

LEFT, RIGHT = MARKED.index("left_wrist"), MARKED.index("right_wrist")


def detection(names, confidence=0.9):
    return np.array([[n, 2 * n, confidence * (name in names)] for n, name in enumerate(BODY_25)])


def test_the_order_is_openposes():
    limbs = "{0}_shoulder {0}_elbow {0}_wrist", "{0}_hip {0}_knee {0}_ankle", "{0}_big_toe {0}_small_toe {0}_heel"
    arms, legs, feet = ([limb.format(side).split() for side in ("right", "left")] for limb in limbs)
    assert list(BODY_25[:15]) == ["nose", "between_shoulders", *arms[0], *arms[1], "between_hips", *legs[0], *legs[1]]
    assert list(BODY_25[15:]) == ["right_eye", "left_eye", "right_ear", "left_ear", *feet[1], *feet[0]]


def test_the_more_confident_joint_wins():
    first, second = detection(BODY_25[:3], 0.5), detection(BODY_25[2:4]) + np.array([100, 0, 0])
    assert merge([first, second])[:4].tolist() == [[0, 0, 0.5], [1, 2, 0.5], [102, 4, 0.9], [103, 6, 0.9]]


def test_six_joints_with_the_head_and_each_foot_as_one():
    head = ["nose", "left_eye", "right_eye", "left_ear", "right_ear"]
    feet = [f"{side}_{part}" for side in ("left", "right") for part in ("ankle", "heel", "big_toe", "small_toe")]
    five = [*head, *feet, "left_knee", "right_knee"]
    assert not shows_interactee(detection(five)) and shows_interactee(detection([*five, "left_hip"]))
    assert not shows_interactee(detection(BODY_25, 0.2))
    assert box_around(detection(BODY_25[2:13])) == pytest.approx((7, 14, 1.2 * 20))


def marks(**columns):
    values = np.full((5, len(MARKED), 2), np.nan)
    for name, us in columns.items():
        values[: len(us), MARKED.index(name)] = np.c_[us, np.zeros(len(us))]
    return values


def test_three_votes_and_the_deviation_rule():
    assert len(MARKED) == 17
    # Distances to the mean of 28 are 18, 18, 18, 18 and 72: the last is 2σ above their mean, and goes.
    # Those to the mean of 30 are 20, 10, 0, 10 and 20: the largest is 1.07σ above, and all stay.
    found = clean(marks(nose=[10, 10, 10, 10, 100], neck=[10, 20, 30, 40, 50], pelvis=[5, 6], left_hip=[1, 2, 3]))
    assert found[[MARKED.index(n) for n in ("nose", "neck", "pelvis", "left_hip")], 0] == pytest.approx(
        [10, 30, np.nan, 2], nan_ok=True
    )


def test_an_outlier_shows_among_four_marks():
    # Distances of 10, 10, 10 and 30 put the last √3 = 1.73σ above their mean.
    assert clean(marks(nose=[10, 10, 10, 50]))[MARKED.index("nose"), 0] == 10


def test_left_and_right_are_repaired():
    found = clean(marks(left_wrist=[10, 12, 10, 12, 101], right_wrist=[100, 102, 100, 102, 11.5]))
    assert found[[LEFT, RIGHT], 0] == pytest.approx([11.1, 101])
    # A swap that does not help leaves the good mark where it is.
    found = clean(marks(left_wrist=[10, 12, 10, 12, 30], right_wrist=[100, 102, 100, 102, 101]))
    assert found[[LEFT, RIGHT], 0] == pytest.approx([11, 101])


def test_cleaning_a_file_as_a_spreadsheet_saves_it(cli):
    rows = [f"w{n};=rec;Master;7;1;Left Wrist;{u};4" for n, u in enumerate([10, 10, 10, 10, 100])]
    Path("marks.csv").write_text(
        "\ufeffMy marks;;\r\n\r\nWorker;Recording;View;Frame;Body;Joint;U;V\r\n" + "\r\n".join(rows)
    )
    cli("egobody", "clean-marks", "marks.csv", "--out", "joints.csv")
    ((subject, joints),) = read_joints(Path("joints.csv")).items()
    assert subject == ("'=rec", "master", 7, 1) and joints[LEFT].tolist() == [10, 4]
    assert cli("egobody", "clean-marks", "marks.csv", "--out", "joints.csv", ok=False).fails_with("already exists")


def test_chamfer_distance_goes_from_the_scan():
    assert scan_to_body(
        np.array([[0, 0, 0.03], [1, 0.04, 0]]), np.array([[0.0, 0, 0], [1, 0, 0], [9, 9, 9]])
    ).tolist() == [0.03, 0.04]


def test_pskl():
    assert pskl(np.array([[0.5], [0.5]]), np.array([[0.9], [0.1]])) == pytest.approx(0.5108, abs=1e-4)
    assert pskl(np.array([[0.9], [0.1]]), np.array([[0.5], [0.5]])) == pytest.approx(0.3681, abs=1e-4)
    wave = np.sin(2 * np.pi * 7 * np.arange(250) / 98)[:, None, None] * np.ones((22, 3))
    drift = np.arange(250.0)[:, None, None]  # a steady speed has no acceleration
    assert power_spectrum([3 * wave + drift])[[7, -7], 0] == pytest.approx([0.5, 0.5])
    assert power_spectrum([wave[:99]]) is None


def test_sharpness_is_the_variance_of_the_laplacian():
    stripes = np.tile(np.uint8([0, 10])[:, None], (8, 4, 3))  # its Laplacian is ±20
    assert sharpness(stripes) == pytest.approx(400)


def test_gaze_rows():
    def row(stamp, flag, distance):
        return ",".join(map(str, [stamp, *[0] * 850, flag, 1, 2, 3, 1, 0, 0, -2, 0, distance]))

    Path("gaze.csv").write_text("\n".join([row(3_000_000, 0, 1), row(1_000_000, 1, 2.5), row(2_000_000, 1, 0)]))
    gaze = Gaze.read(Path("gaze.csv"))
    assert gaze.target_at(1_400_000).tolist() == [1, 2, 0.5] and gaze.target_at(1_600_000).tolist() == [1, 2, 2]
    assert gaze.target_at(2_900_000) is None and gaze.target_at(-9_000_000) is None
    Path("gaze.csv").write_text(row("1.3E+17", 1, 1))
    with pytest.raises(EgoposeError, match="spreadsheet"):
        Gaze.read(Path("gaze.csv"))


def test_kinect_depth_is_planar_in_eighths_of_a_millimetre():
    device = kinect(90)
    write_image(Path("depth.png"), np.full(device.depth.size[::-1], 16000, np.uint16))
    in_depth_camera = (device.points(Path("depth.png")) - device.colour_from_depth[:3, 3]) @ device.colour_from_depth[
        :3, :3
    ]
    assert in_depth_camera[:, 2] == pytest.approx(2.0)


def test_the_releases_kinect_files_give_no_sizes():
    lens = {"camera_mtx": [[500, 0, 320], [0, 500, 288], [0, 0, 1]], "k": [0] * 8}
    Path("Color.json").write_text(json.dumps(lens))
    Path("IR.json").write_text(json.dumps(lens | {"ext_depth2color": np.eye(4).tolist()}))
    assert (Kinect.read(Path()).colour.size, Kinect.read(Path()).depth.size) == ((1920, 1080), (640, 576))


def test_the_tables():
    Path("data_splits.csv").write_text("train,val,test\na,,b\nc,,\n")
    heading = "scene_name,body_idx_0,body_idx_1,start_frame,end_frame,recording_name,body_idx_fpv\n"
    Path("data_info_release.csv").write_text(heading + "hall,0 male,1 female,10,12,b,1 female\n")
    (layout,) = read_release(Path())
    assert (layout.split, list(layout.frames)) == ("test", [10, 11, 12])
    assert (str(layout.interactee), str(layout.camera_wearer)) == ("1 female", "0 male")
    assert layout.fit_file("smplx", "interactee", 11) == Path(
        "smplx_interactee_test/b/body_idx_1/results/frame_00011/000.pkl"
    )
    assert [layout.transform_file(f"sub_{n}") for n in range(1, 5)] == [
        Path(f"calibrations/b/cal_trans/kinect_{n}to12_color.json") for n in (11, 13, 14, 15)
    ]
    Path("data_info_release.csv").write_text(heading + "hall,0 male,1 female,10,12,../b,1 female\n")
    with pytest.raises(EgoposeError, match="row 2: recording_name"):
        read_release(Path())
