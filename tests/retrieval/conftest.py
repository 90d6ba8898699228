import shutil

import pytest

from tests.retrieval.signs import TINY, write_signs
from usfgw_jax.retrieval.retriever import load_retriever
from usfgw_jax.retrieval.training import train_retrieval


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def signs(tmp_path_factory):
    return write_signs(tmp_path_factory.mktemp("signs"))


@pytest.fixture
def own_signs(signs, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(signs, tmp_path / "signs")


@pytest.fixture(scope="session")
def run(signs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train_retrieval(signs, TINY, out=folder)
    return folder


@pytest.fixture(scope="session")
def retriever(run):
    return load_retriever(run)
