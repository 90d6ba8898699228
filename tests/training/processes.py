"""Real processes for the tests: several virtual devices, or two hosts on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path


def launch(*arguments, devices=1, **variables):
    variables = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)} | variables
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait(*processes, status=0):
    """What each process wrote to standard error, once all have ended with this status."""
    try:
        logs = [process.communicate(timeout=300)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), logs
    return logs


def two_hosts():
    """The cluster flags of each of two processes."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return [["--coordinator", address, "--processes", 2, "--process-id", i] for i in range(2)]
