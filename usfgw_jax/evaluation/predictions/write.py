"""Write a prediction folder: all of it or none, and never over anything of the user's."""

import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from usfgw_jax.data.arguments import one_or_many, require_by_video
from usfgw_jax.data.folder.sets import find_source
from usfgw_jax.data.folder.survey import is_dataset
from usfgw_jax.data.segments import Segment
from usfgw_jax.data.settings import require_rate
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.predictions import exports
from usfgw_jax.evaluation.predictions.record import RECORD_NAME, Record, digest, read_record

TIMED_FORMATS = {"elan": (".eaf", exports.elan), "vtt": (".vtt", exports.web_vtt)}
_DATASET_FOLDERS = ("features", "videos", "groundTruth", "transcripts", "annotations")
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x85\u2028\u2029]")


def write_predictions(
    folder: str | Path,
    segments_by_video: Mapping[str, Sequence[Segment]],
    *,
    fps: float | None,
    background: str,
    formats: str | Collection[str] = (),
    model: str | None = None,
) -> None:
    """Write `<video>.txt`, `segments.csv` and, for each video, the `formats` "elan" and "vtt".

    A video's segments cover it from frame 0, background included. `model` identifies what made
    them: one model's predictions add up in a folder, and another's must replace them all.
    """
    folder, formats = Path(folder), one_or_many(formats)
    require_by_video(segments_by_video, "segments")
    fps = require_rate(fps)
    _check_folder(folder)
    _check_formats(formats, fps)
    fresh = {video: _checked(video, segments) for video, segments in segments_by_video.items()}
    earlier = read_record(folder) or Record(model, background, fps, {}, {})
    kept = {
        video: segments
        for video, segments in earlier.segments.items()
        if video not in fresh and (folder / f"{video}.txt").exists()
    }
    same_source = (earlier.model, earlier.background, earlier.fps) == (model, background, fps)
    if kept and not (model and same_source):
        raise InputError(
            f"{folder}: it holds predictions of another model or frame rate for {len(kept)} other "
            f"video(s), such as {next(iter(kept))}; choose another folder, or delete this one"
        )

    everything = dict(sorted({**kept, **fresh}.items()))
    texts = {"segments.csv": exports.segment_table(everything, fps)}
    for video, segments in fresh.items():
        texts[f"{video}.txt"] = exports.frame_labels(segments)
        actions = [segment for segment in segments if segment.action != background]
        for name, (suffix, export) in TIMED_FORMATS.items():
            # An export from an earlier call is renewed too, or it would contradict the labels.
            if name in formats or earlier.wrote(folder / f"{video}{suffix}"):
                _check_formats([name], fps)
                texts[f"{video}{suffix}"] = export(actions, fps or 1)

    contents = {name: text.encode() for name, text in texts.items()}
    for name in contents:
        if (folder / name).exists() and not earlier.wrote(folder / name):
            raise InputError(
                f"{folder / name}: `usfgw align` did not write this file, or it was edited since; "
                "move it away, or choose another folder"
            )
    digests = earlier.digests | {name: digest(content) for name, content in contents.items()}
    record = Record(model, background, fps, everything, digests)
    _replace_together(folder, {**contents, RECORD_NAME: record.to_json().encode()})


def _check_folder(folder: Path) -> None:
    """Inside a dataset, our `segments.csv` and label files would later be read as its truth."""
    real = folder.resolve()
    read_with_dataset = real.name in _DATASET_FOLDERS and is_dataset(real.parent)
    # Those folders are read to any depth. Many a folder is called videos, so look for sets too.
    nested = any(
        above.name in _DATASET_FOLDERS and find_source(above.parent) for above in real.parents
    )
    if read_with_dataset or nested or is_dataset(real):
        raise InputError(f"{folder}: this is a dataset's folder; give predictions one of their own")


def _check_formats(formats: Collection[str], fps: float | None) -> None:
    for name in formats:
        if name not in TIMED_FORMATS:
            raise InputError(f"unknown format {name!r}: choose from {', '.join(TIMED_FORMATS)}")
        if not fps:
            raise InputError(f"{name} files are timed in seconds: give the frame rate with --fps")


def _checked(video: str, segments: Sequence[Segment]) -> list[Segment]:
    """The segments in plain Python numbers, once they are known to be safe to write."""
    if (
        not (isinstance(video, str) and video)
        or Path(video).name != video
        or _CONTROL_CHARACTER.search(video)
    ):
        raise InputError(f"{video!r}: a video's name must be a plain file name")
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


def _replace_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write everything aside and then move it in. A failure puts back what was there."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as aside, ExitStack() as undo:
        new, old = Path(aside, "new"), Path(aside, "old")
        new.mkdir()
        old.mkdir()
        for name, content in contents.items():
            (new / name).write_bytes(content)
        for name in contents:
            target = folder / name
            if target.exists():
                undo.callback(target.replace(old / name).replace, target)
            undo.callback((new / name).replace(target).unlink)
        undo.pop_all()
