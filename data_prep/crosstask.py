"""The annotated, primary tasks of CrossTask (Zhukov et al., 2019)."""

import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from data_prep.command import run
from data_prep.common import BACKGROUND, every_tenth, require_files
from usfgw_jax.data.annotations.spans import Span, paint
from usfgw_jax.data.features.files import open_features
from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.text import read_lines
from usfgw_jax.errors import InputError

logger = logging.getLogger(__name__)

FPS = 1


def convert(release: Path, features: Path, /, out: Path) -> None:
    """Convert CrossTask, from github.com/DmZhukov/CrossTask.

    Args:
        release: The unpacked crosstask_release.zip, with tasks_primary.txt and annotations/.
        features: The unpacked crosstask_features.zip.
        out: The dataset folder to make.
    """
    steps = _read_tasks(release / "tasks_primary.txt")
    annotations = require_files(release / "annotations", ".csv")
    feature_files = require_files(features, ".npy")

    def recordings() -> Iterator[Recording]:
        lacking = []
        for index, (name, path) in enumerate(tqdm(annotations.items(), unit="video", disable=None)):
            task, _, video = name.partition("_")
            if video not in feature_files:
                lacking.append(name)
                continue
            values = open_features(feature_files[video], orientation="frames-first").read()
            labels = paint(_read_spans(path, steps.get(task, [])), len(values), FPS, BACKGROUND)
            yield Recording(name, values, labels, every_tenth(index))
        if lacking:
            logger.warning("left out, for want of features: %s", some_of(lacking))

    # A step that several tasks word alike is one action.
    actions = dict.fromkeys(step for task in steps.values() for step in task)
    write_dataset(out, recordings(), [BACKGROUND, *actions], Settings(fps=FPS))


def _read_tasks(path: Path) -> dict[str, list[str]]:
    """By task id, its steps, with `_` for spaces as other tools' label files need."""
    lines = read_lines(path)
    tasks = {}
    for start in range(0, len(lines), 5):
        entry = [line for _, line in lines[start : start + 5]]
        steps = ["_".join(step.split()) for step in entry[-1].split(",")]
        if len(entry) != 5 or entry[3] != str(len(steps)):
            expected = "a task's id, title, address, step count and steps"
            raise InputError(f"{path}, line {lines[start][0]}: expected {expected}")
        tasks[entry[0]] = steps
    return tasks


def _read_spans(path: Path, steps: list[str]) -> list[Span]:
    spans = []
    for number, line in read_lines(path):
        place = f"{path}, line {number}"
        match = re.fullmatch(r"(\d+),(\d+\.?\d*),(\d+\.?\d*)", line)
        if not (match and 1 <= int(match[1]) <= len(steps)):
            raise InputError(f"{place}: expected a step of this task, its start and its end")
        # The dataset's authors give a step every second that it touches.
        start, end = math.floor(float(match[2])), math.ceil(float(match[3]))
        spans.append(Span(steps[int(match[1]) - 1], start, end, place))
    return spans


if __name__ == "__main__":
    run(convert)
