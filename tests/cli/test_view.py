import html
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from egopose.io.images import read_rgb, write_image

NAME = "<!--<script>&'b.png"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_3d_view_draws_each_frame_in_a_browser(cli, samples, tmp_path):
    for name, sample in zip(("0.png", NAME), samples[::8], strict=False):
        write_image(Path("in", name), sample.image)
    cli("predict", "in", "--out", "out", "--precision", "fp32", "--no-pictures", "--write", "view")
    quiet = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    quiet += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    quiet += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shots = []
    for row, name in enumerate(("0.png", NAME)):
        command = ["chromium", "--headless", *quiet, f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
        command += [f"--screenshot={tmp_path}/{row}.png", f"{(tmp_path / 'out/view.html').as_uri()}#{row}"]
        page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        assert f'<output id="label">{html.escape(name, quote=False)}</output>' in page
        shots.append(read_rgb(tmp_path / f"{row}.png"))
        assert all((shots[-1] == colour).all(-1).sum() > 100 for colour in ((255, 150, 30), (50, 180, 255)))
    assert not np.array_equal(*shots)
