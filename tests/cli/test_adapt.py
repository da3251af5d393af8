from dataclasses import replace

import numpy as np

import egopose
from egopose import adaptation
from egopose.datasets.registry import open_dataset
from egopose.geometry.camera import roll
from egopose.io.calibration import write_calibration
from egopose.synthesis.layout import Mount
from tests.capture.rendered_boards import wide_lens


def test_the_adapted_model_knows_its_camera(cli, tmp_path, bundled):
    write_calibration(tmp_path / "lens.json", wide_lens(), {})
    quick = (
        "trainer.max_steps=2",
        "trainer.validations=1",
        "recipes.pose.batch_size=2",
        "sources.empty_rooms.options.frames=3",
        "logger=csv",
    )
    rig = "--camera", "lens.json", "--mount", "forward=0.2,pitch=10", "--rotate", 90
    cli("adapt", *rig, "--frames", 9, "--out", "mine", *quick)
    assert cli("adapt", "data.root=mine", ok=False).fails_with("data.root=mine", "no effect")
    adapted = egopose.load("mine", "fp32")
    assert adapted.camera.fingerprint() == wide_lens().fingerprint()
    assert adapted.framing.lens.fingerprint() == bundled.framing.lens.fingerprint()
    before, after = (model.model.state("pose")["graph.queries"] for model in (bundled, adapted))
    assert 0 < np.abs((after - before).numpy()).max() < 0.02


def test_a_camera_on_its_side_renders_the_frames_that_rotate_takes(bundled, tmp_path, monkeypatch):
    monkeypatch.setattr(adaptation.runs, "train", lambda config, _: config.data.root)
    root = adaptation.adapt(bundled.model, bundled.camera, Mount(), 6, None, [f"data_root={tmp_path}"], rotation=90)
    frame = open_dataset("synthetic", root).index("train").frames[0]
    found = egopose.load(precision="fp32", rotation=90, check_lens=False)(frame.image)
    upright = found.joints.numpy() @ roll(np.pi / 2).numpy().T
    assert np.linalg.norm(upright - frame.joints, axis=1).mean() < 0.12


def test_models_of_two_sizes_render_into_two_folders(bundled, monkeypatch):
    heights = {}
    monkeypatch.setattr(adaptation, "synthesize", lambda root, *_, height, **__: heights.setdefault(root, height))
    monkeypatch.setattr(adaptation.runs, "train", lambda *_: None)
    card = bundled.model.card
    plain = card.model_copy(update={"architecture": card.architecture.model_copy(update={"fovea": None})})
    for start in (bundled.model, replace(bundled.model, card=plain)):
        adaptation.adapt(start, bundled.camera, Mount(), 9, None, [])
    assert sorted(heights.values()) == [192, 256]
