"""Writing a file so that readers see the old one or the whole new one, never a part."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX, _DIGITS = ".periodic-cm-", 32


def _remove(lock_file: Path) -> None:
    shutil.rmtree(lock_file.with_suffix(""), ignore_errors=True)
    with suppress(OSError):  # Windows keeps an open file, and filelock deletes it there.
        lock_file.unlink()


@contextmanager
def scratch_folder(parent: Path, claim: str | None = None) -> Iterator[Path]:
    """Yield a new hidden folder in ``parent``, and remove it afterwards.

    A lock marks it as in use. The system releases the lock of a killed run, whose folder the next run then removes.
    Only one run at a time gets a folder under the same ``claim``, the name of an output.
    """
    for abandoned in parent.glob(f"{_PREFIX}{'[0-9a-f]' * _DIGITS}.lock"):
        with suppress(OSError), FileLock(abandoned, timeout=0):
            _remove(abandoned)
    name = uuid.uuid4().hex if claim is None else hashlib.sha256(os.fsencode(claim)).hexdigest()[:_DIGITS]
    folder, lock_file = parent / f"{_PREFIX}{name}", parent / f"{_PREFIX}{name}.lock"
    lock = FileLock(lock_file, timeout=1, thread_local=False)  # Another run's sweep may hold it for a moment.
    try:
        lock.acquire()
    except Timeout:
        raise FileExistsError(f"another run is writing {claim}; wait for it, or choose another name") from None
    except OSError:  # This file system has no locks, so no sweep can take one either.
        pass
    try:
        folder.mkdir(0o700, exist_ok=True)
        yield folder
    finally:
        _remove(lock_file)
        lock.release()


def check_writable(path: str | os.PathLike[str]) -> bool:
    """Refuse a path that cannot be written. Return whether it is for a regular file, and not a pipe or a device."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder: give the name of a file")
    if Path(path).exists() and not Path(path).is_file():
        return False
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"cannot write {path}: permission denied")
    return True


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces ``path`` if the block succeeds, and is removed otherwise.

    A link is written through, and a replaced file keeps its permissions. Pipes and devices are written directly.
    """
    if not check_writable(path):
        yield Path(path)
        return
    target = Path(path).resolve()
    with scratch_folder(target.parent) as folder:
        temporary = folder / "partial"
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
