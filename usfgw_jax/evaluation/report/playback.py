"""What the page plays for each video: the file itself, a playable copy, or nothing, and why."""

import hashlib
import logging
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tqdm import tqdm

from usfgw_jax.data.problems import some_of
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.comparison import Comparison

logger = logging.getLogger(__name__)

COPIES_FOLDER = "playable-videos"
_NO_FILES = (
    "No video files were found, so there is nothing to play. They belong in the dataset's videos/ "
    "folder, under the names of the predictions."
)
_NO_RATE = (
    "The videos cannot be played, because the frame rate of the features is not known. Put fps in "
    "dataset.toml, or give it to the report."
)


class Playback:
    """The sources of one page. Links are relative, so that they show no home folder and survive
    a move of the whole project."""

    def __init__(self, comparison: Comparison, page: Path) -> None:
        self._folder = page.parent
        names = comparison.predictions
        self._files = {v: Path(comparison.media[v]) for v in names if v in comparison.media}
        self._copies: dict[str, Path] = {}
        self._failures: dict[str, str] = {}
        self.obstacle = _NO_FILES if not self._files else None if comparison.fps else _NO_RATE
        if self.obstacle:
            logger.log(logging.WARNING if self._files else logging.INFO, self.obstacle)
        elif missing := [video for video in names if video not in self._files]:
            logger.warning(f"There is no video file to play for {some_of(missing)}.")

    def plan_copies(self, *, wanted: bool) -> None:
        """Find the files that a browser would not play. Copies from earlier reports are used."""
        if self.obstacle:
            return
        try:
            from usfgw_jax.video.playable import plays_in_browsers
        except ModuleNotFoundError:
            logger.warning("Without the `video` extra, no playable copies of videos can be made.")
            return
        for video, file in self._files.items():
            copy = self._copy_of(file) if file.is_file() else None
            if copy and (copy.exists() or (wanted and not plays_in_browsers(file))):
                self._copies[video] = copy

    def make_copies(self, order: list[str]) -> bool:
        """Make those that are planned and missing. Returns whether all of them could be made."""
        missing = [v for v in order if v in self._copies and not self._copies[v].exists()]
        if not missing:
            return True
        from usfgw_jax.video.playable import write_playable_copy

        logger.info(
            f"The page is ready to open. Making playable copies of {len(missing):,} video(s) in "
            f"{self._copies[missing[0]].parent}, from the top of its list. If you stop this, the "
            "next report carries on."
        )
        for video in tqdm(missing, unit="video", leave=False, disable=None):
            file = self._files[video]
            try:
                write_playable_copy(file, self._copies[video])
            except InputError as error:
                logger.warning(f"No playable copy: {error}")
                self._failures[video] = str(error).removeprefix(f"{file}: ")
        return not self._failures

    def source(self, video: str) -> dict[str, Any]:
        """The page's `url` for a video, or why it is `unplayable`."""
        if self.obstacle:
            return {}
        if video not in self._files:
            return {"unplayable": "No video file has this name, so there is nothing to play."}
        if video in self._failures:
            link = self._link(self._files[video])
            return {"unplayable": f"Cannot play {link}: {self._failures[video]}"}
        link = self._link(self._copies.get(video, self._files[video]))
        return {"url": quote(os.fsencode(link)), "copied": video in self._copies}

    def _link(self, file: Path) -> str:
        return Path(os.path.relpath(file, self._folder)).as_posix()

    def _copy_of(self, file: Path) -> Path:
        """Its name changes with the file, so a replaced video never plays in its old form."""
        status = file.stat()
        version = repr((file.name, status.st_size, status.st_mtime_ns)).encode()
        # Among a dataset's videos, only a hidden folder is not taken for more of them.
        hidden = "." if "videos" in self._folder.resolve().parts else ""
        name = f"{file.stem[:40]}-{hashlib.sha256(version).hexdigest()[:12]}.mp4"
        return self._folder / (hidden + COPIES_FOLDER) / name
