"""`egopose export`."""

from pathlib import Path
from typing import Annotated

import typer

from egopose.cli import options


def export(
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    weights: Annotated[Path | None, typer.Option(help="A model folder. [default: the bundled model]")] = None,
    camera: options.CameraFile = None,
    rotate: options.Rotation = 0.0,
) -> None:
    """Write one ONNX file from a camera's frames to joints, and check it against PyTorch."""
    from egopose.inference.export import export_onnx
    from egopose.inference.loading import describe, load
    from egopose.io.calibration import find_camera

    estimator = load(weights, "fp32", "cpu", rotate)
    calibration = find_camera(camera) if camera else estimator.camera
    error = export_onnx(estimator, calibration, out)
    print(f"Model: {describe(estimator)}")
    print("Wrote {}, for {}×{} RGB frames; it is {:.3f} mm from PyTorch.".format(out, *calibration.size, 1000 * error))
