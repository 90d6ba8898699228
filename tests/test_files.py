import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.faults import Killed, fault, visible_files
from usfgw_jax.errors import InputError
from usfgw_jax.files import (
    claim_folder,
    folder_contents,
    reading_folder,
    require_folder_or_nothing,
    update_folder,
    write_text,
)

OLD = {"mine": b"0", "a": b"1", "gone": b"2", "parts/old": b"3", "kept/old": b"4"}
NEW = {"mine": b"0", "a": b"5", "parts/new": b"6", "kept/old": b"4", "kept/new": b"7"}


def write(folder, files, removed=()):
    with update_folder(folder) as update:
        update.removed.update(removed)
        for name, content in files.items():
            write_text(update.new / name, content.decode())


def change(folder):
    write(folder, dict(NEW.items() - OLD.items()), ["gone", "parts"])


@pytest.mark.parametrize("kind", ["kill", "fail"])
def test_an_update_that_stops_anywhere_leaves_the_old_folder_or_the_new(tmp_path, kind):
    write(tmp_path / "0", OLD)
    with fault(tmp_path) as whole:
        change(tmp_path / "0")
    outcomes = []
    for at in range(1, whole.changes + 1):
        folder = tmp_path / str(at)
        write(folder, OLD)
        with suppress(Killed, OSError), fault(tmp_path, at, kind):
            change(folder)
        with suppress(Killed), fault(tmp_path, 2, "kill"), reading_folder(folder):
            pass  # the repair is killed too
        with reading_folder(folder):
            outcomes.append([OLD, NEW].index(visible_files(folder)))
        change(folder)
        assert visible_files(folder) == NEW
        assert [path.name for path in folder.glob(".*")] == [".update.lock"]
    assert min(outcomes.count(0), outcomes.count(1)) > 5


def test_writers_take_turns(tmp_path):
    code = """
import pathlib, sys, time
from usfgw_jax.files import reading_folder, update_folder
folder = pathlib.Path(sys.argv[1])
for _ in range(10):
    with update_folder(folder) as update, reading_folder(folder):
        count = int((folder / "count").read_text())
        time.sleep(0.02)
        (update.new / "count").write_text(str(count + 1))
"""
    write(tmp_path, {"count": b"0"})
    writers = [subprocess.Popen([sys.executable, "-c", code, tmp_path]) for _ in range(3)]
    assert [writer.wait(60) for writer in writers] == [0, 0, 0]
    assert visible_files(tmp_path) == {"count": b"30"}


def test_a_signal_waits_until_the_files_are_in_place(tmp_path, monkeypatch):
    write(tmp_path, OLD)
    rename = Path.rename
    monkeypatch.setattr(
        Path, "rename", lambda *paths: (rename(*paths), os.kill(os.getpid(), signal.SIGINT))
    )
    with pytest.raises(KeyboardInterrupt):
        change(tmp_path)
    assert visible_files(tmp_path) == NEW


def test_a_folder_in_the_way_is_refused_and_kept(tmp_path):
    write(tmp_path, OLD)
    with pytest.raises(InputError, match="kept is in the way"):
        write(tmp_path, {"a": b"9", "kept": b"9"})
    assert visible_files(tmp_path) == OLD


def test_a_claim_keeps_out_a_second_job_but_not_a_reader(tmp_path):
    with claim_folder(tmp_path):
        write(tmp_path, {"a": b"1"})
        with pytest.raises(InputError, match="another command"), claim_folder(tmp_path):
            pass
        assert folder_contents(tmp_path) == [tmp_path / "a"]


def test_reading_writes_nothing(tmp_path):
    with reading_folder(tmp_path), reading_folder(tmp_path / "missing"):
        assert not list(tmp_path.iterdir())


def test_places_that_cannot_hold_results_are_refused(tmp_path):
    with pytest.raises(InputError, match="gs://bucket/run is not a local path"):
        require_folder_or_nothing(Path("gs://bucket/run"))
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file is a file"):
        require_folder_or_nothing(tmp_path / "file" / "a" / "b")


def test_a_link_to_a_folder_arrives_as_a_link(tmp_path):
    write_text(tmp_path / "elsewhere" / "a.txt", "kept")
    with update_folder(tmp_path / "out") as update:
        (update.new / "link").symlink_to(tmp_path / "elsewhere")
    assert (tmp_path / "out" / "link" / "a.txt").read_text() == "kept"
