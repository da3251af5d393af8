from pathlib import Path

from egopose.concurrency import in_processes


def test_workers_follow_a_change_of_directory(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        Path("frame").write_text(name)
        assert list(in_processes(Path.read_text, [Path("frame")] * 4, 2)) == [name] * 4
