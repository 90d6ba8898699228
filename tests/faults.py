"""Kill or fail work at its n-th change to the file system."""

import errno
import os
import sys
from contextlib import contextmanager

_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.truncate"}
_watchers = []


class Killed(BaseException):
    """After it, nothing changes on disk, as if the process had died."""


class Fault:
    def __init__(self, folder, at, kind):
        self.folder, self.at, self.kind = str(folder), at, kind
        self.changes = 0

    def __call__(self, event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (writes or event in _CHANGES) or isinstance(arguments[0], int):
            return
        path = os.fsdecode(arguments[0])
        # `rmtree` names files relative to an open folder. The system frees a dead process's locks.
        if (os.path.isabs(path) and not path.startswith(self.folder)) or path.endswith(".lock"):  # noqa: PTH117
            return
        self.changes += 1
        if self.kind == "kill" and self.changes >= self.at:
            raise Killed
        if self.kind == "fail" and self.changes == self.at:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)


@contextmanager
def fault(folder, at=0, kind=None):
    """With no `kind`, it only counts the changes under `folder`."""
    _watchers.append(Fault(folder, at, kind))
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


def visible_files(folder):
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        name.as_posix(): (folder / name).read_bytes()
        for name in names
        if not any(part.startswith(".") for part in name.parts)
    }


sys.addaudithook(lambda event, arguments: _watchers and _watchers[-1](event, arguments))
