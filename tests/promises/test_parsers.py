"""Damaged copies of every text and array file that we parse are read or refused, and never crash."""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from egopose import EgoposeError
from egopose.bodies.files import read_fit
from egopose.capture.annotations import clean_file
from egopose.capture.scale import KnownLength
from egopose.io.lists import read_file_pairs
from egopose.io.tables import read_table
from egopose.recordings.detections import read_openpose
from egopose.recordings.hololens import Gaze, read_views
from egopose.recordings.kinect import Kinect
from egopose.recordings.release import read_release
from egopose.synthesis.meeting import kinect

INFO = """recording_name,scene_name,start_frame,end_frame,body_idx_0,body_idx_1,body_idx_fpv
b,hall,1,9,0 male,1 female,0 male
"""
LENGTHS = "name,frame,u1,v1,u2,v2,metres\nrug,img_1.jpg,1.5,2,3,4,0.8\nrug,img_2.jpg,5,6,7,8,1.2\n"
FIT = {
    "transl": np.zeros((1, 3)),
    "global_orient": np.zeros((1, 3)),
    "betas": np.zeros((1, 10)),
    "body_pose": np.zeros((1, 63), "e"),
}
FILES = {
    "lengths.csv": (partial(read_table, kind=KnownLength), LENGTHS),
    "marks.csv": (
        clean_file,
        "recording,view,frame,body,worker,joint,u,v\n"
        + "".join(f"a,master,1,0,{n},left_knee,{n**3},4\n" for n in range(5)),
    ),
    "data_info_release.csv": (lambda file: read_release(file.parent), INFO),
    "data_splits.csv": (lambda file: read_release(file.parent), "train,val,test\na,,b\n"),
    "pv.txt": (read_views, "940,510,1920,1080\n132800000000000000,1480,1480,1,0,0,0,0,1,0,0,0,0,1,0,0,0,0,1\n"),
    "gaze.csv": (Gaze.read, "1328," + "0," * 850 + "1,1,2,3,1,0,0,1,0,2\n"),
    "keypoints.json": (read_openpose, json.dumps({"people": [{"pose_keypoints_2d": [1] * 75}]})),
    **{
        name: (lambda file: Kinect.read(file.parent), json.dumps(content))
        for name, content in kinect(90).files().items()
    },
    "list.csv": (read_file_pairs, "data/a/1.jpg,data/a/1.png\n"),
    "000.pkl": (partial(read_fit, model="anny"), pickle.dumps(FIT, protocol=4)),
}
JUNK = st.binary(max_size=6) | st.sampled_from(
    [b"nan", b"inf", b"-", b"1e999", b"\n", b",", b'"', b"[", b"null", b"0", b"9" * 30, "²".encode()]
)


def write_all():
    for name, (_, content) in FILES.items():
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize("name", FILES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), JUNK), min_size=1, max_size=3))
def test_a_damaged_file_is_read_or_refused(name, edits):
    write_all()
    content = Path(name).read_bytes()
    for share, length, junk in edits:
        place = int(share * len(content))
        content = content[:place] + junk + content[place + length :]
    Path(name).write_bytes(content)
    try:
        assert FILES[name][0](Path(name)) is not None
    except EgoposeError as error:
        assert ".csv" in str(error) or name in str(error)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", "),
        lambda text: "Measured on Monday,,,,,\n\n" + text.replace("frame", "Frame") + ",,,,,\n\n",
    ],
)
def test_tables_as_people_save_them(saved):
    write_all()
    Path("saved.csv").write_text(saved(LENGTHS), newline="")
    assert read_table(Path("saved.csv"), KnownLength) == read_table(Path("lengths.csv"), KnownLength)
