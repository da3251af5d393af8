"""Bake anny's adults into assets/bodies.npz: `pip install ".[bake]"; python -m egopose.bodies.bake`.

anny takes most of a minute and 790 MB to load for the first time. The baked file holds what the
renderer needs of it: a lighter mesh, skin weights on our rig, and 2,000 people in a linear basis.
"""

import numpy as np
import torch
import trimesh
from scipy.spatial import KDTree

from egopose.bodies.anny import BODIES_FILE
from egopose.bodies.rig import ANNY_SOURCES
from egopose.io.files import atomic

PEOPLE = 2000
COMPONENTS = 24
FACES = 8000
HEIGHTS = (1.5, 2.0)


def bake() -> None:
    import anny
    import fast_simplification

    model = anny.Anny(skinning_method="lbs", phenotypes="all").to(dtype=torch.float32)
    sources = [[model.bone_labels.index(name) for name in names] for names in ANNY_SOURCES]
    rng = np.random.default_rng(0)
    shapes = [model(phenotype_kwargs=_phenotypes(rng, model.phenotype_labels)) for _ in range(PEOPLE // 100)]
    vertices = torch.cat([shape["rest_vertices"] for shape in shapes]).numpy()
    bones = torch.cat([shape["rest_bone_heads"] for shape in shapes]).numpy()[:, [s[0] for s in sources]]

    mean = vertices.mean(0)
    skin = max(trimesh.Trimesh(mean, model.faces).split(only_watertight=False), key=lambda part: part.area)
    corners, faces = fast_simplification.simplify(skin.vertices, skin.faces, target_count=FACES)
    kept = KDTree(mean).query(corners)[1]
    weights = torch.zeros(len(mean), model.bone_count)
    weights = weights.scatter_add(1, model.vertex_bone_indices, model.vertex_bone_weights).numpy()[kept]

    points = np.concatenate([vertices[:, kept] + (corners - mean[kept]), bones], 1)
    points[..., 2] -= vertices[..., 2].min(1, keepdims=True)
    heights = np.ptp(vertices[..., 2], axis=1)
    points *= (np.clip(heights, *HEIGHTS) / heights)[:, None, None]
    left, strengths, basis = np.linalg.svd((points - points.mean(0)).reshape(PEOPLE, -1), full_matrices=False)
    with atomic(BODIES_FILE) as partial:
        np.savez_compressed(
            partial,
            mean=points.mean(0).astype(np.float32),
            basis=basis[:COMPONENTS].astype(np.float16),
            people=(left * strengths)[:, :COMPONENTS].astype(np.float32),
            faces=faces.astype(np.int32),
            skin_weights=np.stack([weights[:, group].sum(1) for group in sources], 1).astype(np.float16),
        )


def _phenotypes(rng: np.random.Generator, labels: list[str], count: int = 100) -> dict[str, torch.Tensor]:
    values = {label: rng.uniform(0.05, 1, count) for label in labels}
    values["gender"] = rng.beta(0.4, 0.4, count)
    values["age"] = rng.uniform(0.67, 1, count)
    values["cupsize"] = rng.uniform(0.2, 0.7, count)
    # anny's adult men stand about 1.35 + 1.09·height metres, and its women 0.13 m less.
    stature = 1.8 - 0.13 * values["gender"] + rng.normal(0, 0.085, count)
    values["height"] = (stature - 1.35 + 0.13 * values["gender"]).clip(0) / 1.09
    return {label: torch.tensor(value, dtype=torch.float32) for label, value in values.items()}


if __name__ == "__main__":
    bake()
