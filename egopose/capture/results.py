"""What every recipe leaves beside its data: figures, and a picture to judge them by."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from egopose.io.images import Rgb, write_image
from egopose.io.records import write_json

REPORT, PICTURE = "capture.json", "capture.jpg"


@dataclass(frozen=True)
class Result:
    report: dict[str, Any]
    picture: Rgb

    def write(self, folder: Path) -> None:
        write_json(folder / REPORT, {"format_version": 1} | self.report)
        write_image(folder / PICTURE, self.picture)
