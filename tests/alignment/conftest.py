import pytest

import usfgw_jax as uf


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A folder of generated videos."""
    return uf.generate_dataset(tmp_path_factory.mktemp("generated"), videos=32, frames=50)


@pytest.fixture(scope="session")
def quick():
    return uf.Config(min_steps=150, warm_starts=1, warm_start_rounds=6)


@pytest.fixture(scope="session")
def run(generated, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "run"
    uf.train(generated, quick, out=folder)
    return folder


@pytest.fixture(scope="session")
def aligner(run):
    return uf.load(run)
