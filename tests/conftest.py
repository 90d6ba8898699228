import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

# Nearly all of the tests' time goes on compiling programs that run once. Those that the package
# compiles for training and alignment state their own level, and are tested as users get them.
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


@pytest.fixture(scope="session")
def program_cache(tmp_path_factory):
    """A context in which compiled programs are kept and reused, as a user's commands do."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    folder = str(tmp_path_factory.mktemp("programs"))
    cache = {"jax_compilation_cache_dir": folder, "jax_persistent_cache_min_compile_time_secs": 0}

    def configure(settings):
        for name, value in settings.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()

    @contextmanager
    def caching():
        before = {name: getattr(jax.config, name) for name in cache}
        configure(cache)
        try:
            yield folder
        finally:
            configure(before)

    return caching


@pytest.fixture(scope="module")
def shared_programs(program_cache):
    with program_cache() as folder:
        yield folder
