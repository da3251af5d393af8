"""Meshes in the forms that Blender and scanning apps export."""

from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from egopose import EgoposeError
from egopose.io.meshes import read_coloured_mesh, read_mesh

QUARTERS = np.uint8([[[250, 0, 0], [0, 250, 0]], [[0, 0, 250], [90, 90, 90]]])
CORNERS = ("-4 -4 0", "4 -4 0", "4 4 0", "-4 4 0")


def write_floor(material="", vertex_colour="", tiles=1):
    Path("scans/maps").mkdir(parents=True)
    Image.fromarray(QUARTERS.repeat(8, 0).repeat(8, 1)).save("scans/maps/floor.png")
    Path("scans/floor.mtl").write_text(f"newmtl floor\n{material}\n")
    lines = ["mtllib floor.mtl", "usemtl floor"] if material else []
    lines += [f"v {corner} {vertex_colour}" for corner in CORNERS]
    lines += [f"vt {u * tiles} {v * tiles}" for u, v in ((0, 0), (1, 0), (1, 1), (0, 1))]
    Path("scans/floor.obj").write_text("\n".join([*lines, "f 1/1 2/2 3/3 4/4\n"]))
    return Path("scans/floor.obj")


@pytest.mark.parametrize(
    "form",
    [
        {"material": "Kd 0.8 0.4 0.2"},
        {"vertex_colour": "0.8 0.4 0.2"},
        {"material": "Kd 0.8 0.8 0.8", "vertex_colour": "0.8 0.4 0.2"},
    ],
)
def test_an_obj_with_texture_coordinates_and_no_texture_keeps_its_colour(form):
    assert (read_mesh(write_floor(**form)).visual.vertex_colors[:, :3] == (204, 102, 51)).all()


def test_a_mesh_without_colours_has_none():
    assert read_coloured_mesh(write_floor()).colours is None


@pytest.mark.parametrize("name", ["maps/floor.png", "maps\\floor.png"])
def test_a_texture_is_read_between_the_vertices(name):
    mesh = read_coloured_mesh(write_floor(f"Kd 0.5 0.5 0.5\nmap_Kd {name}"))
    corners = np.lexsort(mesh.shape.vertices.T)[None]
    for (row, column), colour in zip(np.ndindex(2, 2), QUARTERS.reshape(4, 3), strict=True):
        right, up = 0.25 + column / 2, 0.75 - row / 2
        shares = np.outer([1 - up, up], [1 - right, right]).reshape(1, 4)
        assert 255 * mesh.colours.at(corners, shares)[0] ** (1 / 2.2) == pytest.approx(colour, abs=0.1)


def test_gltf_multiplies_linear_colours_and_shares_a_texture_between_instances():
    material = PBRMaterial(baseColorFactor=[0.2, 1, 1, 1.0], baseColorTexture=Image.new("RGB", (4100, 4), "white"))
    box = trimesh.creation.box()
    box.visual = TextureVisuals(uv=np.zeros((8, 2)), material=material)
    box.visual.vertex_attributes["color"] = np.tile(np.uint8([255, 51, 255, 255]), (8, 1))
    scene = trimesh.Scene({"box": box})
    scene.graph.update("copy", geometry="box", matrix=trimesh.transformations.translation_matrix([5, 0, 0]))
    scene.export("room.glb")
    mesh = read_coloured_mesh(Path("room.glb"))
    assert mesh.shape.extents.tolist() == [6, 1, 1] and (mesh.colours.at_vertices() == (123, 123, 255)).all()
    assert [texture.shape[1] for texture in mesh.colours.textures] == [1367]


def test_frames_show_the_texture_and_a_missing_one_is_named(cli):
    floor = write_floor("map_Kd maps/floor.png", tiles=8)
    options = ("--frames", 1, "--image-height", 64, "--no-wearer", "--scenes", "scans", "--scene-up", "z")
    Path("scans/maps").rename("maps")
    assert cli("synthesize", "--out", "set", *options, ok=False).fails_with("floor.obj", "maps/floor.png")
    assert len(read_mesh(floor).faces) == 2  # its shape is enough elsewhere
    Path("maps").rename("scans/maps")
    cli("synthesize", "--out", "set", *options)
    pixels = np.asarray(Image.open(next(Path("set").rglob("*.jpg"))), float)[16:48, 24:56].reshape(-1, 3)
    assert all((pixels[:, channel] > 0.55 * pixels.sum(1)).mean() > 0.05 for channel in range(3))


def test_vertices_that_were_not_decompressed_are_refused():
    scene, zeros = trimesh.Scene(), trimesh.Trimesh(np.zeros((3, 3)), [[0, 1, 2]], process=False)
    scene.add_geometry(zeros, transform=trimesh.transformations.translation_matrix([5, 0, 0]))
    scene.export("room.glb")
    with pytest.raises(EgoposeError, match="compressed"):
        read_mesh(Path("room.glb"))


def test_a_gltf_without_its_buffer_names_it():
    trimesh.creation.box().export("room.gltf")
    for buffer in Path().glob("*.bin"):
        buffer.unlink()
    with pytest.raises(EgoposeError, match=r"needs .*\.bin"):
        read_mesh(Path("room.gltf"))
