"""The EgoGTA recipe: a GTA-IM sequence's body and scene, seen again from a camera on the head."""

import os
import pickle
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import roma
import torch
import trimesh

from egopose.bodies.anny import MODEL_FROM_BAKED
from egopose.bodies.files import to_arrays
from egopose.bodies.model import BodyModel, BodyParameters
from egopose.bodies.skeleton import BODY_JOINTS, indices
from egopose.capture.body_fitting import BodyFit
from egopose.capture.fitting_terms import contact_term, joints_term
from egopose.capture.fusion import fuse, open3d
from egopose.capture.gta_im import JOINTS, DepthFrame, GtaSequence
from egopose.capture.results import Result
from egopose.concurrency import prefetched
from egopose.datasets.layouts import OWN_CAMERA
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import Camera
from egopose.geometry.casting import Caster
from egopose.geometry.depth import MAX_DEPTH
from egopose.geometry.rigid import moved, rigid
from egopose.io.arrays import write_arrays
from egopose.io.calibration import write_calibration
from egopose.io.files import atomic, exclusive, remove_partial_writes, require_vacant
from egopose.io.images import write_exr, write_image
from egopose.io.mesh_colours import MeshColours
from egopose.io.meshes import write_mesh
from egopose.synthesis import materials
from egopose.synthesis.body import sceneego_joints
from egopose.synthesis.dressing import dressed
from egopose.synthesis.layout import Mount
from egopose.synthesis.posture import UP
from egopose.synthesis.renderer import Lens, Renderer, Rendering
from egopose.synthesis.solids import Mesh
from egopose.synthesis.staging import camera_on_head
from egopose.terminal import progress, say
from egopose.viz.layout import tile
from egopose.viz.maps import colour_depth
from egopose.viz.skeleton import draw_pose

MAX_FUSED_FRAMES = 400
FITTED = [name for name in JOINTS if name in BODY_JOINTS]
_ANKLE_HEIGHT = 0.08
_IMAGES, _NO_BODY, _POSES = "EgoGTAImages", "EgoGTAImages_no_body", "EgoGTA_network_input"
_OURS = ".egopose"
_BODY_COLOUR = np.array([255, 0, 0], np.uint8)


def capture_egogta(
    folder: Path, out: Path, model: BodyModel, camera: Camera, mount: Mount, fps: float, voxel: float, seed: int
) -> Result:
    """Adds the sequence to `out`, in EgoGTA's layout. Its files' world has the lowest floor at z = 0."""
    name, sequence = folder.resolve().name, GtaSequence(folder)
    require_vacant(out / _IMAGES / name)
    open3d()
    joints = sequence.joints[:, [JOINTS.index(joint) for joint in FITTED]]
    numbers = np.flatnonzero(np.isfinite(joints).all((1, 2)))
    if not len(numbers):
        raise EgoposeError(f"{folder} has no frame with finite joints; download it again.")
    # The game's coordinates run to thousands of metres, too many for float32.
    origin = np.r_[joints[numbers, 0, :2].mean(0), joints[numbers, :, 2].min() - _ANKLE_HEIGHT]
    joints = joints[numbers] - origin
    unreadable: list[int] = []
    scene = fuse(_depth_frames(sequence, rigid(np.eye(3), origin), unreadable), voxel)
    bodies = fit_sequence(model, joints, numbers / fps, scene)
    misses = (model.points(bodies, FITTED) - torch.from_numpy(joints)).norm(dim=-1)
    report = {
        "frames": len(numbers),
        "skipped": {"no pose": len(sequence.joints) - len(numbers), "unreadable depth frames": len(unreadable)},
        "body_model": model.name,
        "joint_error_mm": round(1000 * float(misses.mean()), 1),
        "triangles": len(scene.faces),
        "origin": origin.tolist(),
    }
    with exclusive(out):
        for top in (_IMAGES, _NO_BODY, _POSES):
            remove_partial_writes(out / top)
            if (out / top / name / _OURS).exists():
                shutil.rmtree(out / top / name)
            require_vacant(out / top / name)
        # The images' folder comes last, and makes the sequence whole; the others alone are a stopped run's.
        with (
            atomic(out / _IMAGES / name) as images,
            atomic(out / _NO_BODY / name) as scenes,
            atomic(out / _POSES / name) as poses,
        ):
            poses.mkdir()
            pictures = []
            frames = _film(np.random.default_rng([seed, *os.fsencode(name)]), model, bodies, scene, camera, mount)
            for row, (rendering, local) in enumerate(progress(frames, "Rendering", len(numbers))):
                stem = f"{numbers[row]:06d}"
                write_image(images / "img" / f"{stem}.png", rendering.image)
                write_image(images / "seg" / f"{stem}.png", rendering.people[..., None] * _BODY_COLOUR)
                for kind, depth in ((images, rendering.depth_with_body), (scenes, rendering.scene_depth)):
                    # A ray that meets nothing has mostly left through a hole in the mesh, so its depth is unknown.
                    write_exr(kind / "depth" / stem / "Image0001.exr", depth * (depth < MAX_DEPTH))
                (poses / f"{numbers[row]}.pkl").write_bytes(pickle.dumps({"joint_3d_local": local}, protocol=4))
                if row % -(-len(numbers) // 4) == 0:
                    pictures.append(
                        [
                            draw_pose(rendering.image, torch.from_numpy(local), camera),
                            colour_depth(rendering.scene_depth),
                        ]
                    )
            result = Result(report, tile(list(zip(*pictures, strict=True)), 256))
            result.write(images)
            write_mesh(images / "scene.ply", scene)
            write_arrays(images / "bodies.npz", format_version=1, frames=numbers, **to_arrays(bodies, model.name))
            write_calibration(images / OWN_CAMERA, camera, {})
            for partial in (scenes, poses):
                (partial / _OURS).touch()
    return result


def fit_sequence(model: BodyModel, joints: np.ndarray, times: np.ndarray, scene: trimesh.Trimesh) -> BodyParameters:
    """To the joints `FITTED`, and then also to the ground."""
    caster, fit, term = (
        Caster(scene.vertices, scene.faces),
        BodyFit(model, FITTED, joints, times),
        joints_term(FITTED, joints),
    )
    fit.improve([term], 80)
    fit.improve([term, contact_term(fit, lambda points: points[..., 2] - caster.distances(points, -UP))], 120)
    return fit.parameters()


def _depth_frames(sequence: GtaSequence, game_from_world: np.ndarray, unreadable: list[int]) -> Iterator[DepthFrame]:
    def read(number: int) -> DepthFrame | None:
        try:
            frame = sequence.without_person(number)
        except UnreadableFile as error:
            say(f"Skipping a frame: {error}")
            unreadable.append(number)
            return None
        return DepthFrame(frame.image, frame.depth, frame.camera, frame.camera_from_world @ game_from_world)

    numbers = range(0, len(sequence.joints), -(-len(sequence.joints) // MAX_FUSED_FRAMES))
    return (frame for frame in progress(prefetched(read, numbers), "Fusing depth", len(numbers)) if frame)


def _film(
    rng: np.random.Generator,
    model: BodyModel,
    bodies: BodyParameters,
    scene: trimesh.Trimesh,
    camera: Camera,
    mount: Mount,
) -> Iterator[tuple[Rendering, np.ndarray]]:
    head = np.eye(3)
    for joint in indices("pelvis", "waist", "ribs", "chest", "neck", "head"):
        head = head @ roma.rotvec_to_rotmat(bodies.rotations[:, joint].double()).numpy()
    eyes = model.points(bodies, ("left_eye", "right_eye")).mean(1).numpy()
    poses = camera_on_head(rng, head @ MODEL_FROM_BAKED, eyes, mount)
    joints = moved(np.linalg.inv(poses), sceneego_joints(model.pose(bodies, np.s_[:0]).joints.numpy())).astype(
        np.float32
    )
    room = Mesh.scanned(scene, MeshColours.of([scene], linear=False)).painted_if_bare(materials.flooring(rng))
    renderer = Renderer(rng, room, Lens(camera))
    for pose, person, local in zip(poses, dressed(rng, model, bodies), joints, strict=True):
        yield renderer.render(pose, [person]), local
