"""Write a prediction folder: all of it or none, and never over anything of the user's."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from usfgw_jax.data.arguments import one_or_many, require_by_video
from usfgw_jax.data.folder.outside import require_outside_dataset
from usfgw_jax.data.origin import Source, common_rate
from usfgw_jax.data.segments import Segment
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.predictions import exports
from usfgw_jax.evaluation.predictions.record import (
    RECORD_NAME,
    SEGMENTS_NAME,
    Record,
    digest,
    read_record,
)
from usfgw_jax.evaluation.predictions.totals import totals_table
from usfgw_jax.files import reading_folder, require_folder_or_nothing, update_folder

TIMED_FORMATS = {"elan": (".eaf", exports.elan), "vtt": (".vtt", exports.web_vtt)}
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x85\u2028\u2029\ud800-\udfff]")


def write_predictions(
    folder: str | Path,
    segments_by_video: Mapping[str, Sequence[Segment]],
    *,
    fps: float | None,
    background: str,
    formats: str | Collection[str] = (),
    model: str | None = None,
    sources: Mapping[str, Source] | None = None,
    about: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a folder of predictions: `<video>.txt`, `segments.csv` and `totals.csv`.

    Args:
        folder: Where to write. One model's predictions add up there; another's must replace all.
        segments_by_video: Each video's segments, covering it from frame 0, background included.
        fps: Frames a second, or None to leave out the times.
        background: The label of frames with no action.
        formats: Any of "elan" and "vtt", to write for each video as well.
        model: Any text that identifies what made the predictions.
        sources: Each video's `Alignment.source`, so that later commands know what was labelled.
        about: The run's `vocabulary`, `validation` and `timed`, which the report shows.
        overwrite: Replace the labels of another recording that has the same name.

    Example:
        >>> from usfgw_jax.data.segments import Segment
        >>> segments = {"clip": [Segment("idle", 0, 4), Segment("pour", 4, 10)]}
        >>> uf.write_predictions("labels", segments, fps=2, background="idle")
        >>> open("labels/totals.csv", encoding="utf-8-sig").read().split()[-1]
        'clip,pour,1,6,3.0'
    """
    folder, formats, about = Path(folder), one_or_many(formats), about or {}
    require_by_video(segments_by_video, "segments")
    fresh = {video: _checked(video, segments) for video, segments in segments_by_video.items()}
    sources = {video: source for video, source in (sources or {}).items() if video in fresh}
    fps = common_rate(sources.values(), fps)
    _check_formats(formats, fps)
    require_predictions_folder(folder)

    with update_folder(folder) as update:
        earlier = read_record(folder) or Record(model, background, fps, {}, {})
        present = [video for video in earlier.segments if (folder / f"{video}.txt").exists()]
        kept = [video for video in present if video not in fresh]
        same_maker = (earlier.model, earlier.background, earlier.fps) == (model, background, fps)
        if kept and not (model and same_maker):
            raise InputError(
                f"{folder}: it holds predictions of another model or frame rate for {len(kept)} "
                f"other video(s), such as {kept[0]}; choose another folder, or delete this one"
            )
        for video in (
            () if overwrite else sorted(sources.keys() & earlier.sources.keys() & {*present})
        ):
            _refuse_namesake(folder, video, earlier.sources[video], sources[video], same_maker)

        everything = dict(sorted(({v: earlier.segments[v] for v in kept} | fresh).items()))
        contents = _contents(folder, everything, fresh, earlier, background, fps, formats)
        record = Record(
            model,
            background,
            fps,
            everything,
            earlier.digests | {name: digest(content) for name, content in contents.items()},
            {video: earlier.sources[video] for video in kept if video in earlier.sources} | sources,
            list(about.get("vocabulary", ())),
            about.get("validation"),
            list(about.get("timed", ())),
        )
        for name, content in (contents | record.files(folder)).items():
            (update.new / name).parent.mkdir(exist_ok=True)
            (update.new / name).write_bytes(content)


def require_predictions_folder(folder: Path) -> None:
    """Refuse a place that cannot take predictions, before any work is spent on them."""
    require_folder_or_nothing(folder)
    with reading_folder(folder):
        # The labels of a video called `mapping` make our own folder look like a dataset.
        if not (folder / RECORD_NAME).exists():
            require_outside_dataset(folder)


def _refuse_namesake(folder: Path, video: str, old: Source, new: Source, same_maker: bool) -> None:
    """A new version of one file replaces its labels. Arrays have no file to be known by."""
    is_another = old.file != new.file.resolve() if old.file and new.file else same_maker
    if is_another and not old.is_same_recording(new):
        raise InputError(
            f"{folder}: it holds the labels of another recording called {video!r}"
            f"{f' ({old.file})' if old.file else ''}. Rename one, choose another folder, or "
            "replace them with `overwrite=True`."
        )


def _contents(
    folder: Path,
    everything: Mapping[str, Sequence[Segment]],
    fresh: Collection[str],
    earlier: Record,
    background: str,
    fps: float | None,
    formats: Collection[str],
) -> dict[str, bytes]:
    """By name, the files to write, once none of them is known to be the user's."""
    texts = {
        SEGMENTS_NAME: exports.segment_table(everything, fps),
        "totals.csv": totals_table(everything, fps),
    }
    for video in fresh:
        texts[f"{video}.txt"] = exports.frame_labels(everything[video])
        actions = [segment for segment in everything[video] if segment.action != background]
        for name, (suffix, export) in TIMED_FORMATS.items():
            # An export from an earlier call is renewed too, or it would contradict the labels.
            if name in formats or earlier.wrote(folder / f"{video}{suffix}"):
                _check_formats([name], fps)
                texts[f"{video}{suffix}"] = export(actions, fps or 1)
    for name in texts:
        if (folder / name).exists() and not earlier.wrote(folder / name):
            raise InputError(
                f"{folder / name}: `usfgw align` did not write this file, or it was edited since; "
                "move it away, or choose another folder"
            )
    return {name: text.encode() for name, text in texts.items()}


def _check_formats(formats: Collection[str], fps: float | None) -> None:
    for name in formats:
        if name not in TIMED_FORMATS:
            raise InputError(f"unknown format {name!r}: choose from {', '.join(TIMED_FORMATS)}")
        if not fps:
            raise InputError(f"{name} files are timed in seconds: give the frame rate as `fps`")


def _checked(video: str, segments: Sequence[Segment]) -> list[Segment]:
    """The segments in plain Python numbers, once they are known to be safe to write."""
    if (
        not (isinstance(video, str) and video)
        or Path(video).name != video
        or _CONTROL_CHARACTER.search(video)
    ):
        raise InputError(f"{video!r}: a video's name must be a plain file name, in UTF-8")
    if not isinstance(segments, Sequence) or {*map(type, segments)} != {Segment}:
        raise InputError(f"{video}: give a list of segments, such as an alignment's `segments`")
    checked, frame = [], 0
    for segment in segments:
        if not segment.action.strip() or _CONTROL_CHARACTER.search(segment.action):
            raise InputError(f"{video}: the action {segment.action!r} is not one line of text")
        if not frame == segment.start_frame < segment.end_frame:
            raise InputError(f"{video}: its segments leave a gap or overlap at frame {frame}")
        confidence = None if segment.confidence is None else round(float(segment.confidence), 4)
        checked.append(Segment(segment.action, frame, int(segment.end_frame), confidence))
        frame = int(segment.end_frame)
    return checked
