"""Files appear whole, and a killed run leaves nothing for good."""

import os
import signal
import subprocess
import sys

import pytest

from periodic_cm.atomic import atomic_path, scratch_folder

KILLED = """
import os, signal, sys
from periodic_cm.atomic import atomic_path
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with atomic_path(sys.argv[1]) as temporary:
    temporary.write_text("half")
    os.kill(os.getpid(), int(sys.argv[2]))
"""


def write(path, text):
    with atomic_path(path) as temporary:
        temporary.write_text(text)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGHUP", "SIGKILL"])
def test_the_next_run_removes_what_a_killed_one_left(tmp_path, name):
    write(tmp_path / "a.csv", "earlier")
    (tmp_path / ".periodic-cm-notes.lock").write_text("the user's")
    number = int(signal.Signals[name])
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a.csv", str(number)]).returncode == -number
    assert len(os.listdir(tmp_path)) > 2
    write(tmp_path / "b.csv", "later")
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["earlier", "later", "the user's"]


def test_a_run_in_progress_keeps_its_files(tmp_path):
    with atomic_path(tmp_path / "a.csv") as temporary:
        temporary.write_text("slow")
        write(tmp_path / "a.csv", "quick")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["slow"]


def test_a_claim_ends_with_its_run(tmp_path):
    with pytest.raises(KeyboardInterrupt), scratch_folder(tmp_path, claim="out"):
        raise KeyboardInterrupt
    with scratch_folder(tmp_path, claim="out") as folder, scratch_folder(tmp_path, claim="other"):
        assert folder.is_dir()
    assert not os.listdir(tmp_path)
