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


def test_python_2s_text_pickles_load():
    Path("old.pkl").write_bytes(b"S'\\xff'\np0\n.")
    assert read_pickle(Path("old.pkl")) == "\xff"
