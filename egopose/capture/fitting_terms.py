"""What a body is fitted to: 3D joints, 2D joints, points on its surface, and the ground."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import trimesh
from jaxtyping import Float
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize

from egopose.bodies.skeleton import BODY_25, indices, sources_of
from egopose.capture.body_fitting import MAX_GAP, BodyFit, Posed, Term, robust
from egopose.synthesis.dressing import surface_of

# The usual error of each kind of evidence, in metres and radians.
JOINT_ERROR, SURFACE_ERROR, CONTACT_ERROR, RAY_ERROR = 0.01, 0.03, 0.01, 0.006
CLOTHING = 0.01
FARTHEST_SURFACE = 0.12
SURFACE_VERTICES = 600
PLANTED_SPEED, PLANTED_HEIGHT = 0.25, 0.14
_SOLES = [indices(*(f"{side}_{point}" for point in ("big_toe", "small_toe", "heel"))) for side in ("left", "right")]


def joints_term(names: Sequence[str], joints: Float[np.ndarray, "frames names 3"]) -> Term:
    """NaN is unknown."""
    targets, sources = torch.tensor(joints).float(), torch.tensor([*map(sources_of, names)])
    known, targets = targets.isfinite().all(-1), targets.nan_to_num()

    def term(posed: Posed) -> Tensor:
        return (robust(((posed.points[:, sources].mean(2) - targets) / JOINT_ERROR).square().sum(-1)) * known).sum()

    return term


def keypoints_term(
    origins: Float[np.ndarray, "frames views 3"],
    rays: Float[np.ndarray, "frames 25 views 3"],
    confidence: Float[np.ndarray, "frames 25 views"],
) -> Term:
    """BODY_25 detections, as rays in the world."""
    eyes, seen, weights = (torch.tensor(values).float() for values in (origins, rays, confidence))
    sources = torch.tensor([*map(sources_of, BODY_25)])

    def term(posed: Posed) -> Tensor:
        towards = normalize(posed.points[:, sources].mean(2)[:, :, None] - eyes[:, None], dim=-1)
        return (robust(((towards - seen) / RAY_ERROR).square().sum(-1)) * weights).sum()

    return term


def surface_term(fit: BodyFit, clouds: Sequence[Float[np.ndarray, "points 3"]]) -> tuple[Term, Tensor]:
    """Each frame's points against the tangent planes of their nearest vertices, as the body now stands."""
    chosen, surface = _spread_vertices(fit), surface_of(fit.model)
    parameters, shape = fit.parameters(), (len(clouds), len(chosen))
    targets, normals, weights = np.zeros((*shape, 3)), np.zeros((*shape, 3)), np.zeros(shape)
    for frame, cloud in enumerate(clouds):
        vertices = fit.model.pose(parameters[frame : frame + 1]).vertices[0].numpy()
        normals[frame] = surface.normals(vertices)[chosen]
        distances, nearest = KDTree(vertices[chosen]).query(cloud.reshape(-1, 3))
        near = distances < FARTHEST_SURFACE
        counts = np.bincount(nearest[near], minlength=len(chosen))
        np.add.at(targets[frame], nearest[near], cloud[near] / counts[nearest[near], None])
        weights[frame] = counts.clip(max=3) / 3
    points, outward, trust = (torch.tensor(values).float() for values in (targets, normals, weights))

    def term(posed: Posed) -> Tensor:
        gaps = ((points - posed.vertices) * outward).sum(-1) - CLOTHING
        return (robust((gaps / SURFACE_ERROR).square()) * trust).sum()

    return term, torch.from_numpy(chosen)


def contact_term(fit: BodyFit, ground: Callable[[np.ndarray], np.ndarray]) -> Term:
    """A foot that is low and still lies on the ground and does not slide; none is below it. z is up.

    `ground` gives the height under points, or NaN.
    """
    ankles = fit.posed().points[:, indices("left_ankle", "right_ankle")].numpy()
    heights, times = ground(ankles), fit.times.numpy()
    speed = np.linalg.norm(np.gradient(ankles, times, axis=0), axis=-1) if len(times) > 1 else 0
    planted = torch.from_numpy((speed < PLANTED_SPEED) & (ankles[..., 2] - heights < PLANTED_HEIGHT))[..., None]
    stays = planted[1:] & planted[:-1] & (fit.times.diff() < MAX_GAP)[:, None, None]
    level = torch.tensor(np.nan_to_num(heights, nan=-1e3)).float()[..., None]

    def term(posed: Posed) -> Tensor:
        soles = posed.points[:, torch.tensor(_SOLES)]
        above = (soles[..., 2] - level) / CONTACT_ERROR
        slides = (soles.diff(dim=0) / CONTACT_ERROR).square().sum(-1)
        return (robust(above.square()) * (planted | (above < 0))).sum() + (robust(slides) * stays).sum()

    return term


def _spread_vertices(fit: BodyFit) -> np.ndarray:
    """Evenly over the surface, where the mesh itself crowds the face and the hands."""
    mesh = trimesh.Trimesh(fit.model.vertex_blends[0].numpy(), fit.model.faces, process=False)
    used = np.unique(fit.model.faces)
    samples = trimesh.sample.sample_surface(mesh, SURFACE_VERTICES, seed=0)[0]
    return np.unique(used[KDTree(mesh.vertices[used]).query(samples)[1]])
