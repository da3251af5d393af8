from pathlib import Path

import numpy as np
import pybvh
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose import JOINT_NAMES, EgoposeError
from egopose.geometry.skeleton import STANDARD_BONE_LENGTHS, with_bone_lengths
from egopose.io.bvh import read_bvh
from egopose.io.bvh_writer import BVH_FROM_CAMERA, at_steady_rate, write_bvh
from egopose.io.lists import read_file_pairs

LENGTHS = np.array(STANDARD_BONE_LENGTHS)
MOTION = with_bone_lengths(
    torch.tensor(np.random.default_rng(0).normal(size=(20, 15, 3))), torch.tensor(LENGTHS)
).numpy()


def test_another_library_reads_our_bvh():
    write_bvh(Path("a.bvh"), 0.04, MOTION, LENGTHS)
    clip = pybvh.read_bvh_file("a.bvh")
    found = clip.node_positions()[:, [clip.node_index[name] for name in JOINT_NAMES]]
    assert np.linalg.norm(found - MOTION @ BVH_FROM_CAMERA.T, axis=-1).max() < 0.01  # centimetres


@pytest.mark.parametrize("saved", [str, str.lower, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
def test_bvh_as_people_save_it(saved):
    write_bvh(Path("a.bvh"), 0.04, MOTION, LENGTHS)
    Path("a.bvh").write_bytes(saved(Path("a.bvh").read_text()).encode())
    clip = read_bvh(Path("a.bvh"))
    columns = [[joint.name for joint in clip.joints].index(name) for name in JOINT_NAMES]
    np.testing.assert_allclose(clip.forward_kinematics()[0][:, columns], MOTION @ BVH_FROM_CAMERA.T, atol=0.01)


def test_position_channels_take_the_place_of_an_offset():
    root = "ROOT hips\n{\nOFFSET 0 90 0\nCHANNELS 3 Xposition Yposition Zposition\n}"
    Path("a.bvh").write_text(f"HIERARCHY\n{root}\nMOTION\nFrames: 1\nFrame Time: 0.04\n1 92 3")
    assert read_bvh(Path("a.bvh")).forward_kinematics()[0].tolist() == [[[1, 92, 3]]]


def test_a_bvh_may_have_more_rows_than_it_announces_but_no_fewer():
    write_bvh(file := Path("a.bvh"), 0.04, MOTION, LENGTHS)
    text = file.read_text()
    file.write_text(text.replace("Frames: 20", "Frames: 19"))
    assert len(read_bvh(file).values) == 20
    file.write_text(text.replace("Frames: 20", "Frames: 21"))
    with pytest.raises(EgoposeError, match="announces 21"):
        read_bvh(file)


@given(st.floats(0, 1), st.integers(0, 30), st.text("-019.e {}\nJOINT", max_size=6))
def test_a_damaged_bvh_is_read_or_refused_but_never_crashes(place, length, junk):
    write_bvh(Path("a.bvh"), 0.04, MOTION[:2], LENGTHS)
    text = Path("a.bvh").read_text()
    start = int(place * len(text))
    Path("a.bvh").write_text(text[:start] + junk + text[start + length :])
    try:
        positions = read_bvh(Path("a.bvh")).forward_kinematics()[0]
    except EgoposeError as error:
        assert "a.bvh" in str(error)
    else:
        assert np.isfinite(positions).all()


def test_a_steady_rate_interpolates_but_holds_through_gaps():
    times = np.array([0, 0.1, 0.2, 0.4, 0.5, 1.1, 1.2])
    motion = np.broadcast_to(times[:, None, None], (7, 15, 3))
    assert at_steady_rate(times, motion, times == 0.4, 0.35)[1][:, 0, 0].tolist() == [0.4] * 13
    assert at_steady_rate(times, motion, times > 0.1, 0.35)[1][:4, 0, 0] == pytest.approx([0.2, 0.2, 0.2, 0.3])
    period, joints = at_steady_rate(times, motion, times >= 0, max_gap=0.35)
    assert period == pytest.approx(0.1)
    assert joints[:, 0, 0] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4, *[0.5] * 6, 1.1, 1.2])


@pytest.mark.parametrize(
    "text", ["a/1.jpg,a/1.png\n", '\ufeffNYU\r\nimage;depth\r\n;\r\n"a\\1.jpg"; "a\\1.png"\r\n', "a/1.jpg\ta/1.png"]
)
def test_file_lists_as_people_save_them(text):
    Path("list.csv").write_bytes(text.encode())
    assert read_file_pairs(Path("list.csv")) == [("a/1.jpg", "a/1.png")]


@pytest.mark.parametrize("rate", [30, 60])
def test_times_rounded_to_milliseconds_keep_their_rate(rate):
    times = (np.arange(3000) / rate).round(3)
    period, joints = at_steady_rate(times, np.zeros((3000, 15, 3)), times >= 0, 0.35)
    assert period == pytest.approx(1 / rate, rel=1e-4) and len(joints) == 3000
