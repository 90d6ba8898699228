"""A run's metrics.jsonl: a line for each step, and for each refresh."""

import json
from pathlib import Path

from usfgw_jax.files import flush_to_disk
from usfgw_jax.training.run.record import to_json

METRICS = "metrics.jsonl"


def append_log(folder: Path, lines: list[dict[str, float]]) -> None:
    with (folder / METRICS).open("a", encoding="utf-8") as file:
        file.writelines(to_json(line) + "\n" for line in lines)
    flush_to_disk(folder / METRICS)


def cut_log(folder: Path, last_step: int) -> None:
    """Drop the lines of steps that will be taken again, and any torn line."""
    (folder / METRICS).touch()
    with (folder / METRICS).open("r+b") as file:
        length = 0
        for line in file:
            try:
                if not line.endswith(b"\n") or json.loads(line)["step"] > last_step:
                    break
            except (ValueError, KeyError, TypeError):
                break
            length += len(line)
        file.truncate(length)
