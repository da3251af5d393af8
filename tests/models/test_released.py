import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from easydict import EasyDict

import egopose
from egopose.io.images import read_exr, read_rgb
from egopose.models.folder import ModelFolder
from egopose.models.released import import_weights

FILES = ("6.pth.tar", "ego_depth.pth.tar", "ego_human_seg.pth.tar")


@pytest.fixture(scope="module")
def standins(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("standins")
    subprocess.run([sys.executable, shared / "parity/make_standin.py", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def released(standins):
    return import_weights([standins / name for name in FILES], standins / "model")


@pytest.fixture(scope="module")
def expected(shared):
    return np.load(shared / "parity/expected.npz")


def millimetres(ours, theirs):
    return 1000 * np.linalg.norm(np.asarray(ours) - theirs, axis=-1).mean()


def test_the_whole_chain_matches_the_authors_code(shared, released, expected):
    estimator, seen = (
        egopose.load(released.path, "fp32"),
        {"segmentation": [], "depth": [], "inpainting": [], "mask": []},
    )
    parts = estimator.engine.pipeline.parts
    for name in ("segmentation", "depth", "inpainting"):
        parts[name].register_forward_hook(lambda _, __, output, name=name: seen[name].append(output[0]))
    parts["inpainting"].register_forward_pre_hook(
        lambda unet, inputs: seen["mask"].append(unet.fit_inputs(*inputs)[1][0])
    )
    joints = [estimator(read_rgb(shared / "real/imgs" / name)).joints for name in expected["frames"]]
    ours = {name: torch.stack(values).numpy() for name, values in seen.items()}

    logits = expected["segmentation_logits"]
    assert np.abs(ours["segmentation"] - logits).max() < 1e-3 * np.abs(logits).max()
    assert (ours["mask"] == expected["body_mask"]).mean() >= 0.999
    assert np.abs(ours["depth"] - expected["depth_with_body"]).mean() < 0.001
    assert np.abs(ours["inpainting"] - expected["scene_depth"]).mean() < 0.002
    assert millimetres(joints, expected["joints_whole_chain"]) < 1


def test_the_pose_file_alone_matches_with_given_depth(cli, shared, standins, expected):
    """As the real file is: with settings, NumPy values and the optimiser's state."""
    checkpoint = torch.load(standins / FILES[0]) | {
        "args": EasyDict({"model": {"kind": "vol", "sizes": [64, 64]}, "lr": 1e-3}),
        "eval_result": {"mpjpe": np.float64(0.1), "joints": np.ones(15, np.float32)},
        "optimizer": torch.optim.Adam([torch.zeros(1)]).state_dict(),
    }
    torch.save(checkpoint, "any name")
    assert "needs --depth" in cli("import-weights", "any name", "--out", "model").out
    command = (
        "predict",
        shared / "real/imgs",
        "--weights",
        "model",
        "--out",
        "out",
        "--precision",
        "fp32",
        "--no-pictures",
    )
    assert cli(*command, ok=False).fails_with("needs ready-made scene depth")
    assert "skipped 1" in cli(*command, "--depth", shared / "real/depths").out
    poses = np.load("out/poses.npz")
    assert poses["frames"].tolist() == expected["frames"].tolist()
    assert millimetres(poses["joints"], expected["joints_given_depth"]) < 0.3


def test_maps_are_written_in_the_authors_layout(cli, shared, standins, expected):
    cli("import-weights", standins / FILES[1], standins / FILES[2], "--out", "model")
    name = str(expected["frames"][0])
    cli(
        "predict",
        shared / "real/imgs" / name,
        "--weights",
        "model",
        "--out",
        "out",
        "--precision",
        "fp32",
        "--write",
        "depth",
        "--write",
        "masks",
    )
    depth = read_exr(Path(f"out/depths/{name}.exr"))
    assert depth.shape == (512, 640) and not depth[:, :64].any() and not depth[:, -64:].any()
    inner = np.s_[32:96, 32:96]
    assert np.abs(depth[2::4, 66:576:4] - expected["scene_depth"][0].clip(0.01, 10))[inner].mean() < 0.005
    red = read_rgb(Path(f"out/masks/{name}"))[:, 128:-128:, 0][::8, ::8] > 127
    assert (red == expected["body_mask"][0])[inner].mean() > 0.97


def test_pretraining_files_in_their_old_form(cli, standins):
    def old(state, prefix):
        return {prefix + key: value for key, value in state.items() if "num_batches_tracked" not in key}

    lip = old(torch.load(standins / FILES[2])["state_dict"], "")
    lip |= {"model.last_layer.3.weight": torch.zeros(20, 720, 1, 1), "model.last_layer.3.bias": torch.zeros(20)}
    torch.save(lip, "lip.pth")
    torch.save(
        old(torch.load(standins / FILES[1])["state_dict"], "module."),
        "model_senet",
        _use_new_zipfile_serialization=False,
    )
    out = cli("import-weights", "model_senet", "lip.pth", "--out", "pretrained").out
    assert "NYU" in out and "LIP" in out
    parts = ModelFolder.open(Path("pretrained")).card.architecture.parts
    assert parts["depth"].settings["align_corners"] and parts["segmentation"].settings["classes"] == 20
    assert cli("import-weights", "lip.pth", standins / FILES[2], "--out", "both", ok=False).fails_with("both hold")
    assert cli("import-weights", "lip.pth", "--out", "pretrained", ok=False).fails_with("already exists")


def test_other_files_are_refused_and_leave_nothing(cli):
    torch.save({"state_dict": {"fc.weight": torch.zeros(1)}}, "other.pth")
    torch.save({"inc.conv.conv.0.weight": torch.zeros(1)}, "part.pth")
    Path("cut.pth").write_bytes(Path("other.pth").read_bytes()[:200])
    for file, cause in (("other.pth", "none of the networks"), ("part.pth", "is expected"), ("cut.pth", "cut off")):
        assert cli("import-weights", file, "--out", "model", ok=False).fails_with(file, cause)
    assert not Path("model").exists()
