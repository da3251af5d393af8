"""Devices' clocks, aligned on a flash that they all saw."""

import numpy as np
from jaxtyping import Float, Int

from egopose.errors import EgoposeError

MIN_JUMP = 15.0
"""Grey levels by which a flash brightens a frame; it must also stand out from every other change."""
_CLEARLY = 2.0


def flash_time(times: Float[np.ndarray, "frames"], brightness: Float[np.ndarray, "frames"], device: object) -> float:
    """When the first bright frame was taken."""
    jumps = np.r_[0, np.diff(brightness)]
    onset = int(jumps.argmax())
    # A flash may take two frames to rise, and exposure recovers in the few after it.
    others = np.delete(jumps, np.s_[max(0, onset - 1) : onset + 4])
    if jumps[onset] < MIN_JUMP:
        raise EgoposeError(
            f"{device} shows no flash in its first {len(times):,} frames; fire one that every device sees."
        )
    if jumps[onset] < _CLEARLY * others.max(initial=0):
        raise EgoposeError(f"{device} brightens suddenly more than once; cut its frames so that one flash remains.")
    return float(times[onset - int(jumps[onset - 1] > MIN_JUMP)])


def match_frames(
    reference: Float[np.ndarray, "frames"], times: Float[np.ndarray, "others"]
) -> Int[np.ndarray, "frames"]:
    """For each reference time, the other device's frame that is nearest to it; −1 where that one was dropped."""
    period = np.median(np.diff(reference)) if len(reference) > 1 else np.inf

    def nearest(these: np.ndarray, among: np.ndarray) -> np.ndarray:
        return np.searchsorted((among[1:] + among[:-1]) / 2, these)

    partners = nearest(reference, times)
    mutual = nearest(times[partners], reference) == np.arange(len(reference))
    return np.where(mutual & (np.abs(times[partners] - reference) <= 0.51 * period), partners, -1)
