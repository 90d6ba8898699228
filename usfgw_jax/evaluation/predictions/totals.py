"""`totals.csv`: how often and how long each action occurs in each video."""

import csv
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby

from usfgw_jax.data.segments import Segment
from usfgw_jax.evaluation.predictions.exports import _keep_as_text


def totals_table(segments_by_video: Mapping[str, Sequence[Segment]], fps: float | None) -> str:
    """A row for each action that a video has, the background included."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(("video", "action", "bouts", "frames", "seconds"))
    for video, segments in segments_by_video.items():
        bouts = Counter(action for action, _ in groupby(segment.action for segment in segments))
        frames: Counter[str] = Counter()
        for segment in segments:
            frames[segment.action] += segment.end_frame - segment.start_frame
        for action in sorted(bouts):
            seconds = round(frames[action] / fps, 6) if fps else None
            names = map(_keep_as_text, (video, action))
            table.writerow([*names, bouts[action], frames[action], seconds])
    return text.getvalue()
