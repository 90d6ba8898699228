import pytest

import usfgw_jax as uf
from tests.alignment.cases import QUICK, dataset_of, random_orders, videos_of


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A folder of generated videos."""
    return uf.generate_dataset(tmp_path_factory.mktemp("generated"), videos=32, frames=50)


@pytest.fixture(scope="session")
def videos(generated):
    return uf.open_dataset(generated, part="test").videos


@pytest.fixture(scope="session")
def quick():
    return uf.Config(**QUICK)


@pytest.fixture(scope="session")
def run(generated, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "run"
    uf.train(generated, quick, out=folder)
    return folder


@pytest.fixture(scope="session")
def aligner(run):
    return uf.load(run)


@pytest.fixture(scope="session")
def long_actions(quick):
    """An aligner with many frames to a step, and a held-out video's features, actions and truth."""
    orders = random_orders(videos=13)
    features, truth = videos_of(orders, (300, 500))
    aligner = uf.train(dataset_of(features[1:], orders[1:], fps=30), quick)
    return aligner, features[0], orders[0], truth[0]
