from egopose.training import runs
from egopose.training.config import compose_config

STAGES = ("depth", "segmentation", "inpainting", "direct_depth", "heatmap", "pose", "finetune", "interactee")


def quick(data, folder):
    """Overrides for two steps of two frames, with nothing to download."""
    return [
        f"data.root={data}",
        f"data_root={folder}/data",
        f"checkpoints={folder}/checkpoints",
        "logger=csv",
        "trainer.max_steps=2",
        "trainer.validations=1",
        "trainer.validation_frames=2",
        *(f"recipes.{stage}.{setting}" for stage in STAGES for setting in ("imagenet=false", "batch_size=2")),
    ]


def train(data, folder, *overrides):
    return runs.train(compose_config([*quick(data, folder), *overrides]))
