"""Scoring poses that any method wrote to a file."""

from collections import Counter
from pathlib import Path

import numpy as np

from egopose.errors import EgoposeError
from egopose.evaluation.pose_metrics import POSE_METRICS
from egopose.evaluation.scores import Scores, score_poses
from egopose.io.poses import StoredJoints, read_joints

# No body is this many metres across, but every body is in centimetres or millimetres.
LARGEST_BODY = 20.0


def evaluate_files(predictions: Path, truth: Path, metrics: list[str]) -> Scores:
    """Joined on `frames` when both files have it, else row by row."""
    if others := [name for name in metrics if name not in POSE_METRICS]:
        raise EgoposeError(f"{others[0]} needs a model and a data set; files give {', '.join(POSE_METRICS)}.")
    ours, theirs = _read(predictions), _read(truth)
    frames = theirs.frames or [str(row) for row in range(len(theirs.joints))]
    if ours.frames is not None and theirs.frames is not None:
        row_of = {frame: row for row, frame in enumerate(ours.frames)}
        rows = np.array([row_of.get(frame, -1) for frame in frames])
    elif len(ours.joints) == len(frames):
        rows = np.arange(len(frames))
    else:
        raise EgoposeError(
            f"{predictions} has {len(ours.joints):,} poses and {truth} has {len(frames):,}; "
            "give both a `frames` array to join them on."
        )
    if not (rows >= 0).any():
        raise EgoposeError(f"{predictions} and {truth} share no frame; their `frames` must use the same names.")
    labelled = np.isfinite(theirs.joints).all((1, 2))
    kept = np.flatnonzero((rows >= 0) & labelled)
    if not len(kept):
        raise EgoposeError(f"{truth} has no finite pose for the predicted frames.")
    skipped = {
        "no prediction": int((rows < 0).sum()),
        "no truth": len(ours.joints) - int((rows >= 0).sum()),
        "truth that is not finite": int(((rows >= 0) & ~labelled).sum()),
    }
    names, places = _sequences(theirs), kept
    if not any(names):
        names, places = _sequences(ours), rows[kept]
    values = score_poses(ours.joints[rows[kept]], theirs.joints[kept], metrics or list(POSE_METRICS))
    return Scores([frames[n] for n in kept], [names[n] for n in places], values, skipped=+Counter(skipped))


def require_one_order(first: Path, second: Path, truth: Path) -> None:
    """A truth without `frames` is joined row by row, which can suit only one order."""
    ours, theirs, true = (read_joints(path).frames for path in (first, second, truth))
    if true is None and ours and theirs and ours != theirs and set(ours) & set(theirs):
        raise EgoposeError(f"{first} and {second} differ in their `frames`; give {truth} `frames` to join them on.")


def _sequences(stored: StoredJoints) -> list[str]:
    return stored.sequences or [frame.rpartition("/")[0] for frame in stored.frames or [""] * len(stored.joints)]


def _read(path: Path) -> StoredJoints:
    stored = read_joints(path)
    if not len(stored.joints):
        raise EgoposeError(f"{path} holds no poses.")
    if stored.frames and (commonest := Counter(stored.frames).most_common(1)[0])[1] > 1:
        raise EgoposeError(f"{path} has frame {commonest[0]!r} {commonest[1]} times; make the names unique.")
    spans = np.ptp(stored.joints[np.isfinite(stored.joints).all((1, 2))][:1000], axis=1).max(1)
    if len(spans) and np.median(spans) > LARGEST_BODY:
        raise EgoposeError(f"{path}: its bodies are {np.median(spans):,.0f} across; give joints in metres.")
    return stored
