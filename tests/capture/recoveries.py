"""Each recipe from its command, in the working directory, and how far it lands from the truth."""

import json
from pathlib import Path

import numpy as np
import torch

from egopose.bodies.anny import JOINT_BONES
from egopose.bodies.model import BodyParameters
from egopose.bodies.registry import anny_model
from egopose.capture.fusion import open3d
from egopose.datasets.registry import open_dataset
from egopose.geometry.rigid import separation
from egopose.io.images import read_exr
from egopose.io.meshes import read_mesh
from egopose.recordings.layout import ROLES
from tests.capture import footage
from tests.pages import commands


def documented(recipe):
    return next(command for command in commands("capturing.md") if command[:2] == ["capture", recipe])


def report_in(folder):
    return json.loads(Path(folder, "capture.json").read_text())


def egogta(cli, seed):
    staging, game_from_world = footage.gta_im(Path("GTA-IM/2020-05-21-13-54-43"), seed)
    cli(*documented("egogta"), "--fps=10", "--image-height=256")
    folder = Path("data/egogta/EgoGTAImages/2020-05-21-13-54-43")
    shift = report_in(folder)["origin"] - game_from_world[:3, 3]
    stored = {key: torch.from_numpy(value) for key, value in np.load(folder / "bodies.npz").items()}
    rotations = torch.cat([stored["global_orient"], stored["body_pose"]], 1).reshape(-1, 22, 3)
    joints = anny_model().pose(BodyParameters(rotations, stored["transl"], stored["betas"])).joints.numpy() + shift
    room = open3d().t.geometry.RaycastingScene()
    room.add_triangles(staging.room.vertices, staging.room.faces.astype(np.uint32))
    gaps = room.compute_distance(np.float32(read_mesh(folder / "scene.ply").vertices + shift)).numpy()
    return {
        "joints_mm": 1000 * np.linalg.norm(joints - staging.posed.bones[:, JOINT_BONES], axis=-1).mean(),
        "mesh_mm": 1000 * gaps.mean(),
        "mesh_99th_percentile_mm": 1000 * np.percentile(gaps, 99),
    }


def scene(cli, seed, *options):
    depths = footage.walk(Path(), seed)
    cli(*documented("scene"), *options)
    errors, covered = [], []
    for file in Path("data/egopw_scene/me/kitchen/depths").glob("*/Image0001.exr"):
        found, truth = read_exr(file), depths[file.parent.name]
        known = (truth > 0) & (truth < 10)
        errors.append((np.abs(found - truth) / truth.clip(1e-6))[known & (found > 0)].mean())
        covered.append((found[known] > 0).mean())
    return {"registered": len(errors) / len(depths), "abs_rel": np.mean(errors), "pixels_with_depth": np.mean(covered)}


def studio(cli, seed):
    head_from_ego, joints = footage.studio(Path("take_01"), seed)
    cli(*documented("studio"))
    found = np.array(report_in("data/sceneego/SceneEgo_test/take_01")["head_from_ego"])
    frames = open_dataset("sceneego").index("test").frames
    millimetres, degrees = separation(found, head_from_ego)
    misses = [np.linalg.norm(frame.joints - joints[frame.number - 7], axis=1).mean() for frame in frames]
    return {
        "mount_mm": millimetres,
        "mount_degrees": degrees,
        "joints_mm": 1000 * np.mean(misses),
        "frames": len(frames),
    }


def egobody(cli, seed):
    transforms, headset, offsets, bodies = footage.rig(Path("meeting_01"), seed)
    cli(*documented("egobody"))
    recording, report = (
        open_dataset("egobody").recording("meeting_01"),
        report_in("data/egobody/calibrations/meeting_01"),
    )
    kinects = separation(
        *(np.array([poses(v) for v in recording.kinects]) for poses in (recording.transform, transforms.get))
    )
    views, start = recording.views("hololens"), recording.layout.frames[0]
    glasses = separation(
        np.linalg.inv([v.camera_from_master for v in views.values()]), headset[[n - start for n in views]]
    )
    misses = []
    for role in ROLES:
        numbers, fits = recording.fits(role)
        truth = anny_model().pose(bodies[role]).joints[[n - start for n in numbers]]
        misses.append((anny_model().pose(fits).joints - truth).norm(dim=-1).mean().item())
    return {
        "kinects_mm": kinects[0].max(),
        "kinects_degrees": kinects[1].max(),
        "hololens_mm": glasses[0].mean(),
        "hololens_degrees": glasses[1].mean(),
        **dict(
            zip(
                ("scene_mm", "scene_degrees"),
                separation(recording.transform("scene"), transforms["scene"]),
                strict=True,
            )
        ),
        "clocks_ms": 1000 * max(abs(report["clock_offsets_s"][name] - offset) for name, offset in offsets.items()),
        "joints_mm": 1000 * max(misses),
    }
