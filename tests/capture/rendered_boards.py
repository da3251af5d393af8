"""Boards seen through a known lens, with a real sensor's blur and noise."""

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from egopose import FisheyeCamera
from egopose.geometry.fisheye import odd_polynomial
from egopose.geometry.rigid import moved

SQUARE_PIXELS = 60


def wide_lens(scale=1.0):
    """200° across its image circle, off centre, with pixels not quite square."""
    lens = FisheyeCamera.from_lens(
        (1280, 1024),
        (652.3, 505.8),
        np.diag([287.0, 287.9]),
        lambda a: odd_polynomial(a, [0.012, -0.0035, 0.0002, -0.00002]),
    )
    return lens.resized((round(1280 * scale), round(1024 * scale)))


def texture(board, legacy=False):
    size = [(count + 1) * SQUARE_PIXELS for count in (board.columns, board.rows)]
    if board.dictionary:
        squares = board.charuco(legacy).generateImage(size)
    else:
        squares = np.uint8((np.indices(size[::-1]) // SQUARE_PIXELS).sum(0) % 2 * 255)
    return np.pad(squares, SQUARE_PIXELS, constant_values=255)


def board_poses(rng, count, widest=82):
    """Camera-from-board rotations, and the boards' middles, spiralling out to the rim."""
    for n in range(count):
        angle = np.radians(widest * min(1, 1.25 * n / count))
        towards = Rotation.from_euler("ZY", [2.4 * n, angle])
        turn = Rotation.from_euler("z", np.pi / 2) * Rotation.from_rotvec(rng.normal(0, 0.2, 3))
        yield towards * turn, towards.apply([0, 0, rng.uniform(7.5, 9.5)])


def render_board(board, camera, rotation, middle, rng, rays=None):
    """Lengths are in squares. `rays` are those of the camera at twice its size."""
    rays = fine_rays(camera) if rays is None else rays
    picture, eye = texture(board), rotation.inv().apply(-middle).astype(np.float32)
    local = cv2.transform(rays, rotation.inv().as_matrix())
    reach = -eye[2] / np.where(local[..., 2] > 1e-3, local[..., 2], 1e-3)
    u, v = ((eye[a] + reach * local[..., a]) * SQUARE_PIXELS + (picture.shape[1 - a] - 1) / 2 for a in range(2))
    seen = cv2.remap(picture, u.clip(-9, 3e4), v.clip(-9, 3e4), cv2.INTER_LINEAR, borderValue=120)
    seen[local[..., 2] <= 1e-3] = 120
    seen[rays[..., 2] < np.cos(np.radians(100))] = 0
    grey = cv2.GaussianBlur(cv2.resize(seen, camera.size, interpolation=cv2.INTER_AREA), (0, 0), 0.7)
    noisy = 20 + 0.8 * grey + 2 * rng.standard_normal(grey.shape, np.float32)
    return np.dstack([noisy.clip(0, 255).astype(np.uint8)] * 3)


def fine_rays(camera):
    rays = camera.resized((2 * camera.size[0], 2 * camera.size[1])).pixel_rays()
    return rays.where(camera.sees(rays)[..., None], torch.tensor([0.0, 0.0, -1.0])).numpy()


def paint_board(image, board, camera, camera_from_board):
    """Over `image`, at three samples a pixel each way. The board's back is not drawn."""
    picture, (left, top), eye = texture(board), (-2 * board.square,) * 2, np.linalg.inv(camera_from_board)[:3, 3]
    across, down = (np.linspace(left, left + side / SQUARE_PIXELS * board.square, 8) for side in picture.shape[::-1])
    outline = torch.from_numpy(moved(camera_from_board, np.dstack(np.meshgrid(across, down, [0.0])).reshape(-1, 3)))
    pixels = camera.project(outline).numpy()
    low, high = np.floor(pixels.min(0) - 3).clip(0).astype(int), np.minimum(pixels.max(0) + 4, camera.size).astype(int)
    if eye[2] > 0 or not camera.sees(outline).all() or (high <= low).any():
        return image
    size = tuple((high - low).tolist())
    coarse = camera.cropped(*low, size).resized((size[0] // 3 + 1, size[1] // 3 + 1))
    rays = coarse.pixel_rays().numpy() @ camera_from_board[:3, :3]
    at = (eye[:2] - rays[..., :2] * eye[2] / rays[..., 2:].clip(1e-6) - (left, top)) / board.square * SQUARE_PIXELS
    at = cv2.resize(np.float32(at - 0.5).clip(-3e4, 3e4), (3 * size[0], 3 * size[1]))
    layers = np.dstack([30 + 0.75 * picture, np.ones_like(picture)]).astype(np.float32)
    seen = cv2.remap(layers, at, None, cv2.INTER_LINEAR)
    shade, cover = np.dsplit(cv2.GaussianBlur(cv2.resize(seen, size, interpolation=cv2.INTER_AREA), (0, 0), 0.7), 2)
    image, region = image.copy(), np.s_[low[1] : high[1], low[0] : high[0]]
    image[region] = image[region] * (1 - cover) + shade
    return image


def with_noise(image, rng):
    grain = rng.integers(0, 8, image.shape[:2], np.uint8)[..., None]
    return cv2.add(image, np.repeat(grain, 3, 2))
