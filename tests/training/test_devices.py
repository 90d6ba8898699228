import json
import signal
from unittest import mock

import jax
import pytest

from tests.training.processes import launch, two_hosts, wait
from tests.training.toy import Toy, assert_same_model
from usfgw_jax.errors import InputError
from usfgw_jax.runtime.cluster import Cluster
from usfgw_jax.runtime.devices import compiler_options
from usfgw_jax.training.model import load_model

ROUNDING = 1e-5


def worker(*arguments, devices=1):
    return launch("-m", "tests.training.worker", *arguments, devices=devices)


def test_a_run_resumes_on_more_devices(interrupted, unbroken, tmp_path):
    wait(worker("--out", interrupted, "--report", tmp_path / "report", devices=3))
    assert_same_model(load_model(interrupted, "alignment"), unbroken[1], ROUNDING)
    assert json.loads((tmp_path / "report").read_text())["squares"] == [0, 2, 8, 18, 32]


def test_two_hosts_stop_together_and_resume_to_the_result_of_one_device(tmp_path, unbroken):
    # The second host is given another folder, to show that it never touches one.
    folders = [tmp_path / "run", tmp_path / "untouched"]
    first, second = two_hosts()
    wait(
        worker("--out", folders[0], *first, devices=2),
        worker("--out", folders[1], *second, "--trouble", "terminate", devices=2),
        status=128 + signal.SIGTERM,
    )
    reports = [tmp_path / "0.json", tmp_path / "1.json"]
    hosts = zip(folders, reports, two_hosts(), strict=True)
    wait(*(worker("--out", out, "--report", to, *flags, devices=2) for out, to, flags in hosts))
    assert_same_model(load_model(folders[0], "alignment"), unbroken[1], ROUNDING)
    assert not folders[1].exists()

    first, second = (json.loads(path.read_text()) for path in reports)
    alone = Toy()
    alone.fit()
    shares = zip(first["loaded"], second["loaded"], strict=True)
    assert [mine + yours for mine, yours in shares] == alone.loaded[16:]
    for report in (first, second):
        assert report["sum"] == 1 + (1 + 1e-12)
        assert report["mapped"] == ["0@0", "1@1", "2@0"]
        assert (report["first"], report["failure"]) == (0, "a bad file")
    assert second["squares"] == [2, 8, 18, 32, 50]


@pytest.fixture
def initialize():
    with mock.patch.object(jax.distributed, "initialize", autospec=True) as initialize:
        yield initialize


def test_no_cluster_is_joined_unasked(initialize, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    Cluster().join()
    initialize.assert_not_called()


@pytest.mark.parametrize(
    ("cluster", "detection", "bind"),
    [
        (Cluster(distributed=True), None, None),
        (Cluster(False, "node0:1234", 2, 1), "deactivate", None),
        (Cluster(False, "127.0.0.1:1234", 2, 0), "deactivate", "127.0.0.1:1234"),
    ],
)
def test_only_distributed_searches_for_a_cluster(cluster, detection, bind, initialize):
    cluster.join()
    initialize.assert_called_once_with(
        cluster.coordinator,
        cluster.processes,
        cluster.process_id,
        cluster_detection_method=detection,
        coordinator_bind_address=bind,
        shutdown_timeout_seconds=30,
    )


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        (Cluster(processes=2), "together"),
        (Cluster(False, "node0", 2, 0), "HOST:PORT"),
        (Cluster(distributed=True), "cannot join a cluster"),
    ],
)
def test_a_cluster_that_cannot_be_joined_says_why(cluster, message, initialize):
    initialize.side_effect = ValueError("coordinator_address should be defined.")
    with pytest.raises(InputError, match=message):
        cluster.join()


def test_a_host_obeys_sigterm_before_it_trains(tmp_path):
    alone = *two_hosts()[0][:2], "--processes", 1, "--process-id", 0
    stopped = worker("--out", tmp_path, *alone, "--trouble", "terminate at once")
    wait(stopped, status=-signal.SIGTERM)


def test_a_gpu_is_asked_for_deterministic_kernels_by_an_option_that_xla_knows(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: "gpu")
        options = compiler_options()
    assert options["xla_gpu_deterministic_ops"]
    jax.jit(abs).lower(1.0).compile(options)  # an unknown option raises
