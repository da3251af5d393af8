import os
import pickle
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from egopose import EgoposeError
from egopose.bodies.anny import JOINT_BONES
from egopose.bodies.files import read_fit, write_fit
from egopose.bodies.model import BodyParameters
from egopose.bodies.registry import body_model
from egopose.bodies.skeleton import BODY_25, POINTS
from egopose.datasets.sample import BodyLabels
from egopose.geometry.rigid import moved, vector_to_rigid
from egopose.synthesis import activities
from egopose.synthesis.body import Body
from egopose.synthesis.dressing import anny_parameters
from tests.bodies.model_files import model_arrays, write_models


def random_bodies(count=3):
    generator = torch.Generator().manual_seed(0)
    return BodyParameters(*(0.4 * torch.randn(count, *shape, generator=generator) for shape in ((22, 3), (3,), (10,))))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    write_models(folder := tmp_path_factory.mktemp("models") / "nested", correctives=1e-3)
    return folder.parent


@pytest.mark.parametrize(("name", "vertices", "joints"), [("smpl", 6890, 24), ("smplx", 10475, 22)])
def test_the_smplx_package_agrees_with_our_skinning(files, monkeypatch, name, vertices, joints):
    monkeypatch.setenv("EGOPOSE_BODY_MODELS", str(files))
    model, bodies = body_model(name), random_bodies()
    theirs, ours = model.mesh(bodies), model.pose(bodies)
    assert (
        "chumpy" not in sys.modules and theirs.vertices.shape == (3, vertices, 3) and theirs.joints.shape[1] == joints
    )
    assert (theirs.vertices - ours.vertices).abs().max() < 1e-5 and (
        theirs.joints[:, :22] - ours.joints
    ).abs().max() < 1e-5
    assert (model.points(bodies, BODY_25) - body_model().points(bodies, BODY_25)).abs().max() < 0.02

    key, size = ("expression", 10) if name == "smplx" else ("hand_joints", 6)
    write_fit(Path("000.pkl"), detailed := replace(bodies, details={key: torch.ones(3, size)})[:1], name)
    assert torch.equal(model.mesh(read_fit(Path("000.pkl"), name)).vertices, model.mesh(detailed).vertices)
    assert (model.mesh(detailed).vertices - theirs.vertices[:1]).abs().max() > 1e-3


def test_smpls_landmarks_are_the_published_vertices(files, monkeypatch):
    monkeypatch.setenv("EGOPOSE_BODY_MODELS", str(files))
    model, bodies = body_model("smpl"), random_bodies(1)
    vertices = model.mesh(bodies).vertices[:, [332, 6260, 2800, 4071, 583, 3216, 3226, 3387, 6617, 6624, 6787]]
    assert (model.points(bodies, BODY_25[:1] + BODY_25[15:]) - vertices).abs().max() < 1e-4
    hips = model.points(bodies, ("left_hip", "right_hip", "between_hips"))[0]
    assert torch.allclose(hips[:2].mean(0), hips[2], atol=1e-5)


def test_smplx_hands_start_from_their_relaxed_mean_as_egobodys_fits_do(monkeypatch):
    arrays = model_arrays("smplx")
    arrays["weights"][0], arrays["hands_meanl"][2] = np.eye(55)[25], np.pi / 2  # the left index finger's first joint
    np.savez("SMPLX_FEMALE.npz", **arrays)
    monkeypatch.setenv("EGOPOSE_BODY_MODELS", ".")
    rest = BodyParameters(torch.zeros(1, 22, 3), torch.zeros(1, 3), torch.zeros(1, 10))
    knuckle = arrays["J_regressor"][25] @ arrays["v_template"]
    x, y, z = arrays["v_template"][0] - knuckle
    assert body_model("smplx", "female").mesh(rest).vertices[0, 0].numpy() - knuckle == pytest.approx(
        [-y, x, z], abs=1e-4
    )


def test_each_gender_gets_its_own_file_of_smpls_download(monkeypatch):
    monkeypatch.setenv("EGOPOSE_BODY_MODELS", ".")
    names = {"female": "basicModel_f_lbs_10_207_0_v1.0.0.pkl", "male": "basicmodel_m_lbs_10_207_0_v1.0.0.pkl"}
    for name in names.values():
        Path(name).write_bytes(pickle.dumps({}))
    for gender, name in names.items():
        with pytest.raises(EgoposeError, match=name):
            body_model("smpl", gender)


def test_missing_and_hostile_model_files(tmp_path):
    with pytest.raises(EgoposeError, match=r"register at https://smpl-x.*data/body_models/smplx/SMPLX_FEMALE.npz"):
        body_model("smplx", "female")

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    Path("data/body_models").mkdir(parents=True)
    Path("data/body_models/SMPL_MALE.pkl").write_bytes(pickle.dumps({"v_template": Payload()}))
    keys = ("v_template", "shapedirs", "posedirs", "J_regressor", "kintree_table", "weights", "f", "lmk_faces_idx")
    hands = ("hands_componentsl", "hands_componentsr", "hands_meanl", "hands_meanr", "lmk_bary_coords")
    np.savez("data/body_models/SMPLX_MALE.npz", **dict.fromkeys(keys + hands, np.array([Payload()])))
    for name in ("smpl", "smplx"):
        with pytest.raises(EgoposeError, match="plain"):
            body_model(name, "male")
    assert not (tmp_path / "ran").exists()


def test_anny_is_the_generators_body():
    posed = Body.person(7).pose(activities.perform("sit", np.random.default_rng(0), np.arange(3.0)))
    bodies = body_model().mesh(anny_parameters(posed, 7))
    assert np.abs(bodies.joints.numpy() - posed.bones[:, JOINT_BONES]).max() < 0.006
    assert np.median(np.linalg.norm(bodies.vertices.numpy() - posed.vertices, axis=-1)) < 0.004


def test_landmarks_are_where_their_names_say():
    rest = BodyParameters(torch.zeros(1, 22, 3), torch.zeros(1, 3), torch.zeros(1, 10))
    at = dict(zip(POINTS, body_model().points(rest, POINTS)[0], strict=True))
    assert at["nose"][2] > at["left_eye"][2] > at["left_ear"][2] and at["left_eye"][1] > at["nose"][1] > at["neck"][1]
    assert at["left_ear"][0] > at["left_eye"][0] > 0 > at["right_eye"][0]
    assert at["left_small_toe"][0] > at["left_big_toe"][0] and at["left_big_toe"][2] > at["left_heel"][2] + 0.2


def test_moving_and_mirroring_parameters_moves_and_mirrors_the_body():
    model, bodies, transform = body_model(), random_bodies(), vector_to_rigid(np.array([0.3, 2.0, -1.0, 1.0, 2.0, 3.0]))
    posed = model.pose(bodies)
    assert (
        np.abs(
            model.pose(model.moved(bodies, transform)).vertices.numpy() - moved(transform, posed.vertices.numpy())
        ).max()
        < 1e-5
    )
    labels = (
        BodyLabels(posed.joints[:1], bodies.rotations[:1], None)
        .mirrored(torch.tensor([True]))
        .turned(transform[:3, :3])
    )
    again, joints = model.pose(replace(bodies[:1], rotations=labels.rotations)).joints[0], labels.joints[0]
    assert ((again - again[0]) - (joints - joints[0])).abs().max() < 0.002
