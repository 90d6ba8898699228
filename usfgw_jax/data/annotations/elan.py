"""Truth from ELAN's `.eaf` files."""

from collections.abc import Container
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from usfgw_jax.data.annotations.spans import Span
from usfgw_jax.data.names import video_name
from usfgw_jax.data.text import clean_name, require_file
from usfgw_jax.errors import InputError

_Interval = tuple[float, float]


def read_elan(path: Path, tier: str | None, known: Container[str] = ()) -> tuple[str, list[Span]]:
    """The video, and the annotations of one tier, which need not be named if only one has any."""
    require_file(path)
    try:
        document = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: not readable as ELAN's XML ({error})") from None
    if document.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"{path}: not an ELAN file")
    if document.find("HEADER[@TIME_UNITS!='milliseconds']") is not None:
        raise InputError(f"{path}: its TIME_UNITS are not milliseconds, as ELAN's own are")
    tiers = {
        clean_name(element.get("TIER_ID", "")): element.findall("ANNOTATION/*")
        for element in document.iter("TIER")
    }
    annotations = _choose_tier(path, tiers, tier)
    try:
        intervals = _intervals(document, list(tiers.values()))
        video, origin = _recording(document, video_name(path.stem, known), known)
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: a broken time or reference ({error})") from None
    spans = []
    for annotation in annotations:
        key = annotation.get("ANNOTATION_ID", "")
        place = f"{path}, annotation {key}"
        if action := clean_name(annotation.findtext("ANNOTATION_VALUE", "")):
            if key not in intervals:
                raise InputError(f"{place}: has no time, and none follows from its neighbours")
            start, end = ((origin + time) / 1000 for time in intervals[key])
            spans.append(Span(action, start, end, place))
    return video, spans


def _choose_tier(path: Path, tiers: dict[str, list[Element]], tier: str | None) -> list[Element]:
    filled = [annotations for annotations in tiers.values() if annotations]
    if tier is None and len(filled) <= 1:
        return filled[0] if filled else []
    if tier is None or clean_name(tier) not in tiers:
        raise InputError(f"{path}: choose a tier with `tier`: {', '.join(map(repr, tiers))}")
    return tiers[clean_name(tier)]


def _recording(document: Element, stem: str, known: Container[str]) -> tuple[str, float]:
    """The video of the file's name, else a linked one, and where in it ELAN's clock starts."""
    origins: dict[str, float] = {}
    for media in document.findall("HEADER/MEDIA_DESCRIPTOR"):
        if "EXTRACTED_FROM" not in media.attrib:  # a video's own sound track
            name = video_name(unquote(media.get("MEDIA_URL", "")), known)
            origins.setdefault(name, float(media.get("TIME_ORIGIN", 0)))
    video = next((name for name in (stem, *origins) if name in known), stem)
    return video, origins.get(video, next(iter(origins.values()), 0))


def _intervals(document: Element, tiers: list[list[Element]]) -> dict[str, _Interval]:
    """The milliseconds of each annotation that has a time, or inherits one."""
    times = {
        slot.attrib["TIME_SLOT_ID"]: float(slot.attrib["TIME_VALUE"])
        for slot in document.iter("TIME_SLOT")
        if "TIME_VALUE" in slot.attrib
    }
    intervals: dict[str, _Interval] = {}
    # A tier may be stored before its parent, so go round until nothing more is learnt.
    while True:
        before = len(intervals)
        for annotations in tiers:
            intervals |= _aligned(annotations, times) | _referring(annotations, intervals)
        if len(intervals) == before:
            return intervals


def _aligned(annotations: list[Element], times: dict[str, float]) -> dict[str, _Interval]:
    """Slots without a time are spaced evenly between their neighbours, and added to `times`."""
    slots = {
        item.attrib["ANNOTATION_ID"]: (item.attrib["TIME_SLOT_REF1"], item.attrib["TIME_SLOT_REF2"])
        for item in annotations
        if item.tag == "ALIGNABLE_ANNOTATION"
    }
    following = dict(slots.values())
    for first in [slot for slot in following if slot in times]:
        chain = [first, following.pop(first)]
        while chain[-1] not in times and chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        if chain[-1] in times:
            shares = _share_out((times[first], times[chain[-1]]), len(chain) - 1)
            times.update((slot, start) for slot, (start, _) in zip(chain, shares, strict=False))
    return {
        key: (times[start], times[end])
        for key, (start, end) in slots.items()
        if start in times and end in times
    }


def _referring(annotations: list[Element], known: dict[str, _Interval]) -> dict[str, _Interval]:
    """Annotations that refer to one parent share its time equally, in their stated order."""
    children: dict[str, dict[str | None, str]] = {}
    for item in annotations:
        if item.get("ANNOTATION_REF") in known:
            after = children.setdefault(item.attrib["ANNOTATION_REF"], {})
            after[item.get("PREVIOUS_ANNOTATION")] = item.attrib["ANNOTATION_ID"]
    intervals = {}
    for parent, after in children.items():
        key = None
        for share in _share_out(known[parent], len(after)):
            key = after[key]
            intervals[key] = share
    return intervals


def _share_out(interval: _Interval, count: int) -> list[_Interval]:
    start, step = interval[0], (interval[1] - interval[0]) / count
    return [(start + index * step, start + (index + 1) * step) for index in range(count)]
