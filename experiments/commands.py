"""The time and memory of whole `usfgw` commands."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

THIS_CHECKOUT = Path(__file__).resolve().parents[1]
USFGW = "import sys; from usfgw_jax.cli.main import main; sys.exit(main())"


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # of the host's memory, at the peak
    processor_seconds: float  # on all cores together
    printed: str


@dataclass(frozen=True)
class Commands:
    """Runs a checkout's `usfgw` in a scratch folder, which also holds its caches."""

    scratch: Path
    memory_cap: int | None = None
    checkout: Path = THIS_CHECKOUT
    variables: Mapping[str, str] = field(default_factory=dict)

    def measure(
        self, *arguments: object, cache: str | None = None, program: str = USFGW, status: int = 0
    ) -> Usage:
        """The command's caches are cold unless `cache` names those of an earlier one."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        folder = str(self.scratch / cache if cache else tempfile.mkdtemp(dir=self.scratch))
        caches = {"JAX_COMPILATION_CACHE_DIR": folder, "XDG_CACHE_HOME": folder}
        words = [str(argument) for argument in arguments]
        path = os.pathsep.join(filter(None, [str(self.checkout), os.getenv("PYTHONPATH")]))
        with tempfile.TemporaryFile("w+") as printed:
            began = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, "-c", program, *words],
                cwd=self.scratch,
                env={**os.environ, **caches, "PYTHONPATH": path, **self.variables},
                stdout=printed,
                preexec_fn=self._limit_memory if self.memory_cap else None,
            )
            _, ending, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(ending)
            if process.returncode != status:
                sys.exit(f"status {process.returncode} from: usfgw {' '.join(words)}")
            printed.seek(0)
            busy = usage.ru_utime + usage.ru_stime
            return Usage(seconds, usage.ru_maxrss * 1024 / 1e9, busy, printed.read())

    def time(self, title: str, *arguments: object, cache: str | None = None) -> float:
        """Print what `measure` finds, and return the seconds."""
        usage = self.measure(*arguments, cache=cache)
        print(f"{title:48}{usage.seconds:6.1f} s{usage.gigabytes:6.2f} GB", flush=True)
        return usage.seconds

    def _limit_memory(self) -> None:
        assert self.memory_cap
        resource.setrlimit(resource.RLIMIT_DATA, (self.memory_cap, self.memory_cap))
