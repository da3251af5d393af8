from itertools import count
from pathlib import Path

import pytest

from egopose.concurrency import in_processes, read_ahead


def test_reading_ahead_stops_with_its_reader_and_raises_in_turn():
    endless = count()
    numbers = read_ahead(endless, 3)
    assert [next(numbers), next(numbers)] == [0, 1]
    numbers.close()
    assert next(endless) == 2 + 3
    numbers = read_ahead(map(int, "01x"), 8)
    assert [next(numbers), next(numbers)] == [0, 1]
    with pytest.raises(ValueError, match="'x'"):
        next(numbers)


def test_workers_follow_a_change_of_directory(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        Path("frame").write_text(name)
        assert list(in_processes(Path.read_text, [Path("frame")] * 4, 2)) == [name] * 4
