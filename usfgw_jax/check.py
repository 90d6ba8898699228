"""A dataset's size, vocabulary and set statistics, and all that is wrong with it."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
from tqdm import tqdm

from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.data.features.folder import rate_of
from usfgw_jax.data.folder.splits import read_part
from usfgw_jax.data.folder.survey import Survey, survey
from usfgw_jax.data.lengths import common_length
from usfgw_jax.data.problems import Problems, some_of
from usfgw_jax.data.settings import Orientation, Settings, read_settings
from usfgw_jax.data.tables.rows import find_table
from usfgw_jax.data.truth import NoTruthError, Truth, read_truth
from usfgw_jax.data.unread import unread_files
from usfgw_jax.retrieval.captions import open_captions

_Missing = Mapping[str, np.ndarray]  # by video, how many frames lack each channel


@dataclass(frozen=True)
class Findings:
    facts: dict[str, str]
    videos_by_action: dict[str, int]
    notes: list[str]  # worth knowing, but no obstacle
    problems: list[str]

    def __str__(self) -> str:
        actions = [f"{n:>6}  {name}" for name, n in self.videos_by_action.items()]
        sections = [
            [f"{topic:<12}{fact}" for topic, fact in self.facts.items()],
            ["videos  action", *actions] if actions else [],
            [f"note: {note}" for note in self.notes],
            [f"problem: {problem}" for problem in self.problems] or ["No problems found."],
        ]
        return "\n\n".join("\n".join(lines) for lines in sections if lines)


def check_dataset(
    path: Path | str,
    *,
    split: int = 1,
    fps: float | None = None,
    background: str | None = None,
    orientation: Orientation | None = None,
    source: Path | str | None = None,
    tier: str | None = None,
    subject: str | None = None,
) -> Findings:
    """Read every file of a dataset, as `usfgw check` does.

    Args:
        path: The dataset's folder.
        split, fps, background, orientation: As for `open_dataset`.
        source, tier, subject: As for `read_truth`.

    Returns:
        Findings with `facts`, `videos_by_action`, and lists of `notes` and `problems`. Printing
        them gives the command's output.

    Example:
        >>> uf.check_dataset(uf.generate_dataset("checked", videos=8)).problems
        []
    """
    folder = Path(path)
    settings = read_settings(
        folder, fps=fps, background=background, orientation=orientation, tier=tier, subject=subject
    )
    found = survey(folder, split, "all", settings, require_actions=True)
    if not found.labels and find_table(folder, "captions"):
        return _check_captions(folder, settings)
    features, problems = found.open_features(settings), found.problems
    missing = _count_missing(features, problems)

    parts = {}
    for part in "train", "test":
        with problems.noted():
            if listed := read_part(folder, split, part, found.names):
                parts[part] = listed

    truth = None
    # Until a video has features, their rate and length are unknown.
    if not found.unextracted:
        with problems.noted(), suppress(NoTruthError):
            truth = read_truth(
                folder,
                split=split,
                fps=settings.fps,
                background=settings.background,
                orientation=settings.orientation,
                source=source,
                tier=tier,
                subject=subject,
                problems=problems,
            )

    sets = [found.labels[name].actions for name in found.names if name in found.labels]
    counts = Counter(action for actions in sets for action in actions)
    if sets and counts.keys() <= {found.background}:
        problems.append(f"{found.source}: no video has an action")
    facts = {
        "videos": _describe_videos(found, parts, split),
        "features": _describe_features(features, settings),
        **_describe_missing(features, missing),
        "vocabulary": f"{len(found.vocabulary)} names; the background is {found.background!r}",
        "sets": _describe_sets(found, sets),
        "truth": _describe_truth(found, truth),
    }
    notes = _notes_on_parts(found, parts) + _compare_truth(found, features, truth or {}, problems)
    notes += _notes_on_missing(features, missing) + (unread_files(folder) if truth is None else [])
    notes = [note for note in notes if note not in problems]
    by_action = {action: counts[action] for action in found.vocabulary}
    return Findings(facts, by_action, notes, list(dict.fromkeys(problems)))


def _check_captions(folder: Path, settings: Settings) -> Findings:
    """A retrieval dataset."""
    problems, videos = Problems(), []
    with problems.noted():
        videos = open_captions(folder, orientation=settings.orientation)
    features = {video.name: video.features for video in videos}
    missing = _count_missing(features, problems)
    splits = Counter(video.split for video in videos)
    facts = {
        "captions": ", ".join(f"{count} {split}" for split, count in splits.items()) or "unread",
        "features": _describe_features(features, settings),
        **_describe_missing(features, missing),
    }
    return Findings(facts, {}, _notes_on_missing(features, missing), problems)


def _count_missing(features: Mapping[str, MatrixFeatures], problems: Problems) -> _Missing:
    missing = {}
    for name in tqdm(features, "reading", unit="video", leave=False, disable=None):
        with problems.noted():
            missing[name] = features[name].count_missing()
    return {name: counts for name, counts in missing.items() if counts.any()}


def _describe_missing(features: Mapping[str, MatrixFeatures], missing: _Missing) -> dict[str, str]:
    if not missing:
        return {}
    count = sum(int(counts.sum()) for counts in missing.values())
    share = count / sum(math.prod(video.shape) for video in features.values())
    return {"missing": f"{count:,} values ({share:.1%}) in {len(missing):,} videos, filled in time"}


def _notes_on_missing(features: Mapping[str, MatrixFeatures], missing: _Missing) -> list[str]:
    shares = {name: counts / features[name].shape[0] for name, counts in missing.items()}
    return _notes(
        {
            "over half of the values are missing": [n for n in shares if shares[n].mean() > 0.5],
            "some channel has no value at all": [n for n in shares if shares[n].max() == 1],
        }
    )


def _describe_videos(found: Survey, parts: Mapping[str, list[str]], split: int) -> str:
    sizes = ", ".join(f"{len(names):,} {part}" for part, names in parts.items())
    return f"{len(found.names):,}" + (f"; split {split}: {sizes}" if parts else ", all one part")


def _describe_features(features: Mapping[str, MatrixFeatures], settings: Settings) -> str:
    if not features:
        return "none read"
    lengths = [video.shape[0] for video in features.values()]
    [(width, _)] = Counter(video.shape[1] for video in features.values()).most_common(1)
    fps = settings.fps or rate_of(features.values())
    rate = f"{fps:g} a second" if fps else "rate not stated"
    return (
        f"{sum(lengths):,} frames ({rate}), {_spread(lengths)} a video; "
        f"{width:,} channels, stored {next(iter(features.values())).orientation}"
    )


def _describe_sets(found: Survey, sets: list[tuple[str, ...]]) -> str:
    if not sets or found.source is None:
        return "none read"
    sizes = [len(set(actions) - {found.background}) for actions in sets]
    return f"from {found.source.name}; {len(set(sets)):,} distinct, of {_spread(sizes)} actions"


def _describe_truth(found: Survey, truth: Truth | None) -> str:
    if found.unextracted:
        return "not checked until there are features"
    frames = sum(map(len, truth.values())) if truth else 0
    if not (truth and frames):
        return "none read; only `evaluate` needs it"
    idle = sum(int((labels == truth.background).sum()) for labels in truth.values())
    return f"for {len(truth):,} videos; {idle / frames:.1%} of their frames are background"


def _spread(counts: list[int]) -> str:
    return f"{min(counts):,} to {max(counts):,} (median {median(counts):,.0f})"


def _notes_on_parts(found: Survey, parts: Mapping[str, list[str]]) -> list[str]:
    train, test = {*parts.get("train", found.names)}, {*parts.get("test", ())}
    sets = [{*entry.actions} for name, entry in found.labels.items() if name in train]
    learnt = {found.background}.union(*sets)
    unseen = [action for action in found.vocabulary if sets and action not in learnt]
    occurrences: dict[frozenset[int], list[str]] = {}
    for action in sorted(learnt - {found.background}):
        videos = frozenset(index for index, actions in enumerate(sets) if action in actions)
        occurrences.setdefault(videos, []).append(action)
    twins = [" + ".join(actions) for actions in occurrences.values() if len(actions) > 1]
    return _notes(
        {
            "no features yet (`usfgw train` or `usfgw extract` makes them)": found.unextracted,
            "in both the train and the test list": sorted(train & test),
            "in neither the train nor the test list": sorted(found.files.keys() - train - test),
            "in no training set": unseen,
            "always together in training, so sets cannot tell them apart": twins,
        }
    )


def _compare_truth(
    found: Survey,
    features: Mapping[str, MatrixFeatures],
    truth: Mapping[str, np.ndarray],
    problems: Problems,
) -> list[str]:
    trimmed, contradicted = [], []
    for name, labels in truth.items():
        if name in features and len(labels) != features[name].shape[0]:
            with problems.noted():
                common_length(name, features=features[name].shape[0], truth=len(labels))
                trimmed.append(name)
        entry = found.labels.get(name)
        if entry and ({*labels.tolist()} ^ {*entry.actions}) - {found.background}:
            contradicted.append(name)
    return _notes(
        {
            "features and truth differ by a few frames, which scoring trims": trimmed,
            "the set and the truth name different actions": contradicted,
            "no truth": [name for name in found.names if truth and name not in truth],
            "truth, but no such video": sorted(truth.keys() - {*found.names, *found.files}),
        }
    )


def _notes(names_by_remark: Mapping[str, list[str]]) -> list[str]:
    return [f"{remark}: {some_of(names)}" for remark, names in names_by_remark.items() if names]
