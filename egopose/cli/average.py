"""`egopose average`."""

from pathlib import Path
from typing import Annotated

import typer


def average(
    models: Annotated[list[Path], typer.Argument(help="Model folders that descend from the same weights.")],
    out: Annotated[Path, typer.Option(help="The model folder to make.")],
) -> None:
    """Average the weights of models that were fine-tuned from one another."""
    from egopose.models.averaging import average_models

    average_models(models, out)
    print(f"The model is in {out}. Compare it with the others on the validation split.")
