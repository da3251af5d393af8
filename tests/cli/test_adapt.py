import numpy as np

import egopose
from egopose.io.calibration import write_calibration
from tests.capture.rendered_boards import wide_lens


def test_the_adapted_model_knows_its_camera(cli, tmp_path, bundled):
    write_calibration(tmp_path / "lens.json", wide_lens(), {})
    quick = (
        "trainer.max_steps=2",
        "trainer.validations=1",
        "recipes.pose.batch_size=2",
        "sources.empty_rooms.options.frames=3",
        "logger=csv",
    )
    cli("adapt", "--camera", "lens.json", "--mount", "forward=0.2,pitch=10", "--frames", 9, "--out", "mine", *quick)
    assert cli("adapt", "data.root=mine", ok=False).fails_with("data.root=mine", "no effect")
    adapted = egopose.load("mine", "fp32")
    assert adapted.camera.fingerprint() == wide_lens().fingerprint()
    assert adapted.framing.lens.fingerprint() == bundled.framing.lens.fingerprint()
    before, after = (model.model.state("pose")["graph.queries"] for model in (bundled, adapted))
    assert 0 < np.abs((after - before).numpy()).max() < 0.02
