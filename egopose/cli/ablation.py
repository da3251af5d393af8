"""`egopose ablation`."""

from egopose.cli import options
from egopose.cli.options import SplitName


def ablation(
    overrides: options.Overrides = None,
    data: options.DataName = "",
    root: options.DataRoot = None,
    option: options.DataOptions = None,
    split: SplitName = SplitName.test,
    json: options.JsonFile = None,
) -> None:
    """Train what the paper's eight ablation rows still lack, and score them on --data or the training's set."""
    from egopose.ablation import ablation_table, run_ablation
    from egopose.datasets.registry import open_dataset
    from egopose.evaluation.protocol import Protocol
    from egopose.evaluation.report import require_replaceable
    from egopose.io.records import write_json
    from egopose.terminal import show
    from egopose.training.config import compose_config

    if json:
        require_replaceable(json)
    trained_on = compose_config(overrides or []).data
    name = data or trained_on.name
    if name.lower() == trained_on.name.lower() and (root or trained_on.root).resolve() == trained_on.root.resolve():
        # The training's options say which sequences it held out.
        given = options.key_values(option, "--option")
        reader = open_dataset(trained_on.name, trained_on.root, trained_on.options | given)
    else:
        reader = options.open_data(name, root, option)
    metrics = ("mpjpe",) * reader.joints_in_camera_frame + ("pa_mpjpe", "ba_mpjpe")
    report = run_ablation(overrides or [], Protocol(reader, split.value, metrics))
    print(f"Millimetres on the {split} split of {reader.name} ({reader.root}), in float32.")
    print("The paper's columns are quoted from its supplement, and are on the GlobalEgoMocap test set.")
    show(ablation_table(report))
    if json:
        write_json(json, report)
