import torch

from egopose.models.pipeline import SceneMaps


def test_each_scene_input_gives_the_pose_part_its_own_depth():
    maps = SceneMaps(torch.tensor([[[True, False]]]), torch.tensor([[[1.0, 2]]]), torch.tensor([[[3.0, 4]]]))
    for kind, expected in {"with_body": [1, 2], "masked": [0, 2], "inpainted": [3, 4], "direct": [3, 4]}.items():
        assert maps.pose_input(kind).tolist() == [[expected]]
    assert maps.pose_input("none") is None
