"""Each recipe's input, rendered by the generator with a real device's noise. Each function gives the truth."""

import json
import pickle
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
import yaml

from egopose.bodies.registry import anny_model
from egopose.bodies.rig import BONES
from egopose.bodies.skeleton import BODY_25
from egopose.capture.boards import BoardSpec
from egopose.capture.gta_im import JOINTS
from egopose.geometry.calibrations import CALIBRATIONS
from egopose.geometry.camera import PinholeCamera
from egopose.geometry.distorted import DistortedCamera, camera_matrix
from egopose.geometry.rigid import looking_along, moved, rigid
from egopose.io.calibration import write_calibration
from egopose.io.images import write_image
from egopose.io.meshes import write_mesh
from egopose.io.tables import write_table
from egopose.recordings.hololens import TICKS_PER_SECOND, HeadsetView, write_views
from egopose.recordings.layout import KINECTS, ROLES
from egopose.synthesis import activities
from egopose.synthesis.dressing import dressed
from egopose.synthesis.egobody import detect
from egopose.synthesis.layout import Mount
from egopose.synthesis.meeting import headset_camera, kinect, meet
from egopose.synthesis.posture import UP, about
from egopose.synthesis.renderer import Lens, Person, Renderer
from egopose.synthesis.staging import stage
from tests.capture.rendered_boards import paint_board, with_noise


def acted(activity, seed, frames, fps):
    rng = np.random.default_rng(seed)
    with patch.object(activities, "choose_activity", lambda *_: activity):
        return rng, stage(rng, seed, np.arange(frames) / fps, [], Mount())


def aimed(eye, target):
    return rigid(looking_along(np.subtract(target, eye), -UP), eye)


def gta_im(folder, seed=0, frames=24, fps=10):
    """A camera circles a walker. Depth is 5 mm off, and joints 5 mm along each axis."""
    rng, staging = acted("walk", seed, frames, fps)
    camera, game_from_world = (
        PinholeCamera.create((480, 270), (290, 290), (239.5, 134.5)),
        rigid(np.eye(3), (-1500.0, 830, 41)),
    )
    renderer, near, far = Renderer(rng, staging.room, Lens(camera)), 0.15, 800.0
    spine = dict(zip((f"spine{n}" for n in range(5)), ("chest", "chest", "ribs", "waist", "pelvis"), strict=True))
    joints = staging.posed.bones[:, [BONES[spine.get(name, name)] for name in JOINTS]]
    poses = []
    for frame, pelvis in enumerate(staging.posed.bones[:, 0]):
        outward = about(UP, 2 * np.pi * frame / frames) @ (1.0, 0, 0.6)
        reach = np.nan_to_num(staging.room.casters.sight.distances(pelvis + 0.6 * UP, outward[None])[0], nan=9)
        poses.append(aimed(pelvis + 0.6 * UP + outward * min(0.8 * reach, 1.8), pelvis))
        seen = renderer.render(poses[-1], [Person(staging.outfit, staging.posed.vertices[frame])])
        z = (seen.depth_with_body + rng.normal(0, 0.005, seen.people.shape)) * camera.pixel_rays()[..., 2].numpy()
        codes = np.rint(50 * (far - near) / (near * far / np.where(seen.depth_with_body < 10, z, 700) - near)).astype(
            int
        )
        write_image(folder / f"{frame:05d}.jpg", seen.image)
        write_image(folder / f"{frame:05d}.png", np.dstack([codes >> 16, codes >> 8, codes]).astype(np.uint8))
        write_image(folder / f"{frame:05d}_id.png", seen.people * np.uint16(4866))
    in_camera = moved(np.linalg.inv(poses), joints)
    np.savez(
        folder / "info_frames.npz",
        joints_2d=camera.project(torch.from_numpy(in_camera)),
        joints_3d_cam=in_camera,
        joints_3d_world=moved(game_from_world, joints) + rng.normal(0, 0.005, joints.shape),
        intrinsics=[camera_matrix(camera)] * frames,
        world2cam_trans=np.linalg.inv(game_from_world @ poses).mT,
    )
    (folder / "info_frames.pickle").write_bytes(pickle.dumps([{"cam_near_clip": near}] * frames))
    return staging, game_from_world


def walk(folder, seed=0, frames=30, fps=10, height=512, activity="walk"):
    """frames/, masks/, lens.json and lengths.csv. Gives each frame's true scene depth."""
    rng, staging = acted(activity, seed, frames, fps)
    camera = CALIBRATIONS["sceneego"].resized((height * 5 // 4, height))
    renderer, depths, lengths = Renderer(rng, staging.room, Lens(camera)), {}, []
    for frame in range(frames):
        seen = staging.render(renderer, frame)
        write_image(folder / f"frames/img_{frame:06d}.jpg", seen.image)
        write_image(folder / f"masks/img_{frame:06d}.png", (seen.depth_with_body < seen.scene_depth) * np.uint8(255))
        depths[f"img_{frame:06d}"] = seen.scene_depth
    for name in ("rug", "tile"):  # things on the floor near the path, picked to about a pixel
        centre = staging.world_from_camera[frames // 2, :3, 3] * (1, 1, 0) + np.r_[rng.normal(0, 0.4, 2), 0]
        ends = centre + np.outer([-0.5, 0.5], about(UP, rng.uniform(0, 7))[0])
        for frame in (frames // 3, 2 * frames // 3):
            pixels = camera.project(torch.from_numpy(moved(np.linalg.inv(staging.world_from_camera[frame]), ends)))
            lengths.append([name, f"img_{frame:06d}.jpg", *(pixels.numpy().ravel() + rng.normal(0, 1, 4)).round(1), 1])
    write_table(folder / "lengths.csv", ["name", "frame", "u1", "v1", "u2", "v2", "metres"], lengths)
    write_calibration(folder / "lens.json", camera, {})
    return depths


def studio(folder, seed=0, poses=10, frames=4, nods=True):
    """Four cameras overhead. The board on the head is turned half round from its camera."""
    rng, staging = acted("stand", seed, frames, 25)
    boards = {
        "head_board": {"corners": [5, 4], "square": 0.06, "charuco": "4X4_50"},
        "board": {"corners": [6, 5], "square": 0.11, "charuco": "5X5_50"},
    }
    head_board, board = (BoardSpec(**spec).board() for spec in boards.values())
    head_from_ego, ego = rigid(about(UP, np.pi), np.array([0.12, 0.2, 0.22])), CALIBRATIONS["sceneego"]
    lens = DistortedCamera.from_opencv((1600, 1200), [[1500, 0, 805], [0, 1500, 590]], [-0.12, 0.05, 4e-4, -2e-4])
    places = {f"cam{n}": aimed(about(UP, n * np.pi / 2 + 0.6) @ (1.2, 0, 3.4), (0, 0, 1.5)) for n in range(4)}
    world_from_board, renderer = (
        rigid(np.diag([-1.0, 1, -1]), np.array([0.3, -0.95, 0.85])),
        Renderer(rng, staging.room, Lens(ego)),
    )

    def shoot(where, number, world_from_ego, fixed):
        for name, place in places.items():
            image = np.full((1200, 1600, 3), 110, np.uint8)
            for pattern, pose in [(board, world_from_board)] * fixed + [
                (head_board, world_from_ego @ np.linalg.inv(head_from_ego))
            ]:
                image = paint_board(image, pattern, lens, np.linalg.inv(place) @ pose)
            write_image(where / name / f"{number:05d}.jpg", with_noise(image, rng))

    for number in range(poses):
        turn = about(np.array([0.25 * nods, 0.25 * nods, 0.5]) * rng.uniform(-1, 1, 3)) @ np.diag([-1.0, 1, -1])
        pose = rigid(turn, rng.uniform((-0.25, -0.35, 1.4), (0.25, 0, 1.6)))
        image = paint_board(np.full((1024, 1280, 3), 110, np.uint8), board, ego, np.linalg.inv(pose) @ world_from_board)
        write_image(folder / f"hand_eye/ego/{number:05d}.jpg", with_noise(image, rng))
        shoot(folder / "hand_eye", number, pose, True)
    for frame in range(frames):
        write_image(folder / f"take/ego/img_{frame + 7:06d}.jpg", staging.render(renderer, frame).image)
        shoot(folder / "take", frame + 100, staging.world_from_camera[frame], False)
    np.savez(folder / "take/mocap.npz", joints=staging.posed.joints(), frames=100 + np.arange(frames))
    about_lens = {"size": list(lens.size), "camera_matrix": camera_matrix(lens), "distortion": lens.lens.tolist()}
    cameras = {name: about_lens | {"world_from_camera": place.tolist()} for name, place in places.items()}
    setup = {"head_camera": "sceneego", **boards, "cameras": cameras, "start": {"ego": 7, "ext": 100}}
    (folder / "studio.yaml").write_text(yaml.safe_dump(setup))
    return head_from_ego, staging.joints()


def rig(folder, seed=0, frames=8, fps=10):
    """Four Kinects and a HoloLens, each with a clock of its own. A flash, a board, and then two people."""
    rng, model, setup_frames, flash = np.random.default_rng(seed), anny_model(), 16, 2
    meeting = meet(rng, (2 * seed, 2 * seed + 1), np.arange(frames) / fps, [], 4)
    spec, device, coarse = {"corners": [7, 4], "square": 0.12}, kinect(720), kinect(270)
    board, device = BoardSpec(**spec).board(), type(device)(device.colour, coarse.depth, device.colour_from_depth)
    cast = list(zip(*(dressed(rng, model, getattr(meeting, role)) for role in ROLES), strict=True))
    points = [model.points(getattr(meeting, role), BODY_25).numpy() for role in ROLES]
    eyes, worlds_from_board = meeting.world_from_kinects[:, :3, 3], []
    for n in range(setup_frames):  # between two neighbouring Kinects in turn
        between = (eyes[n % 4] + eyes[(n + 1) % 4]) / 2
        middle = eyes.mean(0) * (1, 1, 0) + (between - eyes.mean(0)) * rng.uniform(-0.1, 0.2) + rng.normal(UP, 0.25)
        worlds_from_board.append(
            aimed(middle, 2 * middle - between) @ rigid(about(rng.normal(0, 0.08, 3)), -board.points().mean(0))
        )
    carried = [
        pose @ rigid(about(rng.normal(0, 0.08, 3)), rng.normal((0.36, 0.2, -2), 0.15)) for pose in worlds_from_board
    ]
    master_from_world, own_from_world = (
        np.linalg.inv(meeting.world_from_kinects[0]),
        rigid(about(rng.normal(0, 1, 3)), rng.normal(0, 1, 3)),
    )

    def film(camera, poses):
        """Each frame's picture, and once the people are in, the rendering and a detector's file."""
        renderer = Renderer(rng, meeting.room, Lens(camera.resized((480, 270))))
        empty = cv2.resize(renderer.render(poses[-1]).image // 2, camera.size)
        for n, pose in enumerate(poses):
            if n < setup_frames:
                image = paint_board(empty, board, camera, np.linalg.inv(pose) @ worlds_from_board[n])
                yield cv2.add(with_noise(image, rng), (90.0 * (n == flash),) * 3), None, None
                continue
            seen = renderer.render(pose, cast[n - setup_frames][: 1 + (camera is device.colour)])
            found = [detect(rng, camera, moved(np.linalg.inv(pose), own[n - setup_frames])) for own in points]
            for keypoints in found:  # one joint in twenty is far off
                keypoints[:, :2] += rng.normal(0, 60, (25, 2)) * (rng.random((25, 1)) < 0.05) * (keypoints[:, 2:] > 0)
            people = [{"pose_keypoints_2d": keypoints.ravel().tolist()} for keypoints in rng.permutation(found)]
            yield cv2.resize(seen.image, camera.size), seen, json.dumps({"people": people})

    offsets = {}
    for name, pose in zip(KINECTS, meeting.world_from_kinects, strict=False):
        first, offsets[name], times = int(rng.integers(500)) * (name != "master"), rng.uniform(0, 900), []
        device.write(folder / name), (folder / name / "keypoints").mkdir()
        depth = Renderer(rng, meeting.room, Lens(device.depth))
        for n, (image, seen, people) in enumerate(film(device.colour, [pose] * (setup_frames + frames))):
            if (name, n) == ("sub_2", setup_frames + 2):
                continue
            stem = f"frame_{first + n:05d}"
            times.append([first + n, offsets[name] + n / fps + rng.normal(0, 0.002)])
            write_image(folder / name / f"color/{stem}.jpg", image)
            if seen:
                (folder / name / f"keypoints/{stem}_keypoints.json").write_text(people)
                write_image(folder / name / f"masks/{stem}.png", (seen.people > 0) * np.uint8(255))
                distance = depth.render(pose @ device.colour_from_depth, cast[n - setup_frames]).depth_with_body
                noisy = (distance + rng.normal(0, 0.005, distance.shape)) * (distance < 10)
                write_image(folder / name / f"depth/{stem}.png", device.depth_codes(noisy))
        write_table(folder / name / "times.csv", ["frame", "seconds"], times)

    camera, poses, views = headset_camera(720), [*carried, *meeting.world_from_headset], {}
    (folder / "hololens/keypoints").mkdir(parents=True)
    for n, (image, _, people) in enumerate(film(camera, poses)):
        if n not in (0, 9, setup_frames + 5):  # it starts late, and drops frames
            stamp = 132_800_000_000_000_000 + round((n / fps + rng.normal(0, 0.005)) * TICKS_PER_SECOND)
            drift = rigid(about(rng.normal(0, 3e-4, 3)), rng.normal(0, 5e-4, 3))
            views[stamp] = HeadsetView(camera, own_from_world @ poses[n] @ drift)
            write_image(folder / f"hololens/color/{stamp}.jpg", image)
            if people:
                (folder / f"hololens/keypoints/{stamp}_keypoints.json").write_text(people)
    write_views(folder / "hololens/pv.txt", views)

    write_mesh(folder / "scene.ply", meeting.room.as_trimesh())
    picked = rng.uniform((-2, -2, 0), (2, 2, 1), (4, 3))
    pairs = np.c_[moved(master_from_world, picked), picked + rng.normal(0, 0.02, picked.shape)]
    write_table(folder / "scene_points.csv", ["x", "y", "z", "scene_x", "scene_y", "scene_z"], pairs.tolist())
    Path(folder / "rig.yaml").write_text(yaml.safe_dump({"board": spec, "scene": "room", "start_frame": setup_frames}))
    transforms = dict(zip(KINECTS, master_from_world @ meeting.world_from_kinects, strict=False))
    truth = {role: model.moved(getattr(meeting, role), master_from_world) for role in ROLES}
    offsets = {name: offset - offsets["master"] for name, offset in offsets.items()} | {
        "hololens": -1 / fps - offsets["master"]
    }
    return (
        transforms | {"scene": meeting.world_from_kinects[0]},
        master_from_world @ meeting.world_from_headset,
        offsets,
        truth,
    )
