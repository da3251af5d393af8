"""Charts, with matplotlib."""

import io
from collections.abc import Mapping

import numpy as np

from egopose.extras import require


def charts(histograms: Mapping[str, np.ndarray], bars: Mapping[str, Mapping[str, float]]) -> bytes:
    """A PNG with one panel for each, by its title."""
    figure = require("matplotlib.figure", "egobody").Figure((13, 8), layout="constrained")
    panels = iter(figure.subplots(2, -(-(len(histograms) + len(bars)) // 2)).T.flat)
    for (title, values), panel in zip(histograms.items(), panels, strict=False):
        panel.hist(values[np.isfinite(values)], 22)
        panel.set(xlabel=title, ylabel="frames")
    for (title, lengths), panel in zip(bars.items(), panels, strict=False):
        panel.barh(list(lengths)[::-1], list(lengths.values())[::-1])
        panel.set(xlabel=title)
    figure.savefig(content := io.BytesIO(), format="png", dpi=80)
    return content.getvalue()
