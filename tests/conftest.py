import os
import signal
import tempfile
from pathlib import Path

import pytest


def pytest_configure(config):
    """Compiling is most of the tests' time, so they share programs and optimise few."""
    if not hasattr(config, "workerinput"):
        programs = tempfile.TemporaryDirectory(prefix="usfgw-programs-")
        config.add_cleanup(programs.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = programs.name
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_interrupts():
    """A shell's background job starts with the signal ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which are not part of the project."""
    folder = Path(os.environ.get("USFGW_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real recordings: set USFGW_DATA to their folder")
    return folder
