"""`egopose import-weights`."""

from pathlib import Path
from typing import Annotated

import typer


def import_weights(
    files: Annotated[list[Path], typer.Argument(help="Any of the released checkpoints, under any names.")],
    out: Annotated[Path, typer.Option(help="The model folder to make.")],
) -> None:
    """Turn SceneEgo's released checkpoints, Hu's NYU weights or HRNet's LIP weights into a model folder."""
    from egopose.models import released

    card = released.import_weights(files, out).card
    for part, provenance in card.provenance.items():
        print(f"{part}: {provenance.source}, from {provenance.data['file']}")
    print(f"The model is in {out}")
    if card.missing_parts:
        remedy = "it predicts no joints" if "pose" in card.missing_parts else "`predict` needs --depth"
        print(f"It has no {' or '.join(card.missing_parts)} part, so {remedy}.")
