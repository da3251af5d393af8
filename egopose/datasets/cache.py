"""Frames decoded once and kept at training size, in one SQLite file."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
import joblib
import numpy as np

from egopose.concurrency import in_processes
from egopose.datasets.reader import FrameRef, Index, Reader
from egopose.datasets.sample import UNLABELLED, Sample
from egopose.errors import EgoposeError, UnreadableFile
from egopose.geometry.camera import Camera, Size
from egopose.io.calibration import StoredCamera
from egopose.io.files import sha256
from egopose.io.images import decode, encode
from egopose.models.framing import Framing
from egopose.terminal import progress, say

# Part of every key: raise it when a reader or the framing changes what it gives.
VERSION = 3
JPEG_QUALITY = 97
_CHUNK = 256

_SCHEMA = """
CREATE TABLE IF NOT EXISTS digests (signature BLOB PRIMARY KEY, content BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS frames (key BLOB UNIQUE, camera TEXT, image BLOB, mask BLOB, with_body BLOB, scene BLOB);
"""


@dataclass(frozen=True)
class TrainingSize:
    framing: Framing
    image: Size
    """Of the mask too."""
    depth: Size

    def apply(self, sample: Sample) -> Sample:
        def framed(values: np.ndarray | None, size: Size, outside: int = 0) -> np.ndarray | None:
            return None if values is None else self.framing.map(values, sample.camera, sample.camera, size, outside)

        return replace(
            sample,
            image=self.framing.framer(sample.camera, self.image)(sample.image),
            camera=self.framing.camera(sample.camera, self.image),
            mask=framed(sample.mask, self.image, UNLABELLED),
            depth_with_body=framed(sample.depth_with_body, self.depth),
            scene_depth=framed(sample.scene_depth, self.depth),
        )


class FrameCache:
    """Entries are keyed by the content of a frame's files and by every setting that shapes them."""

    def __init__(self, folder: Path, reader: Reader[Any]) -> None:
        self.path, self.reader = folder / f"{reader.name}.sqlite", reader

    def content_digests(self, frames: Sequence[FrameRef]) -> list[bytes]:
        """Files are hashed once, and again only when their size or time of change differs."""
        digests = []
        with self._connect() as database:
            for frame in progress(frames, "Checking files"):
                signature = _digest([file and _stamp(file) for file in frame.files()])
                row = database.execute("SELECT content FROM digests WHERE signature = ?", (signature,)).fetchone()
                digests.append(row[0] if row else _digest([file and sha256(file) for file in frame.files()]))
                if not row:
                    database.execute("INSERT OR IGNORE INTO digests VALUES (?, ?)", (signature, digests[-1]))
                if len(digests) % _CHUNK == 0:
                    database.commit()
        return [
            digest
            if frame.depth_scale == 1 and not frame.box and not frame.camera
            else _digest((digest, frame.depth_scale, frame.box, frame.camera and frame.camera.fingerprint()))
            for frame, digest in zip(frames, digests, strict=True)
        ]

    def decoding_settings(self) -> tuple[object, ...]:
        return self.reader.name, self.reader.decoding_options(), self.reader.camera.fingerprint()

    def fill(self, index: Index, size: TrainingSize) -> CachedFrames:
        """Decode what is not cached yet. Frames that cannot be read are reported and left out."""
        framing = size.framing.fit, size.framing.ignore_affine, size.framing.fovea, size.framing.lens.fingerprint()
        settings = _digest((VERSION, self.decoding_settings(), framing, size.image, size.depth))
        keys = [_digest(settings + content) for content in self.content_digests(index.frames)]
        with self._connect() as database:
            known = {key for (key,) in database.execute("SELECT key FROM frames")}
            missing = [(key, frame) for key, frame in zip(keys, index.frames, strict=True) if key not in known]
            chunks = [missing[start : start + _CHUNK] for start in range(0, len(missing), _CHUNK)]
            processes = joblib.cpu_count() if len(chunks) > 8 else 1
            results = in_processes(partial(_decode, self.reader, size), chunks, processes)
            for rows, problems in progress(results, "Caching frames", len(chunks)):
                database.executemany("INSERT OR IGNORE INTO frames VALUES (?, ?, ?, ?, ?, ?)", rows)
                database.commit()
                known.update(row[0] for row in rows)
                for problem in problems[:3]:
                    say(f"Skipping a frame: {problem}")
        kept = [place for place, key in enumerate(keys) if key in known]
        skipped = index.skipped.copy()
        skipped["unreadable files"] += len(keys) - len(kept)
        return CachedFrames(self.path, Index([index.frames[n] for n in kept], skipped), [keys[n] for n in kept])

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=600)) as database, database:
                database.executescript(_SCHEMA)
                yield database
        except sqlite3.Error as error:
            raise EgoposeError(f"The frame cache {self.path} failed: {error}; free some space, or delete it.") from None


class CachedFrames:
    def __init__(self, path: Path, index: Index, keys: list[bytes]) -> None:
        self.path, self.index, self.keys = path.resolve(), index, keys
        self._labels = [(frame.joints, frame.body_height, frame.floor, frame.cropped_body()) for frame in index.frames]
        self._connections: dict[int, sqlite3.Connection] = {}

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, place: int) -> Sample:
        # A connection must not cross a fork, so each process opens its own.
        if os.getpid() not in self._connections:
            self._connections[os.getpid()] = sqlite3.connect(self.path, timeout=600, check_same_thread=False)
        query = "SELECT camera, image, mask, with_body, scene FROM frames WHERE key = ?"
        camera, image, mask, *depths = self._connections[os.getpid()].execute(query, (self.keys[place],)).fetchone()
        with_body, scene = (
            depth and decode(depth, cv2.IMREAD_UNCHANGED).view(np.float16).astype(np.float32) for depth in depths
        )
        joints, height, floor, body = self._labels[place]
        labels = mask and decode(mask, cv2.IMREAD_UNCHANGED)
        return Sample(decode(image), _camera(camera), joints, labels, with_body, scene, height, floor, body)

    def __getstate__(self) -> dict[str, Any]:
        """Workers need no index, whose paths would fill their memory and whose cameras would each take an open file."""
        return self.__dict__ | {"_connections": {}, "index": Index([])}


def _stamp(file: Path) -> tuple[object, ...]:
    status = file.stat()
    return str(file.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(value: object) -> bytes:
    return hashlib.sha256(repr(value).encode()).digest()[:16]


@lru_cache(256)
def _camera(stored: str) -> Camera:
    return StoredCamera.model_validate_json(stored).camera()


def _decode(
    reader: Reader[Any], size: TrainingSize, chunk: list[tuple[bytes, FrameRef]]
) -> tuple[list[tuple[Any, ...]], list[str]]:
    rows, problems = [], []
    for key, frame in chunk:
        try:
            sample = size.apply(reader.load(frame))
        except UnreadableFile as error:
            problems.append(str(error))
            continue
        mask = None if sample.mask is None else encode(sample.mask, ".png")
        depths = [  # PNG packs the bits of half floats to a quarter, without loss
            None if depth is None else encode(depth.astype(np.float16).view(np.uint16), ".png")
            for depth in (sample.depth_with_body, sample.scene_depth)
        ]
        camera = StoredCamera.of(sample.camera).model_dump_json()
        rows.append((key, camera, encode(sample.image, ".jpg", JPEG_QUALITY), mask, *depths))
    return rows, problems
