"""A trained model that labels frames."""

import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, get_args, overload

import jax
import numpy as np

from usfgw_jax.alignment.config import ALIGNING_SETTINGS, Config, Given
from usfgw_jax.alignment.decoding import Alignment, make_segments, merge_short_segments
from usfgw_jax.alignment.inputs import Sampling, read_steps
from usfgw_jax.alignment.network import Network, log_affinities
from usfgw_jax.alignment.order import best_in_order
from usfgw_jax.alignment.padding import map_videos, pad
from usfgw_jax.alignment.plans import Evidence, Plan, solve_videos
from usfgw_jax.alignment.positions import position_scores
from usfgw_jax.alignment.priors import Priors
from usfgw_jax.alignment.set_prediction import predict_set
from usfgw_jax.alignment.weak_labels import WeakLabel
from usfgw_jax.data.arguments import require_by_video
from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.origin import Origin, common_rate
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.scaler import Scaler
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.predictions.write import write_predictions
from usfgw_jax.models.autoencoders import means
from usfgw_jax.runtime.devices import map_examples
from usfgw_jax.runtime.hosts import map_hosts
from usfgw_jax.training.model import Arrays, Model, load_model
from usfgw_jax.transport.kernels import as_points

logger = logging.getLogger(__name__)

KIND = "alignment"


def load(run: str | Path) -> "Aligner":
    """The aligner of a finished training run."""
    return Aligner(load_model(run, KIND), Path(run))


class Reading(NamedTuple):
    """What the autoencoders make of one video."""

    label: WeakLabel
    sampling: Sampling
    evidence: Evidence


class Aligner:
    def __init__(self, model: Model, folder: Path | None = None) -> None:
        self.model = model
        self.config = Config(**model.settings)
        self.vocabulary: tuple[str, ...] = tuple(model.about["vocabulary"])
        self.background: str = model.about["background"]
        self.width: int = model.about["width"]
        self.stride: int = model.about["stride"]
        self.fps: float | None = model.about["fps"]
        self.extractor: str | None = model.about["extractor"]
        self.scaler = Scaler(**model.arrays["scaler"])
        self.origin = Origin.of_run(model.about, self.scaler.mean, self.scaler.scale, folder)
        self.priors = Priors(**model.arrays["priors"])
        self.network = Network.create(self.config, self.scaler.channels, len(self.vocabulary))

    def with_settings(self, **changes: Any) -> "Aligner":
        """The same weights under other settings of transport or inference, such as `beta`."""
        if fixed := sorted(changes.keys() - ALIGNING_SETTINGS):
            raise InputError(
                f"a trained model can change {', '.join(ALIGNING_SETTINGS)}, but not {fixed[0]}"
            )
        aligner = copy(self)
        aligner.config = replace(self.config, **changes)
        return aligner

    @overload
    def align(
        self,
        features: np.ndarray | jax.Array,
        actions: Iterable[str] | None = None,
        *,
        transcript: Iterable[str] | None = None,
        insist: bool = False,
    ) -> Alignment: ...

    @overload
    def align(
        self,
        features: Sequence[np.ndarray | jax.Array],
        actions: Sequence[Iterable[str]] | None = None,
        *,
        transcript: Sequence[Iterable[str]] | None = None,
        insist: bool = False,
    ) -> list[Alignment]: ...

    def align(
        self, features: Any, actions: Any = None, *, transcript: Any = None, insist: bool = False
    ) -> Any:
        """Label one `[frames, channels]` video, or a list of them with a list of names for each.

        Give the `actions` that occur, in any order; or a `transcript`, whose order the labels
        follow; or neither, and the actions are predicted.
        """
        if actions is not None and transcript is not None:
            raise InputError("give actions or a transcript, not both")
        one = not isinstance(features, list | tuple) or (features and np.ndim(features[0]) < 2)
        if one:
            if np.ndim(features) != 2:
                raise InputError(
                    "features must be an array of frames by channels, or a list of them"
                )
            features = [features]
            actions, transcript = (None if x is None else [x] for x in (actions, transcript))
        if not features:
            return []
        given: Given = "none" if actions is None else "set"
        given = given if transcript is None else "transcript"
        dataset = Dataset.from_arrays(features, actions, transcripts=transcript)
        alignments = list(self.align_videos(dataset.videos, given, insist=insist).values())
        return alignments[0] if one else alignments

    def align_videos(
        self,
        videos: Sequence[Video],
        given: Given = "set",
        *,
        fps: float | None = None,
        insist: bool = False,
    ) -> dict[str, Alignment]:
        """Label the videos of a `Dataset`, on all devices and hosts."""
        if given not in get_args(Given):
            raise InputError(f"given must be one of {get_args(Given)}, not {given!r}")
        videos, sources = self.origin.check(videos, fps=fps, insist=insist)
        alignments = map_hosts(lambda share: self._label(self.read(share, given)), videos)
        if unconverged := sum(not alignment.converged for alignment in alignments):
            logger.warning("%d of %d plans did not converge.", unconverged, len(alignments))
        return {
            video.name: replace(result, source=source)
            for video, result, source in zip(videos, alignments, sources, strict=True)
        }

    def save(
        self,
        alignments: Mapping[str, Alignment],
        folder: str | Path,
        *,
        fps: float | None = None,
        formats: Sequence[Any] = (),
        overwrite: bool = False,
    ) -> None:
        """Write a prediction folder, as `usfgw align` does."""
        require_by_video(alignments, "alignments")
        sources = {name: each.source for name, each in alignments.items() if each.source}
        write_predictions(
            Path(folder),
            {name: alignment.segments for name, alignment in alignments.items()},
            fps=common_rate(sources.values(), fps) or self.fps,
            background=self.background,
            formats=formats,
            model=hashlib.sha256(self.model.to_bytes()).hexdigest(),
            sources=sources,
            about=self.model.about,
            overwrite=overwrite,
        )

    def read(self, videos: Sequence[Video], given: Given = "set") -> list[Reading]:
        """Encode the videos: all that comes before transport."""
        labels = self._check(videos, given)
        samplings = [
            Sampling.create(video.features.shape[0], self.stride, label.min_steps if label else 1)
            for video, label in zip(videos, labels, strict=True)
        ]

        def load(index: int, length: int) -> tuple[np.ndarray, np.ndarray]:
            features, sampling = videos[index].features, samplings[index]
            steps = read_steps(features, sampling, self.scaler, self.config.pooling)
            return pad(steps, length), np.arange(length) < len(steps)

        def finish(index: int, outputs: tuple[np.ndarray, ...]) -> Reading:
            return self._reading(labels[index], samplings[index], *outputs)

        encode = partial(_encoder(self.network, self.config), self.model.arrays["params"])
        return map_videos(encode, [sampling.steps for sampling in samplings], load, finish)

    def _check(self, videos: Sequence[Video], given: Given) -> Sequence[WeakLabel | None]:
        if given == "none":
            return [None] * len(videos)
        labels = [WeakLabel.of(video, self.vocabulary, given) for video in videos]
        used = {int(action) for label in labels for action in label.actions}
        if unseen := [self.vocabulary[i] for i in sorted(used) if self.priors.steps[i] == 0]:
            logger.warning(
                "Warning: training never saw %s, which will get the frames that fit nothing else.",
                some_of(unseen),
            )
        return labels

    def _reading(
        self,
        label: WeakLabel | None,
        sampling: Sampling,
        affinities: np.ndarray,
        frame_codes: np.ndarray,
        action_codes: np.ndarray,
    ) -> Reading:
        affinities, priors = affinities[: sampling.steps], self.priors
        label = label or WeakLabel(predict_set(affinities, priors))
        label = priors.complete(label, self.vocabulary.index(self.background))
        scores, prior = affinities[:, label.actions], priors.durations[label.actions]
        if self.config.loss == "cross_entropy":
            # Posteriors over their prior are likelihoods. An unseen action fits any step alike.
            shares = priors.steps[label.actions] / priors.steps.sum()
            scores = np.where(shares > 0, scores - np.log(np.maximum(shares, 1e-9)), 0)
        places = position_scores(priors.positions[label.actions], sampling.steps)
        scores = scores + self.config.position_weight * places
        codes = frame_codes[: sampling.steps].copy(), action_codes[label.actions]
        return Reading(label, sampling, Evidence(scores, prior, priors.segment_steps, *codes))

    def _label(self, readings: Sequence[Reading]) -> list[Alignment]:
        if self.config.inference != "plan":
            beliefs = [_normalise_rows(reading.evidence.scores) for reading in readings]
            plans = [Plan(belief - np.log(len(belief)), True) for belief in beliefs]
            return list(map(self._decode, readings, plans))
        return solve_videos(
            self.config,
            [reading.evidence.scores.shape for reading in readings],
            lambda index: readings[index].evidence,
            lambda index, plan: self._decode(readings[index], plan),
        )

    def _decode(self, reading: Reading, plan: Plan) -> Alignment:
        (actions, order), sampling, evidence = reading
        if order is None:
            columns = merge_short_segments(plan.log_plan.argmax(1), self.config.merged_length)
        else:
            columns = best_in_order(plan.log_plan, order)
        names = tuple(self.vocabulary[action] for action in actions)
        belief = np.exp(_normalise_rows(evidence.scores))
        segments = make_segments(columns, belief, names, sampling)
        return Alignment(names, segments, plan.converged, np.exp(plan.log_plan), sampling)


def _normalise_rows(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


@cache
def _encoder(network: Network, config: Config) -> Any:
    def encode(params: Arrays, video: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, ...]:
        frames, actions = network.encode_frames(params, *video), network.encode_vocabulary(params)
        if config.inference == "decoder":
            affinities = jax.nn.log_softmax(network.decode_actions(params, means(frames)))
        else:
            affinities = log_affinities(config, frames, actions)
        return affinities, as_points(frames), as_points(actions)

    return map_examples(encode)
