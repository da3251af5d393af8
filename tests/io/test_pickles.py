import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egopose import EgoposeError
from egopose.io.pickles import read_checkpoint, read_pickle

ENTRIES = [{"ext_id": np.int64(3), "pose": np.eye(3, dtype=np.float32), "name": "a", "none": None}]


class MakesAFile:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_plain_data_loads(protocol):
    Path("a.pkl").write_bytes(pickle.dumps(ENTRIES, protocol))
    np.testing.assert_equal(read_pickle(Path("a.pkl")), ENTRIES)


def test_code_is_refused_without_running():
    Path("a.pkl").write_bytes(pickle.dumps([MakesAFile()]))
    torch.save({"args": MakesAFile()}, "new.pth")
    torch.save({"args": MakesAFile()}, "old.pth", _use_new_zipfile_serialization=False)
    for read, name in ((read_pickle, "a.pkl"), (read_checkpoint, "new.pth"), (read_checkpoint, "old.pth")):
        with pytest.raises(EgoposeError, match=r"io\.open.*refused"):
            read(Path(name))
    assert not Path("ran").exists()


@given(st.floats(0, 0.99))
def test_a_cut_pickle_is_named(share):
    content = pickle.dumps(ENTRIES)
    Path("cut.pkl").write_bytes(content[: int(share * len(content))])
    with pytest.raises(EgoposeError, match=r"cut\.pkl"):
        read_pickle(Path("cut.pkl"))


def old_checkpoint():
    from easydict import EasyDict

    table = torch.arange(12.0).reshape(3, 4)
    state = torch.nn.BatchNorm2d(2).state_dict() | {"view": table[1:].T, "whole": torch.nn.Parameter(table)}
    state |= {"none": torch.zeros(0), "half": table.half(), "flags": table > 4}
    content = {"state": state, "args": EasyDict(rate=0.1), "best": np.float64(2)}
    torch.save(content, "old.pth", _use_new_zipfile_serialization=False)
    return content


def test_a_checkpoint_from_before_pytorch_1_6_loads():
    saved, found = old_checkpoint(), read_checkpoint(Path("old.pth"))
    torch.testing.assert_close(found["state"], saved["state"], rtol=0, atol=0)
    assert (found["args"], found["best"]) == ({"rate": 0.1}, 2)


@given(st.floats(0, 0.9999))
def test_a_cut_old_checkpoint_is_named(share):
    old_checkpoint()
    content = Path("old.pth").read_bytes()
    Path("cut.pth").write_bytes(content[: int(share * len(content))])
    with pytest.raises(EgoposeError, match=r"cut\.pth"):
        read_checkpoint(Path("cut.pth"))


def test_an_old_checkpoint_cut_in_the_length_of_an_empty_tensor_is_named():
    torch.save(torch.zeros(0), "old.pth", _use_new_zipfile_serialization=False)
    Path("cut.pth").write_bytes(Path("old.pth").read_bytes()[:-1])
    with pytest.raises(EgoposeError, match=r"cut\.pth"):
        read_checkpoint(Path("cut.pth"))


def test_python_2s_text_pickles_load():
    Path("old.pkl").write_bytes(b"S'\\xff'\np0\n.")
    assert read_pickle(Path("old.pkl")) == "\xff"
