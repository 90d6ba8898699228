"""One way to train and align, and its scores."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

import usfgw_jax as uf
from experiments.accuracy.clips import Change, Clip, Corpus, stamped, timed
from usfgw_jax.alignment.config import Given

Settings = tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Training:
    settings: Settings = ()
    change: Change | None = None
    name_background: bool = True
    timed_share: float = 0.0  # of the clips
    timed_alone: bool = False  # leave the other clips out
    by_confidence: bool = False  # time those that a run on sets is least sure of, not random ones
    stamps: bool = False
    shuffled: bool = False  # the sets among the clips


@dataclass(frozen=True)
class Variant:
    training: Training = Training()
    aligning: Settings = ()
    given: Given = "set"
    shown: tuple[str, ...] = ("iou",)
    part: str | None = None  # to score, if not the one that was asked for

    def measure(self, corpus: Corpus, seed: int, part: str) -> dict[str, float]:
        """Scores in percent."""
        corpus, aligner = _train(corpus, self.training, seed)
        clips = getattr(corpus, self.part or part)
        videos = corpus.dataset(clips, self.training.name_background).videos
        results = aligner.with_settings(**dict(self.aligning)).align_videos(videos, self.given)
        scores = uf.score(results, {clip.name: clip.labels for clip in clips}, corpus.background)
        found = {name: getattr(scores, name) for name in ("mof", "iou", "f1_50")}
        found |= _of_segments(results, clips, corpus.background)
        if validation := aligner.validation:
            found |= {
                name: getattr(validation, name) for name in ("agreement", "chance", "learned")
            }
        return {name: 100 * value for name, value in found.items()}


@cache
def _train(corpus: Corpus, training: Training, seed: int) -> tuple[Corpus, uf.Aligner]:
    random, original = np.random.default_rng(seed), corpus
    corpus = corpus.changed(training.change) if training.change else corpus
    ranked = [corpus.train[index] for index in random.permutation(len(corpus.train))]
    if training.by_confidence:
        ranked = _least_confident_first(*_train(original, Training(), seed))
    chosen = ranked[: math.ceil(training.timed_share * len(ranked))]
    times = stamped(corpus.train, random) if training.stamps else timed(chosen)
    data = corpus.dataset(
        chosen if training.timed_alone else corpus.train, training.name_background
    )
    if training.shuffled:
        sets = (video.actions for video in corpus.dataset(ranked).videos)
        data = replace(data, videos=tuple(replace(v, actions=next(sets)) for v in data.videos))
    config = uf.Config(seed=seed, **dict(training.settings))
    return corpus, uf.train(data, config, timed=times or None)


def _least_confident_first(corpus: Corpus, aligner: uf.Aligner) -> list[Clip]:
    results = aligner.align_videos(corpus.dataset(corpus.train).videos)
    return sorted(
        corpus.train,
        key=lambda clip: np.mean([s.confidence or 0 for s in results[clip.name].segments]),
    )


def _of_segments(
    results: dict[str, uf.Alignment], clips: list[Clip], background: str
) -> dict[str, float]:
    pairs = [(segment, clip) for clip in clips for segment in results[clip.name].segments]
    pairs.sort(key=lambda pair: pair[0].confidence or 0)
    wrong = np.array(
        [np.mean(clip.labels[s.start_frame : s.end_frame] == s.action) <= 0.5 for s, clip in pairs]
    )
    true_bouts = sum(s.action != background for clip in clips for s in clip.segments)
    labels = np.concatenate([result.labels for result in results.values()])
    return {
        "bouts": sum(s.action != background for s, _ in pairs) / true_bouts,
        "background": np.mean(labels == background),
        "wrong_but_confident": wrong[len(wrong) // 2 :].sum() / max(wrong.sum(), 1),
    }
