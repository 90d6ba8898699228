"""Features for video files. The `video` extra is needed only once there is something to decode."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np
from tqdm import tqdm

from usfgw_jax.data.arguments import one_or_many
from usfgw_jax.data.features.model_name import DEFAULT_MODEL, ModelName, Precision, same_model
from usfgw_jax.data.features.video_sources import SOURCES_FILE, VideoSources
from usfgw_jax.data.names import FEATURE_SUFFIXES, VIDEO_SUFFIXES, files_by_video, name_of_file
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import Settings, read_settings, require_rate, write_settings
from usfgw_jax.errors import InputError
from usfgw_jax.files import claim_folder, reading_folder, require_folder_or_nothing, update_folder

if TYPE_CHECKING:
    from usfgw_jax.video.extractor import Extractor

logger = logging.getLogger(__name__)

DEFAULT_FPS = 5.0


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def video_features(
    path: str | Path,
    *,
    model: str = DEFAULT_MODEL,
    fps: float = DEFAULT_FPS,
    precision: Precision | None = None,
) -> np.ndarray:
    """The DINOv2 features of one video file (Oquab et al., 2023, arXiv:2304.07193).

    Args:
        path: The video.
        model: A name on huggingface.co, a folder, or the `extractor` of a run.
        fps: Feature frames a second.
        precision: As for `extract`.

    Returns:
        Float32 `[frames, width]`. Row i is for the time from i / fps to (i + 1) / fps.

    Example:
        With a video of four seconds:

        >>> len(uf.video_features("kitchen/videos/clip.mp4", fps=2))
        8
    """
    require_rate(fps)
    return _load_extractor(model, precision).video_features(Path(path), float(fps))


def prepare_features(
    dataset: str | Path, *, model: str | None = None, fps: float | None = None
) -> None:
    """Bring a dataset's `features/` up to date with its `videos/`, if it has any.

    Features that the user brought from elsewhere are left as they are.
    """
    dataset = Path(dataset)
    videos = files_by_video(dataset / "videos", VIDEO_SUFFIXES)
    out = dataset / "features"
    with reading_folder(out):
        is_ours = videos and (
            read_settings(out).extractor or not files_by_video(out, FEATURE_SUFFIXES)
        )
    if is_ours:
        _extract(videos, out, model, fps, None)


def extract(
    videos: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    model: str | None = None,
    fps: float | None = None,
    precision: Precision | None = None,
) -> Path:
    """Write `<video>.npy`, as `video_features` gives it, for each video that is new or changed.

    Args:
        videos: A video file or a folder of them, or a list of such.
        out: A folder for features, or a dataset, which keeps them in `features/`.
        model: By default the one that `out` already uses, else DINOv2-small.
        fps: By default the rate that `out` already uses, else 5.
        precision: Of the layers' weights: "float32", or "bfloat16", which is quicker on hardware
            that has it. By default the one that `out` already uses, else "float32".

    Returns:
        The folder that holds the features.

    Example:
        >>> uf.extract("kitchen/videos", "kitchen", fps=2).name
        'features'
    """
    out = Path(out)
    require_folder_or_nothing(out)
    if (out / "videos").is_dir() or (out / "features").is_dir():
        out /= "features"
    _extract(_find_videos(map(Path, one_or_many(videos))), out, model, fps, precision)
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


def _extract(
    videos: Mapping[str, Path],
    out: Path,
    model: str | None,
    fps: float | None,
    precision: Precision | None,
) -> None:
    fps = require_rate(fps)
    with reading_folder(out):
        recorded, sources = read_settings(out), VideoSources(out)
    usual = ModelName.parse(recorded.extractor or model or DEFAULT_MODEL).precision
    if (
        fps in (None, recorded.fps)
        and precision in (None, usual)
        and recorded.extractor
        and same_model(model or recorded.extractor, recorded.extractor)
        and all(sources.is_finished(name, video) for name, video in videos.items())
    ):
        return  # with no model loaded and nothing written, so that it works offline and read-only

    extractor = _load_extractor(model or recorded.extractor or DEFAULT_MODEL, precision or usual)
    with claim_folder(out, wait=True):
        with update_folder(out) as update:
            fps = _agreed_rate(out, fps)
            write_settings(update.new, _settings(out, extractor.name, fps))
        sources, problems = VideoSources(out), Problems()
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
                features = extractor.video_features(video, fps)
                with update_folder(out) as update:
                    np.save(update.new / f"{name}.npy", features)
                    (update.new / SOURCES_FILE).write_bytes(sources.with_note(name, video))
                sources = VideoSources(out)
    if problems:
        done = f"{len(videos) - len(problems)} of {len(videos)} videos have features in {out}."
        raise InputError("\n".join([*problems, done]))
    count = f"{len(videos)} videos have" if len(videos) != 1 else "1 video has"
    logger.info(f"{count} features in {out}, at {fps:g} frames a second.")


def _agreed_rate(out: Path, fps: float | None) -> float:
    recorded = read_settings(out)
    if out.name == "features":
        stated = read_settings(out.parent).fps
        if fps and stated not in (fps, recorded.fps):
            raise InputError(f"{out.parent}: its dataset.toml says fps = {stated:g}, not {fps:g}")
        fps = fps or stated
    return fps or recorded.fps or DEFAULT_FPS


def _settings(out: Path, model: str, fps: float) -> Settings:
    """What the folder is to record, unless it holds features that were made otherwise."""
    recorded = read_settings(out)
    if present := files_by_video(out, FEATURE_SUFFIXES):
        if not recorded.extractor:
            raise InputError(
                f"{out}: it holds files that `usfgw extract` did not make, such as "
                f"{next(iter(present.values())).name}; choose another folder"
            )
        old, new = ModelName.parse(recorded.extractor), ModelName.parse(model)
        if (old.digest, old.precision, recorded.fps) != (new.digest, new.precision, fps):
            raise InputError(
                f"{out}: its features are from {recorded.extractor} at {recorded.fps} frames a "
                f"second, and cannot be mixed with {model} at {fps}; "
                "choose another folder, or delete this one"
            )
    return replace(recorded, fps=fps, extractor=model, orientation="frames-first")


def _load_extractor(model: str, precision: Precision | None) -> "Extractor":
    if precision not in (None, *get_args(Precision)):
        raise InputError(f"`precision` must be float32 or bfloat16, not {precision!r}")
    try:
        from usfgw_jax.video.extractor import Extractor
    except ModuleNotFoundError as error:
        raise InputError(
            f"reading videos needs the `video` extra ({error.name} is missing). In the project's "
            'folder, run `pip install ".[video]"` or `uv sync --extra video`.'
        ) from error
    return Extractor(model, precision)
