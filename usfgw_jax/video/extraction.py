"""Features for video files. The `video` extra is needed only once there is something to decode."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from usfgw_jax.data.arguments import one_or_many
from usfgw_jax.data.names import FEATURE_SUFFIXES, VIDEO_SUFFIXES, files_by_video, name_of_file
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import read_settings, require_rate, write_settings
from usfgw_jax.errors import InputError
from usfgw_jax.files import atomic_path
from usfgw_jax.video.model_name import same_model
from usfgw_jax.video.sources import Sources

if TYPE_CHECKING:
    from usfgw_jax.video.extractor import Extractor

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "facebook/dinov2-small"
DEFAULT_FPS = 5.0


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def video_features(
    path: str | Path, *, model: str = DEFAULT_MODEL, fps: float = DEFAULT_FPS
) -> np.ndarray:
    """One video's features [frames, width]; row i is for the time i / fps to (i + 1) / fps."""
    require_rate(fps)
    return _load_extractor(model).video_features(Path(path), float(fps))


def prepare_features(
    dataset: str | Path, *, model: str | None = None, fps: float | None = None
) -> None:
    """Bring a dataset's `features/` up to date with its `videos/`, if it has any.

    Features that the user brought from elsewhere are left as they are.
    """
    dataset = Path(dataset)
    videos = files_by_video(dataset / "videos", VIDEO_SUFFIXES)
    out = dataset / "features"
    if videos and (read_settings(out).extractor or not files_by_video(out, FEATURE_SUFFIXES)):
        _extract(videos, out, model, fps)


def extract(
    videos: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    model: str | None = None,
    fps: float | None = None,
) -> Path:
    """Write `<video>.npy` for each unfinished video, and return the folder that holds them.

    Args:
        videos: a video file or a folder of them, or a list of such.
        out: a folder for features, or a dataset, which keeps them in `features/`.
        model, fps: by default those that `out` already uses, else DINOv2-small at 5 a second.
    """
    out = Path(out)
    if (out / "videos").is_dir() or (out / "features").is_dir():
        out /= "features"
    _extract(_find_videos(map(Path, one_or_many(videos))), out, model, fps)
    return out


def _find_videos(paths: Iterable[Path]) -> dict[str, Path]:
    videos: dict[str, Path] = {}
    for path in paths:
        found = files_by_video(path, VIDEO_SUFFIXES) if path.is_dir() else {}
        if path.is_file():
            found = {name_of_file(path): path}
        if not found:
            raise InputError(f"{path}: no such video file, nor a folder that holds any")
        for name, file in found.items():
            if not videos.setdefault(name, file).samefile(file):
                raise InputError(f"{videos[name]} and {file} are both video {name!r}: rename one")
    return videos


def _extract(videos: Mapping[str, Path], out: Path, model: str | None, fps: float | None) -> None:
    fps = require_rate(fps)
    recorded, sources = read_settings(out), Sources(out)
    if (
        fps in (None, recorded.fps)
        and recorded.extractor
        and same_model(model or recorded.extractor, recorded.extractor)
        and all(sources.is_finished(name, video) for name, video in videos.items())
    ):
        return  # with no model loaded and nothing written, so that it works offline and read-only

    extractor = _load_extractor(model or recorded.extractor or DEFAULT_MODEL)
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".extract.lock"):
        fps = _claim_folder(out, extractor.name, fps)
        sources, problems = Sources(out), Problems()
        others = files_by_video(out, FEATURE_SUFFIXES)
        for name, video in tqdm(videos.items(), desc="extract", unit="video", disable=None):
            with problems.noted():
                if sources.is_finished(name, video):
                    continue
                if name in others and not sources.may_replace(name, video):
                    raise InputError(
                        f"{others[name]}: it was not made from {video}; "
                        "rename the video, or delete this file"
                    )
                _save(extractor.video_features(video, fps), out / f"{name}.npy", sources, video)
    if problems:
        done = f"{len(videos) - len(problems)} of {len(videos)} videos have features in {out}."
        raise InputError("\n".join([*problems, done]))
    count = f"{len(videos)} videos have" if len(videos) != 1 else "1 video has"
    logger.info(f"{count} features in {out}, at {fps:g} frames a second.")


def _claim_folder(out: Path, model: str, fps: float | None) -> float:
    """Record the model and the rate, unless the folder holds features that were made otherwise."""
    recorded = read_settings(out)
    if out.name == "features":
        stated = read_settings(out.parent).fps
        if fps and stated not in (fps, recorded.fps):
            raise InputError(f"{out.parent}: its dataset.toml says fps = {stated:g}, not {fps:g}")
        fps = fps or stated
    fps = fps or recorded.fps or DEFAULT_FPS
    if present := files_by_video(out, FEATURE_SUFFIXES):
        if not recorded.extractor:
            raise InputError(
                f"{out}: it holds files that `usfgw extract` did not make, such as "
                f"{next(iter(present.values())).name}; choose another folder"
            )
        if not same_model(recorded.extractor, model) or recorded.fps != fps:
            raise InputError(
                f"{out}: its features are from {recorded.extractor} at {recorded.fps} frames a "
                f"second, and cannot be mixed with {model} at {fps}; "
                "choose another folder, or delete this one"
            )
    write_settings(out, replace(recorded, fps=fps, extractor=model, orientation="frames-first"))
    return fps


def _save(features: np.ndarray, target: Path, sources: Sources, video: Path) -> None:
    with atomic_path(target) as scratch:
        np.save(scratch, features)
        # In this order, an interruption leaves either no file or one that its note is true of.
        target.unlink(missing_ok=True)
        sources.note(target.stem, video)


def _load_extractor(model: str) -> "Extractor":
    try:
        from usfgw_jax.video.extractor import Extractor
    except ModuleNotFoundError as error:
        raise InputError(
            f"reading videos needs the `video` extra ({error.name} is missing). In the project's "
            'folder, run `pip install ".[video]"` or `uv sync --extra video`.'
        ) from error
    return Extractor(model)
