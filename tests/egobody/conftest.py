import pickle
import shutil

import numpy as np
import pytest

from egopose.synthesis.egobody import synthesize_egobody
from tests.bodies.model_files import write_models


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """One recording of six frames in each split, from a HoloLens and three Kinects."""
    root = tmp_path_factory.mktemp("rendered")
    synthesize_egobody(
        root, workers=1, frames=18, sequence_frames=6, fps=10, height=270, kinects=3, loose_clothes=False, seed=3
    )
    return root


@pytest.fixture(scope="session")
def download(rendered, tmp_path_factory):
    """As the real release: SMPL and SMPL-X fits, dropped, empty and stray frames, shuffled rows, a missing view."""
    top, rng = tmp_path_factory.mktemp("download"), np.random.default_rng(0)
    root = shutil.copytree(rendered, top / "EgoBody" / "release")
    write_models(top / "models")
    for folder in list(root.glob("anny_*")):
        for model, details in (
            ("smpl", {}),
            ("smplx", {"left_hand_pose": 12, "right_hand_pose": 12, "pose_embedding": 32}),
        ):
            for file in shutil.copytree(folder, root / folder.name.replace("anny", model)).rglob("000.pkl"):
                fit = pickle.loads(file.read_bytes()) | {
                    key: np.zeros((1, n), np.float32) for key, n in details.items()
                }
                fit["body_pose"] = np.pad(fit["body_pose"], ((0, 0), (0, 6 * (model == "smpl"))))
                file.write_bytes(pickle.dumps(fit | {"gender": "neutral"}, protocol=2))
        shutil.rmtree(folder)
    for file in root.glob("egocentric_color/*/*/*.npz"):
        arrays = dict(np.load(file))
        if "valid" in arrays and "_00000/" in file.as_posix():
            arrays["valid"][:2] = False
        order = rng.permutation(len(arrays["imgname"]))
        np.savez(file, **{key: values[order] for key, values in arrays.items()})
    next(root.glob("egocentric_color/*_00001/*/PV/*_frame_00002.jpg")).unlink()
    for folder in root.glob("*_interactee_test/*/*/results/frame_00004"):
        shutil.rmtree(folder)
    for folder in root.glob("kinect_*/*_00001/sub_2"):
        shutil.rmtree(folder)
    first = next(root.glob("kinect_color/*_00001/master/frame_00001.jpg"))
    first.rename(first.with_name("frame_00007.jpg"))
    return top


@pytest.fixture
def release(download, monkeypatch):
    monkeypatch.setenv("EGOPOSE_BODY_MODELS", str(download / "models"))
    return download
