"""Finding the corners of a checkerboard or a ChArUco board."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float
from pydantic import Field

from egopose.errors import EgoposeError, choose
from egopose.io.images import Rgb
from egopose.io.records import Record

MIN_CORNERS = 10
MIN_AGREEMENT = 0.8


@dataclass(frozen=True)
class BoardView:
    points: Float[np.ndarray, "corners 3"]
    """On the board, whose plane is z = 0."""
    pixels: Float[np.ndarray, "corners 2"]


@dataclass(frozen=True)
class Board:
    columns: int
    rows: int
    """Of inner corners: one fewer than the squares each way."""
    square: float = 1.0
    dictionary: str | None = None
    """Makes it a ChArUco board, which may be partly out of view."""
    marker_share: float = 0.75

    def __post_init__(self) -> None:
        if not (3 <= self.columns <= 50 and 3 <= self.rows <= 50):
            raise EgoposeError(f"A board of {self.columns}×{self.rows} inner corners is outside 3×3 to 50×50.")

    def points(self) -> Float[np.ndarray, "corners 3"]:
        rows, columns = np.divmod(np.arange(self.rows * self.columns), self.columns)
        return np.stack([columns, rows, 0 * rows], 1) * float(self.square)

    def find(self, image: Rgb) -> BoardView | None:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if self.dictionary:
            return self._find_charuco(grey)
        size = self.columns, self.rows
        found, pixels = cv2.findChessboardCornersSB(grey, size, flags=cv2.CALIB_CB_EXHAUSTIVE)
        if not found:  # the older detector copes with other distortions
            found, pixels = cv2.findChessboardCorners(
                grey, size, flags=cv2.CALIB_CB_ADAPTIVE_THRESH + cv2.CALIB_CB_FAST_CHECK
            )
        return BoardView(self.points(), self._in_order(grey, _refined(grey, pixels))) if found else None

    def _in_order(self, grey: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Seen from the front, and with a dark first square, so that every view numbers the corners alike."""
        grid = pixels.reshape(self.rows, self.columns, 2)
        if np.linalg.det([grid[0, 1] - grid[0, 0], grid[1, 0] - grid[0, 0]]) < 0:
            grid = grid[::-1]
        u, v = np.moveaxis((grid[:-1, :-1] + grid[1:, 1:]) / 2, -1, 0).round().astype(int)
        shades = grey[v.clip(0, len(grey) - 1), u.clip(0, grey.shape[1] - 1)]
        like_first = np.indices(shades.shape).sum(0) % 2 == 0
        starts_light = shades[like_first].mean() > shades[~like_first].mean()
        return (grid[::-1, ::-1] if starts_light else grid).reshape(-1, 2).copy()

    def charuco(self, legacy: bool = False) -> cv2.aruco.CharucoBoard:
        """Before 4.6, OpenCV began an even number of rows with a marker, and many printed boards still do."""
        names = {
            name[5:]: getattr(cv2.aruco, name) for name in dir(cv2.aruco) if name.startswith("DICT_") and name.isupper()
        }
        chosen = choose(names, str(self.dictionary).upper().removeprefix("DICT_"), "ArUco dictionary")
        squares = self.columns + 1, self.rows + 1
        board = cv2.aruco.CharucoBoard(squares, 1.0, self.marker_share, cv2.aruco.getPredefinedDictionary(chosen))
        board.setLegacyPattern(legacy)
        return board

    def _find_charuco(self, grey: np.ndarray) -> BoardView | None:
        layouts = self.charuco(), self.charuco(legacy=True)
        markers, marker_ids, _ = cv2.aruco.ArucoDetector(layouts[0].getDictionary()).detectMarkers(grey)
        if marker_ids is None:
            return None
        agreements = [_agreement(layout, np.reshape(markers, (-1, 4, 2)), marker_ids.ravel()) for layout in layouts]
        if max(agreements) < MIN_AGREEMENT:
            return None
        layout, settings = layouts[np.argmax(agreements)], cv2.aruco.CharucoParameters()
        settings.checkMarkers = False  # that test assumes straight lines
        detector = cv2.aruco.CharucoDetector(layout, settings)
        pixels, ids, _, _ = detector.detectBoard(grey, markerCorners=markers, markerIds=marker_ids)
        if ids is None or len(ids) < MIN_CORNERS or layout.checkCharucoCornersCollinear(ids):
            return None
        return BoardView(self.points()[ids.ravel().astype(int)], _refined(grey, pixels))


class BoardSpec(Record):
    """A board whose pose is wanted, as a set-up file describes it."""

    corners: tuple[int, int]
    square: float = Field(gt=0.002, lt=1)
    """Metres."""
    charuco: str | None = None
    marker_share: float = Field(0.75, gt=0.1, lt=0.95)

    def board(self) -> Board:
        if not self.charuco and sum(self.corners) % 2 == 0:
            raise EgoposeError(
                "A board of {}×{} corners looks the same upside down; use an odd by even one, or ChArUco.".format(
                    *self.corners
                )
            )
        return Board(*self.corners, self.square, self.charuco, self.marker_share)


def _agreement(layout: cv2.aruco.CharucoBoard, markers: Float[np.ndarray, "markers 4 2"], ids: np.ndarray) -> float:
    """The share of markers whose nearest neighbour is where the layout has it. So local a test holds for any lens."""
    places = np.mean(layout.getObjPoints(), 1)[:, :2]
    markers, places = markers[ids < len(places)], places[ids[ids < len(places)]]
    if len(markers) < 2:
        return 0
    first, second, _, fourth = markers.transpose(1, 0, 2)
    # From each marker to every other, along the marker's own sides.
    sides, centres = np.stack([second - first, fourth - first], 1), markers.mean(1)
    offsets = (centres - centres[:, None]) @ np.linalg.pinv(sides)
    nearest = np.linalg.norm(offsets, axis=-1).argsort(1)[:, 1]
    seen, expected = offsets[np.arange(len(markers)), nearest], places[nearest] - places
    lengths = np.linalg.norm([seen, expected], axis=-1)
    return float((((seen * expected).sum(1) > 0.9 * lengths.prod(0)) & (lengths[1] < 2.5)).mean())


def _refined(grey: np.ndarray, pixels: np.ndarray) -> Float[np.ndarray, "corners 2"]:
    """One refinement for all detectors, whose own conventions differ by up to half a pixel."""
    pixels = pixels.reshape(-1, 2).astype(np.float32)
    spacing = np.sort(np.linalg.norm(pixels[:, None] - pixels, axis=-1), 1)[:, 1].min()
    window = int(np.clip(spacing / 5, 2, 8))
    until = cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_COUNT, 50, 1e-3
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.8)
    return (
        cv2.cornerSubPix(smooth, pixels.reshape(-1, 1, 2).copy(), (window, window), (-1, -1), until)
        .reshape(-1, 2)
        .astype(np.float64)
    )
