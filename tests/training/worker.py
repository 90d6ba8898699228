"""Train the toy task in a process of its own, and make something go wrong on the way."""

import json
import os
import resource
import signal
import sys
from pathlib import Path

import jax
import numpy as np
import tyro

from tests.training.toy import Toy
from usfgw_jax.errors import InputError
from usfgw_jax.runtime import hosts
from usfgw_jax.runtime.batching import map_ragged
from usfgw_jax.runtime.cluster import Cluster
from usfgw_jax.training import saving
from usfgw_jax.training.run import folder
from usfgw_jax.training.task import Task


def save_after_every_step():
    saving.SECONDS_BETWEEN_SAVES = saving._TRAINING_PER_SAVING = 0
    Task.steps_per_dispatch = 1


def kill_in_the_third_save():
    """Die when Orbax has written its arrays and is about to commit them."""
    save_after_every_step()

    def watch(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith("/checkpoints/00000003"):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def fill_the_disk_in_the_third_save():
    save_after_every_step()
    write = folder.save_checkpoint

    def write_to_a_full_disk(path, checkpoint):
        if checkpoint.step == 3:
            resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
        write(path, checkpoint)

    folder.save_checkpoint = write_to_a_full_disk


def fail_on_the_second_host():
    if not hosts.is_first_host():
        raise InputError("a bad file")


def use_helpers():
    rank = jax.process_index()
    try:
        failure = hosts.on_each_host(fail_on_the_second_host)
    except InputError as error:
        failure = str(error)
    squares = map_ragged(
        lambda scale, x: scale * x**2,
        2,
        [1] * 5,
        lambda i, _: np.int32(i + rank),
        lambda _, x: int(x),
    )
    return {
        "sum": hosts.sum_hosts({"a": np.float64(1 + 1e-12 * rank)})["a"],
        "mapped": hosts.map_hosts(lambda share: [f"{i}@{rank}" for i in share], range(3)),
        "first": hosts.on_first_host(lambda: rank),
        "failure": failure,
        "squares": squares,
    }


def main(
    out: Path,
    cluster: tyro.conf.OmitArgPrefixes[Cluster],
    trouble: str = "",
    report: Path | None = None,
):
    cluster.join()
    if trouble == "terminate at once":
        os.kill(os.getpid(), signal.SIGTERM)
    task = Toy()
    if trouble == "kill":
        kill_in_the_third_save()
    if trouble == "full":
        fill_the_disk_in_the_third_save()
    task.steps_per_dispatch = 1
    if trouble == "terminate":
        task.after_load = lambda step: step == 9 and os.kill(os.getpid(), signal.SIGTERM)
    task.fit(out, resume=True)
    if report:
        report.write_text(json.dumps({"loaded": task.loaded, **use_helpers()}))


if __name__ == "__main__":
    tyro.cli(main)
