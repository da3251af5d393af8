import io
import json
import os
import pickle
import shutil
import struct
import sys
import zipfile
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from egopose import EgoposeError
from egopose.bodies.files import read_fit
from egopose.capture.gta_im import GtaSequence
from egopose.inference.loading import BUNDLED
from egopose.io.amass import read_amass
from egopose.io.arrays import read_arrays
from egopose.io.bvh import read_bvh
from egopose.io.calibration import read_calibration
from egopose.io.images import read_exr, read_rgb, read_shrunk, write_exr
from egopose.io.meshes import read_mesh
from egopose.io.pickles import read_pickle
from egopose.io.records import read_json
from egopose.recordings.detections import read_openpose
from tests.promises.processes import little_memory, no_network, run
from tests.training.shortcuts import quick

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")


class Calls:
    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


def test_code_in_fits_and_motions_never_runs():
    payload = Calls(os.mkdir, ("ran",))
    Path("000.pkl").write_bytes(pickle.dumps({"betas": payload}))
    Path("info_frames.pickle").write_bytes(pickle.dumps([payload]))
    shapes = {"joints_3d_world": (1, 21, 3), "joints_2d": (1, 21, 2), "intrinsics": (1, 3, 3)}
    np.savez("info_frames.npz", world2cam_trans=[np.eye(4)], **{key: np.zeros(shape) for key, shape in shapes.items()})
    np.savez("motion.npz", poses=np.array([payload]), trans=0)
    for read in (
        partial(read_fit, Path("000.pkl"), "smpl"),
        partial(GtaSequence, Path()),
        partial(read_amass, Path("motion.npz")),
    ):
        with pytest.raises(EgoposeError, match="plain"):
            read()
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("key", "value"), [("network", "os:mkdir"), ("network", "torch.nn.Linear"), ("backbone", "hf-hub:a/b")]
)
def test_a_card_names_no_code(cli, key, value):
    card = json.loads((Path(shutil.copytree(BUNDLED, "model")) / "card.json").read_text())
    part = card["architecture"]["parts"]["pose"]
    (part if key == "network" else part["settings"])[key] = value
    Path("model/card.json").write_text(json.dumps(card))
    assert cli("export", "--weights", "model", "--out", "a.onnx", ok=False).fails_with(value)


def png(side):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(1000))) + chunk(b"IEND", b"")


def jpeg(side):
    import cv2

    content = cv2.imencode(".jpg", np.zeros((16, 16, 3), np.uint8))[1].tobytes()
    return content.replace(b"\x08\x00\x10\x00\x10", b"\x08" + struct.pack(">HH", side, side))


def exr(side):
    write_exr(Path("small.exr"), np.zeros((7, 7)))
    return Path("small.exr").read_bytes().replace(struct.pack("<4i", 0, 0, 6, 6), struct.pack("<4i", 0, 0, side, side))


def npz(side):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive, archive.open("joints.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (side, side)})
    return content.getvalue()


def laughs():
    levels = (f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 30))
    return "\n".join(["k0: &k0 [1]", *levels, "camera_matrix: *k29"]).encode()


def doublings():
    import codecs

    value = b"ab"
    for _ in range(40):
        value = Calls(codecs.encode, (value, "hex"))
    return pickle.dumps(value)


def unfilled_objects():
    return pickle.dumps(Calls(*np.empty(0).__reduce__()[:2], (1, (10**9,), np.dtype(object), False, [])))


BOMBS = {
    "huge.png": (read_rgb, lambda: png(30_000)),
    "huge.jpg": (partial(read_shrunk, spare=min), lambda: jpeg(64_000)),
    "huge.exr": (read_exr, lambda: exr(60_000)),
    "huge.npz": (partial(read_arrays, required=["joints"]), lambda: npz(10**5)),
    "slot.pkl": (read_pickle, lambda: b"\x80\x02Nr\xff\xff\xff\x3f"),
    "length.pkl": (read_pickle, lambda: b"\x80\x05\x96" + struct.pack("<Q", 2**34) + b"."),
    "array.pkl": (read_pickle, lambda: pickle.dumps(Calls(np.ndarray, ((10**9,), "O")))),
    "objects.pkl": (read_pickle, unfilled_objects),
    "doublings.pkl": (read_pickle, doublings),
    "deep.json": (read_json, lambda: b"[" * 10**6),
    "crowd.json": (read_openpose, lambda: json.dumps({"people": [{}] * 10**6}).encode()),
    "deep.yaml": (read_calibration, lambda: b"[" * 60_000),
    "laughs.yaml": (read_calibration, laughs),
    "deep.bvh": (read_bvh, lambda: b"HIERARCHY\nROOT a\n{\n" + b"JOINT b\n{\n" * 10**5),
    "huge.ply": (
        read_mesh,
        lambda: b"ply\nformat binary_little_endian 1.0\nelement vertex 9999999999\nproperty float x\nend_header\n",
    ),
}


def refuse(name):
    """The cap is not what stops it: the peak stays far below."""
    import resource

    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with pytest.raises(EgoposeError, match=name) as refusal:
        BOMBS[name][0](Path(name))
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 300_000
    assert name.endswith("npz") or not isinstance(refusal.value.__context__, MemoryError)


@pytest.mark.parametrize("name", BOMBS)
def test_bombs_are_refused_under_a_memory_cap(name):
    Path(name).write_bytes(BOMBS[name][1]())
    finished = run(partial(refuse, name), limits=[little_memory], after=30)
    assert finished.status == 0, finished.err


def test_no_command_opens_a_connection(synthetic):
    frames = synthetic / "train/000000/image"
    for command in (
        ["predict", frames, "--out", "results", "--write", "view"],
        ["eval", "--root", synthetic],
        ["train", "stage=segmentation", *quick(synthetic, "."), "logger.wandb=true"],
        ["synthesize", "--out", "set", "--frames", 3],
        ["data", "check", "synthetic", "--root", "set"],
        ["egobody", "synthesize", "--out", "data/egobody", "--frames", 5],
        ["egobody", "stats", "--out", "stats"],
        ["export", "--out", "model.onnx"],
    ):
        finished = run(command, limits=[no_network])
        assert finished.status == 0, (command, finished.err)
    assert "default-src 'none'" in Path("results/view.html").read_text()
