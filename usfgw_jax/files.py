"""Where results may go, and writes of a file or a folder that appear whole or not at all."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from usfgw_jax.errors import InputError
from usfgw_jax.runtime.interrupts import uninterrupted

if TYPE_CHECKING:
    from filelock import BaseFileLock

_PARTIAL = ".partial-"  # begins the name of anything that is still being written
_COMMITTED = ".committed"  # an update that is written in full, and has yet to be moved into place
_UPDATE_LOCK = ".update.lock"
_CLAIM_LOCK = ".lock"


@dataclass(frozen=True)
class Update:
    """Changes to a folder. Removals come first, so a name may be removed and written anew."""

    new: Path  # an empty folder: each file written here takes the same place in the real one
    removed: set[str] = field(default_factory=set)  # names of its own files or subfolders


@contextmanager
def update_folder(folder: Path) -> Iterator[Update]:
    """Change several files of a folder together, or none. Its other files are left alone.

    The block holds the folder's lock, so what it reads there is still true when it ends. One
    rename commits the update. If the process dies after that, the next `update_folder` or
    `reading_folder` moves the remaining files into place.
    """
    require_folder_or_nothing(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _lock(folder / _UPDATE_LOCK):
        _apply_committed(folder)
        staged = folder / f"{_PARTIAL}update"
        shutil.rmtree(staged, ignore_errors=True)
        update = Update(staged / "new")
        try:
            update.new.mkdir(parents=True)
            yield update
            _require_room(folder, update)
            (staged / "removed.json").write_text(json.dumps(sorted(update.removed)))
            flush_to_disk(*staged.rglob("*"), staged)
            with uninterrupted():
                staged.rename(folder / _COMMITTED)
                flush_to_disk(folder)
                _apply_committed(folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


@contextmanager
def reading_folder(folder: Path) -> Iterator[None]:
    """Read a folder as a whole update left it. It may be missing, read-only or another tool's."""
    lock = folder / _UPDATE_LOCK
    writable = os.access(folder, os.W_OK) and os.access(lock, os.W_OK)
    with _lock(lock) if writable else nullcontext():
        _apply_committed(folder)
        yield


@contextmanager
def claim_folder(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Keep other commands from a long job in this folder. Readers are not held up."""
    require_folder_or_nothing(folder)
    folder.mkdir(parents=True, exist_ok=True)
    import filelock

    try:
        claim = filelock.FileLock(folder / _CLAIM_LOCK, blocking=wait).acquire()
    except filelock.Timeout:
        raise InputError(f"another command is writing {folder}") from None
    with claim:
        yield


def folder_contents(folder: Path) -> list[Path]:
    """What a folder holds, apart from locks and unfinished writes. A missing one holds nothing."""
    ours = _PARTIAL, _UPDATE_LOCK, _CLAIM_LOCK
    with reading_folder(folder):
        return sorted(path for path in folder.glob("*") if not path.name.startswith(ours))


def require_folder_or_nothing(path: Path) -> None:
    """Refuse what cannot become a folder of results, before any work is spent on them."""
    require_local(path)
    nearest = next(above for above in (path, *path.absolute().parents) if os.path.lexists(above))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file: the results need a folder")


def require_local(path: Path) -> None:
    """`Path` turns gs://bucket into gs:/bucket, which would become a local folder called gs:."""
    if len(path.parts) > 1 and re.fullmatch(r"[a-z][a-z0-9+]+:", path.parts[0]):
        raise InputError(
            f"{path.parts[0]}//{'/'.join(path.parts[1:])} is not a local path: "
            "mount the bucket as a folder, or use a local folder and copy it afterwards"
        )


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, with its suffix; it becomes `path` on success."""
    require_local(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{_PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def flush_to_disk(*paths: Path) -> None:
    """Make written files and folders survive a power cut."""
    for path in paths if os.name == "posix" else ():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def cache_folder() -> Path:
    """Where things that can be made again are kept between commands."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "usfgw"


def _lock(path: Path) -> "BaseFileLock":
    """A singleton, so that a thread that holds the lock may take it again."""
    import filelock  # slow to import, and `--help` has no use for it

    return filelock.FileLock(path.resolve(), is_singleton=True)


def _require_room(folder: Path, update: Update) -> None:
    """Refuse now what could not be moved into place once it is committed."""
    for path in update.new.rglob("*"):
        name = path.relative_to(update.new)
        cleared = name.parts[0] in update.removed
        target = folder / name
        if not cleared and target.exists() and target.is_dir() != path.is_dir():
            raise InputError(f"{target} is in the way: move it, or choose another folder")


def _apply_committed(folder: Path) -> None:
    """Every stage can be repeated, so this may be killed anywhere and run again."""
    committed = folder / _COMMITTED
    if not committed.is_dir():
        return
    removals, new = committed / "removed.json", committed / "new"
    if removals.exists():
        listed = set(json.loads(removals.read_bytes()))
        for path in [path for path in folder.iterdir() if path.name in listed]:
            _remove(path)
        removals.unlink()
        flush_to_disk(folder, committed)
    for path in sorted(new.rglob("*")):
        target = folder / path.relative_to(new)
        if path.is_dir() and not path.is_symlink():
            target.mkdir(exist_ok=True)
        else:
            path.replace(target)
    flush_to_disk(folder, *(folder / path.relative_to(new) for path in new.rglob("*")))
    shutil.rmtree(committed)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
