import os
import shutil
import signal

import pytest

from tests.training.toy import Toy
from usfgw_jax.training import saving


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The folder and model of a run that nothing disturbed."""
    folder = tmp_path_factory.mktemp("unbroken")
    return folder, Toy().fit(folder)


@pytest.fixture(scope="session")
def _interrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interrupted")
    task = Toy(after_load=lambda step: step == 12 and os.kill(os.getpid(), signal.SIGINT))
    task.steps_per_dispatch = 1
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(saving, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(saving, "_TRAINING_PER_SAVING", 0)
        task.fit(folder)
    return folder


@pytest.fixture
def interrupted(_interrupted, tmp_path):
    """A run that saved after every step and got Ctrl-C halfway."""
    return shutil.copytree(_interrupted, tmp_path / "run")


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken[0], tmp_path / "run")
