"""Segments as the text of each file format that `align` writes."""

import csv
import html
import io
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from xml.etree import ElementTree

from usfgw_jax.data.segments import Segment
from usfgw_jax.data.tables.rows import FORMULA_LIKE
from usfgw_jax.data.text import clean_name

TABLE_HEADER = ("video", "action", "start_frame", "end_frame", "start_s", "end_s", "confidence")
_ELAN_TIER = "actions"


def frame_labels(segments: Sequence[Segment]) -> str:
    """One label a line and a line a frame, as in `groundTruth/`."""
    return "".join(f"{s.action}\n" * (s.end_frame - s.start_frame) for s in segments)


def segment_table(segments_by_video: Mapping[str, Sequence[Segment]], fps: float | None) -> str:
    """CSV with a row a segment. Times are left empty where the frame rate is not known."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(TABLE_HEADER)
    for video, segments in segments_by_video.items():
        for segment in segments:
            frames = (segment.start_frame, segment.end_frame)
            seconds = [round(frame / fps, 6) if fps else None for frame in frames]
            names = map(_keep_as_text, (video, segment.action))
            table.writerow([*names, *frames, *seconds, segment.confidence])
    return text.getvalue()


def web_vtt(segments: Sequence[Segment], fps: float) -> str:
    """Subtitles with a cue a segment."""
    cues = [
        f"{_clock(s.start_frame, fps)} --> {_clock(s.end_frame, fps)}\n"
        f"{html.escape(s.action, quote=False)}\n"
        for s in segments
    ]
    return "\n".join(["WEBVTT\n", *cues])


def elan(segments: Sequence[Segment], fps: float) -> str:
    """An ELAN 3.0 document with the segments on one tier."""
    add = ElementTree.SubElement
    document = ElementTree.Element(
        "ANNOTATION_DOCUMENT",
        {
            "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
            "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
        },
        AUTHOR="usfgw",
        DATE=datetime.now(UTC).isoformat(timespec="seconds"),
        FORMAT="3.0",
        VERSION="3.0",
    )
    header = add(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    # ELAN numbers the annotations that a user adds from here on.
    add(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(segments))
    slots = add(document, "TIME_ORDER")
    tier = add(document, "TIER", LINGUISTIC_TYPE_REF="action", TIER_ID=_ELAN_TIER)
    for number, segment in enumerate(segments, start=1):
        start, end = f"ts{2 * number - 1}", f"ts{2 * number}"
        for slot, frame in ((start, segment.start_frame), (end, segment.end_frame)):
            add(slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(_milliseconds(frame, fps)))
        annotation = add(
            add(tier, "ANNOTATION"),
            "ALIGNABLE_ANNOTATION",
            ANNOTATION_ID=f"a{number}",
            TIME_SLOT_REF1=start,
            TIME_SLOT_REF2=end,
        )
        add(annotation, "ANNOTATION_VALUE").text = clean_name(segment.action)
    add(
        document,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID="action",
        TIME_ALIGNABLE="true",
    )
    ElementTree.indent(document)
    return ElementTree.tostring(document, encoding="UTF-8", xml_declaration=True).decode() + "\n"


def _keep_as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if FORMULA_LIKE.match(name) else name


def _milliseconds(frame: int, fps: float) -> int:
    return round(1000 * frame / fps)


def _clock(frame: int, fps: float) -> str:
    seconds, milliseconds = divmod(_milliseconds(frame, fps), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"
