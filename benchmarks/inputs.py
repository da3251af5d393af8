"""What the benchmarks run on. It is made once, in the work folder."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import torch

from egopose.geometry.calibrations import CALIBRATIONS
from egopose.io.images import read_rgb
from egopose.models.card import Provenance
from egopose.models.folder import save_model
from egopose.models.pipeline import Pipeline
from egopose.models.released import released_architecture
from egopose.synthesis.generator import synthesize

CLIP_FRAMES = 50
FPS = 25


def frames(work: Path) -> None:
    """One continuous clip of 1280×1024 JPEG files."""
    synthesize(work / "clip", CLIP_FRAMES, seed=21, height=1024, fps=FPS, sequence_frames=CLIP_FRAMES)


def frame_files(work: Path) -> list[Path]:
    return sorted(work.glob("clip/*/*/image/*.jpg"))


def data_set(work: Path) -> None:
    synthesize(work / "set", 400, seed=22)


def boards(work: Path) -> None:
    from egopose.capture.boards import Board
    from tests.capture.rendered_boards import board_poses, wide_lens
    from tests.capture.test_calibration import film

    with chdir(work):
        film(Board(9, 6), wide_lens(), board_poses(np.random.default_rng(1), 28))


def video(work: Path, length: int) -> None:
    """The clip played back and forth, encoded once and then repeated."""
    import av  # only here, so that the other groups run on machines without FFmpeg

    from egopose.io.video import video_writer

    if not (loop := work / "loop.mp4").exists():
        images = list(map(read_rgb, frame_files(work)))
        with video_writer(loop) as write:
            for number, image in enumerate(images + images[::-1]):
                write(image, number / FPS)
    with av.open(work / f"{length}.mp4", "w") as out:
        for lap in range(length // (2 * CLIP_FRAMES)):
            with av.open(loop) as source:
                stream = out.streams[0] if lap else out.add_stream_from_template(source.streams[0])
                for packet in (packet for packet in source.demux() if packet.dts is not None):
                    shift = round(lap * 2 * CLIP_FRAMES / FPS / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    out.mux(packet)


def released_model(work: Path) -> None:
    """The released networks' shapes and settings, with random weights, which run as fast as trained ones."""
    if not (work / "released/card.json").exists():
        torch.manual_seed(0)
        architecture = released_architecture()
        states = {name: part.state_dict() for name, part in Pipeline(architecture).parts.items()}
        provenance = dict.fromkeys(architecture.parts, Provenance(source="random"))
        save_model(work / "released", architecture, states, CALIBRATIONS["sceneego"], provenance)  # type: ignore[arg-type]


def pose_files(work: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    for name in ("predicted", "truth"):
        np.savez(work / f"{name}-{count}.npz", joints=rng.normal(0, 0.3, (count, 15, 3)), frames=np.arange(count))
