"""The same recordings at other rates, noisier, longer, and with more or less idling."""

import numpy as np

from experiments.accuracy.clips import Clip

_IDLE_SHARE = 0.7


def slowed(clips: list[Clip], _: str, factor: int = 8) -> list[Clip]:
    def stretch(features: np.ndarray) -> np.ndarray:
        times = (np.arange(factor * len(features)) + 0.5) / factor - 0.5
        return np.transpose([np.interp(times, np.arange(len(x)), x) for x in features.T])

    return [Clip(name, stretch(x), np.repeat(labels, factor)) for name, x, labels in clips]


def hurried(clips: list[Clip], _: str) -> list[Clip]:
    return [clip.taken(slice(None, None, 3)) for clip in clips]


def repeated(clips: list[Clip], _: str) -> list[Clip]:
    return [clip.taken(np.tile(np.arange(len(clip.labels)), 3)) for clip in clips]


def noisy(clips: list[Clip], _: str) -> list[Clip]:
    random, deviation = np.random.default_rng(0), np.vstack([c.features for c in clips]).std(0)
    return [Clip(name, random.normal(x, deviation / 2), labels) for name, x, labels in clips]


def never_idle(clips: list[Clip], background: str) -> list[Clip]:
    return [clip.taken(clip.labels != background) for clip in clips]


def long_pauses(clips: list[Clip], background: str) -> list[Clip]:
    """The middle half of each pause plays to and fro, until the pauses fill most of the time."""
    idle = np.mean(np.concatenate([clip.labels == background for clip in clips]))
    added = _IDLE_SHARE / (1 - _IDLE_SHARE) * (1 - idle) / idle - 1

    def lengthen(clip: Clip) -> Clip:
        pieces = []
        for segment in clip.segments:
            frames = np.arange(segment.start_frame, segment.end_frame)
            if segment.action == background:
                quarter = len(frames) // 4
                middle = frames[quarter : len(frames) - quarter]
                swings = np.resize([*middle, *middle[::-1]], round(added * len(frames)))
                frames = np.insert(frames, quarter, swings)
            pieces.append(frames)
        return clip.taken(np.concatenate(pieces))

    return list(map(lengthen, clips))


def uncut(clips: list[Clip], _: str) -> list[Clip]:
    """Clips whose names differ only in a last number are joined into their recording again."""
    recordings: dict[str, list[Clip]] = {}
    for clip in sorted(clips, key=lambda clip: clip.name):
        recordings.setdefault(clip.name.rstrip("0123456789"), []).append(clip)
    return [
        Clip(name, np.vstack([c.features for c in own]), np.hstack([c.labels for c in own]))
        for name, own in recordings.items()
    ]
