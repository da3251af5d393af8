"""A raw recording of a few tiny frames: its clocks, its roles, and its way into a release."""

import csv
from pathlib import Path

import numpy as np
import pytest
import trimesh

from egopose import EgoposeError
from egopose.capture.destination import Destination
from egopose.capture.egobody import find_wearer
from egopose.capture.results import Result
from egopose.capture.rig import open_rig
from egopose.capture.rig_calibration import RigCalibration
from egopose.geometry.distorted import camera_matrix
from egopose.io.files import write_bytes
from egopose.io.images import read_rgb, write_image
from egopose.io.tables import write_table
from egopose.recordings.layout import Layout, Subject
from egopose.recordings.recording import Recording
from egopose.recordings.release import read_release
from egopose.synthesis.meeting import kinect

FLASH, START, END = 2, 6, 16


def picture(moment):
    """Its grey level tells the moment."""
    return np.full((18, 32, 3), 200 if moment == FLASH else moment, np.uint8)


def raw_recording(name="meeting"):
    """Ten frames a second. sub_1 numbers its own from 100, and drops moment 8; the HoloLens starts late."""
    folder = Path(name)
    write_bytes(folder / "rig.yaml", b"{board: {corners: [7, 4], square: 0.1}, scene: hall, start_frame: %d}" % START)
    for view, first, clock, dropped in (("master", 0, 5, None), ("sub_1", 100, 70, 8)):
        moments = [moment for moment in range(END) if moment != dropped]
        kinect(18).write(folder / view)
        write_table(folder / view / "times.csv", ["frame", "seconds"], [[first + n, clock + n / 10] for n in moments])
        for moment in moments:
            write_image(folder / view / f"color/{first + moment}.png", picture(moment))
    rows = ["15,9,32,18"]
    for moment in range(1, END):
        write_image(folder / f"hololens/color/{moment}000000.png", picture(moment))
        rows.append(f"{moment}000000,20,21,1,0,0,0,0,1,0,0,0,0,1,0,0,0,0,1")
    write_bytes(folder / "hololens/pv.txt", "\n".join(rows).encode())
    return folder


def release(name, scene):
    rig, root = open_rig(Path(name)), Path("release")
    layout = Layout(root, name, "hall", "val", range(START, END), Subject(1, "male"), Subject(0, "female"))
    detections = dict.fromkeys(rig.frames, np.zeros((25, 3)))
    transforms = dict.fromkeys(("sub_1", "hololens", "scene"), np.eye(4))
    Destination(root, rig, scene).write(layout, "anny", {}, transforms, detections, Result({}, picture(0)))
    return layout


def test_every_view_of_a_frame_shows_the_same_moment():
    layout = release(raw_recording().name, None)
    assert read_release(layout.root) == [layout]
    recording = Recording(layout, "anny")
    for name in ("master", "sub_1", "hololens"):
        shown = {number: read_rgb(view.image).max() for number, view in recording.views(name).items()}
        assert shown == {moment: moment for moment in range(START, END) if (name, moment) != ("sub_1", 8)}
    # The HoloLens looks along −z with y up: u = 15 + 20 · 0.5 / 2, and v = 9 − 21 · 0.4 / 2.
    assert recording.views("hololens")[START].project(np.array([[0.5, 0.4, -2]]))[0][0] == pytest.approx([20, 4.8])
    assert camera_matrix(open_rig(Path("meeting")).devices["hololens"].camera(START))[0] == [20, 0, 15]


def test_the_wearer_is_the_nearer_person_though_often_out_of_view():
    rig = open_rig(raw_recording())
    near, far = (np.full((END - START, 25, 3), (0, -0.2, z)) for z in (0.0, -1.5))
    near[:3] = np.nan
    calibration = RigCalibration({"hololens": np.eye(4)}, {}, [])
    assert find_wearer(rig, calibration, [near, far]) == 0 and find_wearer(rig, calibration, [far, near]) == 1
    with pytest.raises(EgoposeError, match="locate a person"):
        find_wearer(rig, calibration, [near * np.nan] * 2)


def test_a_room_with_its_furniture_moved_does_not_replace_the_earlier_scene():
    def room(chair):
        return trimesh.creation.box((6, 5, 3)) + trimesh.creation.box((0.5,) * 3).apply_translation((chair, 0, -1.25))

    file = release(raw_recording("first").name, room(1 / 3)).scene_file
    release(raw_recording("second").name, room(1 / 3))
    before = file.read_bytes()
    with pytest.raises(EgoposeError, match="another scene"):
        release(raw_recording("third").name, room(-1))
    assert file.read_bytes() == before and [each.name for each in read_release(Path("release"))] == ["first", "second"]


def test_a_users_own_column_outlasts_the_next_recording():
    release(raw_recording("first").name, None)
    heading, row = (table := Path("release/data_info_release.csv")).read_text().splitlines()
    table.write_text(f'{heading},notes\n{row},"dim, retake"\n')
    release(raw_recording("second").name, None)
    assert [row["notes"] for row in csv.DictReader(table.read_text().splitlines())] == ["dim, retake", ""]


def test_frames_with_no_time_are_counted_and_those_with_two_refused(capsys):
    table = raw_recording() / "master/times.csv"
    table.write_text("\n".join(table.read_text().splitlines()[:-2]))
    open_rig(Path("meeting"))
    assert "Leaving out 2 frames" in capsys.readouterr().err
    table.write_text(table.read_text() + "\n7,5.75")
    with pytest.raises(EgoposeError, match="two times for frame 7"):
        open_rig(Path("meeting"))


def test_kinect_frames_of_another_size_than_their_calibration_are_refused():
    kinect(36).write(raw_recording() / "sub_1")
    with pytest.raises(EgoposeError, match=r"100\.png is 32×18, and Color\.json is for 64×36"):
        open_rig(Path("meeting"))
