import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.pages import PROJECT
from tests.training.shortcuts import quick

EXTRAS = ("open3d", "pycolmap", "pyrender", "OpenGL", "smplx", "onnx", "onnxscript")


def test_the_wheel_works_outside_the_checkout_and_without_the_extras(synthetic):
    """In this environment's libraries; .ci/installation does the same in new ones."""
    shutil.copytree(PROJECT / "egopose", "source/egopose", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(PROJECT / name, "source")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", "site", "./source"], check=True)
    shutil.rmtree("source")
    script = (
        f"import sys; sys.modules |= dict.fromkeys({EXTRAS}); import egopose, shlex; from egopose.cli.app import app\n"
        "assert 'site/egopose' in egopose.__file__\n"
        "for line in sys.argv[1:]: app(shlex.split(line), standalone_mode=False)"
    )
    lines = [
        f"predict {synthetic}/test/000001/image --out results --precision fp32 --write view",
        " ".join(["train stage=inpainting", *quick(synthetic, ".")]),
        f"eval --root {synthetic} --metric mpjpe --json report.json",
    ]
    environment = {key: value for key, value in os.environ.items() if key != "DISPLAY"} | {
        "PYTHONPATH": str(Path("site").absolute())
    }
    finished = subprocess.run([sys.executable, "-c", script, *lines], env=environment, capture_output=True, text=True)
    assert finished.returncode == 0 and "leaked" not in finished.stderr, finished.stderr
    assert (
        Path("results/view.html").exists()
        and Path("report.json").exists()
        and len(list(Path("checkpoints").iterdir())) == 3
    )
