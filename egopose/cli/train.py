"""`egopose train`, and train.py."""

from typing import Annotated

import typer

from egopose.cli import options


def train(
    overrides: options.Overrides = None,
    show_config: Annotated[bool, typer.Option("--show-config", help="Print the settings, and stop.")] = False,
) -> None:
    """Train a stage, after any that it needs. Run it again to resume."""
    from omegaconf import OmegaConf

    from egopose.training.config import compose_config

    config = compose_config(overrides or [])
    if show_config:
        print(OmegaConf.to_yaml(config.model_dump(mode="json")))
        return

    from egopose.training import runs
    from egopose.training.logging import is_first_process

    model = runs.train(config)
    if is_first_process():
        print(f"The model is in {model.path}")
