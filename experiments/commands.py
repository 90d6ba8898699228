"""The time and memory of whole `usfgw` commands."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # at the peak


@dataclass(frozen=True)
class Commands:
    """Runs `usfgw` in a scratch folder, which also holds its caches."""

    scratch: Path
    memory_cap: int | None = None

    def measure(self, *arguments: str | Path, cache: str | None = None) -> Usage:
        """The command's caches are cold unless `cache` names those of an earlier one."""
        folder = str(self.scratch / cache if cache else tempfile.mkdtemp(dir=self.scratch))
        began = time.perf_counter()
        process = subprocess.Popen(
            [Path(sys.executable).with_name("usfgw"), *arguments],
            cwd=self.scratch,
            env={**os.environ, "JAX_COMPILATION_CACHE_DIR": folder, "XDG_CACHE_HOME": folder},
            stdout=subprocess.DEVNULL,
            preexec_fn=self._limit_memory if self.memory_cap else None,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            sys.exit(f"failed: usfgw {' '.join(map(str, arguments))}")
        return Usage(seconds, usage.ru_maxrss * 1024 / 1e9)

    def time(self, title: str, *arguments: str | Path, cache: str | None = None) -> float:
        """Print what `measure` finds, and return the seconds."""
        seconds, gigabytes = self.measure(*arguments, cache=cache)
        print(f"{title:48}{seconds:6.1f} s{gigabytes:6.2f} GB", flush=True)
        return seconds

    def _limit_memory(self) -> None:
        assert self.memory_cap
        resource.setrlimit(resource.RLIMIT_DATA, (self.memory_cap, self.memory_cap))
