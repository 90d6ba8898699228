"""`Aligner`: a trained model with the names and the batching round it."""

import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args, overload

import flax.linen as nn
import jax
import numpy as np

from usfgw_jax.alignment import infer
from usfgw_jax.alignment.config import (
    ALIGNING_SETTINGS,
    Config,
    Given,
    without_idle,
    without_schedule,
)
from usfgw_jax.alignment.infer import Labelling, Query
from usfgw_jax.alignment.model import AlignmentModel, Priors
from usfgw_jax.alignment.network import Network
from usfgw_jax.alignment.pipeline.alignment import Alignment, decode
from usfgw_jax.alignment.pipeline.labels import Label
from usfgw_jax.alignment.pipeline.priors import complete
from usfgw_jax.alignment.pipeline.steps import Sampling, read_steps
from usfgw_jax.alignment.pipeline.upgrade import upgrade
from usfgw_jax.alignment.pipeline.validation import Validation
from usfgw_jax.alignment.pooling import pooling_at, step_channels
from usfgw_jax.data.arguments import require_by_video
from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.origin import Origin, common_rate, same_rate
from usfgw_jax.data.problems import some_of
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.predictions.write import write_predictions
from usfgw_jax.models.scaler import Scaler
from usfgw_jax.runtime.batching import map_ragged, pad
from usfgw_jax.training.model import MODEL, Model, load_model
from usfgw_jax.transport.solution import Status

logger = logging.getLogger(__name__)

KIND = "alignment"
_STEPS_PER_SHAPE = 100_000  # a further shape must save more padding than its compilation costs


def load(run: str | Path, *, encoder: nn.Module | None = None) -> "Aligner":
    """Open a finished training run.

    Args:
        run: The folder that `train` was given as `out`.
        encoder: The module that `train` was given, if any.

    Returns:
        The run's aligner.

    Example:
        >>> uf.load(run).vocabulary[0]
        'background'
    """
    return Aligner(load_model(run, KIND, upgrade), Path(run), encoder)


class Aligner:
    """A trained model that labels frames, on the devices of its own process.

    Attributes:
        model: The `AlignmentModel`, for `align`. Assign to it to label with other weights.
        config: The run's `Config`.
        vocabulary: The names of the actions.
        background: The name of the frames that show no action.
        stride: Frames to a step.
        fps: The frame rate of training, if it was known.
        validation: How well training predicted the sets of videos that it had held out: their
            `agreement`, what `chance` gives, whether anything was `learned`, and the first two
            `by_action`. None without a warm start, or where transcripts or times come with sets
            that are too few or too alike to tell.

    Example:
        >>> result = aligner.align(video.features.read(), video.actions)
        >>> set(result.labels) <= set(aligner.vocabulary), aligner.validation.learned
        (True, True)
    """

    def __init__(
        self, run: Model, folder: Path | None = None, encoder: nn.Module | None = None
    ) -> None:
        self.run, about = run, run.about
        stored = (folder / MODEL).read_bytes() if folder else run.to_bytes()
        self._digest = hashlib.sha256(stored).hexdigest()
        self.vocabulary: tuple[str, ...] = tuple(about["vocabulary"])
        self.background: str = about["background"]
        self.validation = Validation(**about["validation"]) if about.get("validation") else None
        config, scaler = Config(**run.settings), Scaler(**run.arrays["scaler"])
        self.origin = Origin.of_run(about, scaler.mean, scaler.scale, folder)
        self.fps = self.origin.fps
        channels = step_channels(scaler, pooling_at(about["stride"], config.pooling))
        network = Network.create(config, channels, len(self.vocabulary), encoder)
        if encoder is not None or about["own_encoder"]:
            _require_encoder(network, run, encoder)
        priors = Priors(**jax.tree.map(np.float32, run.arrays["priors"]))
        self.model = AlignmentModel(
            run.arrays["params"], scaler, priors, config, about["stride"], network
        )

    @property
    def config(self) -> Config:
        return self.model.config

    @property
    def stride(self) -> int:
        return self.model.stride

    def with_settings(self, **changes: Any) -> "Aligner":
        """The same weights under other settings of transport or inference, such as `beta`."""
        if fixed := sorted(changes.keys() - ALIGNING_SETTINGS):
            raise InputError(
                f"a trained model can change {', '.join(ALIGNING_SETTINGS)}, but not {fixed[0]}"
            )
        settings = vars(self.config) | {"grad": "envelope"} | changes
        aligner = copy(self)
        aligner.model = replace(self.model, config=Config(**without_idle(settings) | changes))
        return aligner

    @overload
    def align(
        self,
        features: np.ndarray | jax.Array,
        actions: Iterable[str] | None = None,
        *,
        transcript: Iterable[str] | None = None,
        fps: float | None = None,
        insist: bool = False,
    ) -> Alignment: ...

    @overload
    def align(
        self,
        features: Sequence[np.ndarray | jax.Array],
        actions: Sequence[Iterable[str]] | None = None,
        *,
        transcript: Sequence[Iterable[str]] | None = None,
        fps: float | None = None,
        insist: bool = False,
    ) -> list[Alignment]: ...

    def align(
        self,
        features: Any,
        actions: Any = None,
        *,
        transcript: Any = None,
        fps: float | None = None,
        insist: bool = False,
    ) -> Any:
        """Label one video, or a list of them with a list of names for each.

        Args:
            features: `[frames, channels]`.
            actions: The names of the actions that occur, in any order. Without these or a
                transcript, they are predicted.
            transcript: Their names in the order that the labels must follow, repeats included.
            fps: The frame rate, if it is not that of training.
            insist: Label features that seem to be in other units than those of training.

        Returns:
            An `Alignment`, or a list of them.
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
        videos = Dataset.from_arrays(features, actions, transcripts=transcript).videos
        alignments = list(self.align_videos(videos, given, fps=fps, insist=insist).values())
        return alignments[0] if one else alignments

    def align_videos(
        self,
        videos: Sequence[Video],
        given: Given = "set",
        *,
        fps: float | None = None,
        insist: bool = False,
    ) -> dict[str, Alignment]:
        """Label the `videos` of a `Dataset`, given each one's "set", "transcript" or "none".

        Returns:
            The alignments, by the videos' names.
        """
        if given not in get_args(Given):
            raise InputError(f"given must be one of {get_args(Given)}, not {given!r}")
        videos, sources = self.origin.check(videos, fps=fps, insist=insist)
        labels = self._labels(videos, given)

        def finish(index: int, sampling: Sampling, labelling: Labelling) -> Alignment:
            if labelling.status == Status.FAILED:
                raise InputError(f"{videos[index].name}: its plan is not finite under this model")
            names = tuple(self.vocabulary[action] for action in labels[index].actions)
            alignment = decode(labelling, names, sampling, self.config, labels[index].order is None)
            return replace(alignment, source=sources[index])

        alignments = self._map(infer.label, videos, labels, finish)
        if unconverged := sum(not alignment.converged for alignment in alignments):
            logger.warning("%d of %d plans did not converge.", unconverged, len(alignments))
        return {video.name: result for video, result in zip(videos, alignments, strict=True)}

    def save(
        self,
        alignments: Mapping[str, Alignment],
        folder: str | Path,
        *,
        fps: float | None = None,
        formats: Sequence[Any] = (),
        overwrite: bool = False,
    ) -> None:
        """Write the result of `align_videos` as `usfgw align` does. See `write_predictions`."""
        require_by_video(alignments, "alignments")
        sources = {name: each.source for name, each in alignments.items() if each.source}
        weights, trained = map(_as_bytes, (self.model.params, self.run.arrays["params"]))
        write_predictions(
            Path(folder),
            {name: alignment.segments for name, alignment in alignments.items()},
            fps=common_rate(sources.values(), fps) or self.fps,
            background=self.background,
            formats=formats,
            model=self._digest if weights == trained else hashlib.sha256(weights).hexdigest(),
            sources=sources,
            about=self.run.about,
            overwrite=overwrite,
        )

    def _labels(self, videos: Sequence[Video], given: Given) -> list[Label]:
        priors, background = self.model.priors, self.vocabulary.index(self.background)
        if given == "none":
            unknown = [Label(np.zeros(1, int))] * len(videos)
            labels = self._map(
                infer.predict_set, videos, unknown, lambda *x: Label(np.flatnonzero(x[-1]))
            )
        else:
            labels = [Label.of(video, self.vocabulary, given) for video in videos]
        used = {int(action) for label in labels for action in label.actions}
        if unseen := [self.vocabulary[i] for i in sorted(used) if priors.steps[i] == 0]:
            logger.warning(
                "Warning: training never saw %s, which will get the frames that fit nothing else.",
                some_of(unseen),
            )
        return [complete(label, priors, background) for label in labels]

    def _map(self, function: Any, videos: Sequence[Video], labels: list[Label], finish: Any) -> Any:
        """`finish(index, sampling, function(model, query))` for each video."""
        samplings = [
            Sampling.create(
                video.features.shape[0], self.stride, label.min_steps, self._speed(video)
            )
            for video, label in zip(videos, labels, strict=True)
        ]
        pooling = pooling_at(self.stride, self.config.pooling)
        ordered = any(label.order is not None for label in labels)

        def load(index: int, length: int, columns: int, slots: int) -> Query:
            steps = read_steps(videos[index].features, samplings[index], self.model.scaler, pooling)
            actions = labels[index].actions
            return Query(
                steps=pad(steps, length),
                mask=np.arange(length) < len(steps),
                actions=pad(actions, columns),
                listed=np.arange(columns) < len(actions),
                chain=labels[index].chain(slots) if ordered else None,
            )

        sizes = [
            (sampling.steps, len(label.actions), len(label.slots))
            for sampling, label in zip(samplings, labels, strict=True)
        ]
        return map_ragged(
            function,
            replace(self.model, config=without_schedule(self.model.config)),
            sizes,
            load,
            lambda index, result: finish(index, samplings[index], result),
            max_shapes=min(3, 1 + sum(size[0] for size in sizes) // _STEPS_PER_SHAPE),
        )

    def _speed(self, video: Video) -> float:
        differs = video.fps and self.fps and not same_rate(video.fps, self.fps)
        return video.fps / self.fps if video.fps and self.fps and differs else 1.0


def _as_bytes(params: Any) -> bytes:
    return b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(params))


def _require_encoder(network: Network, run: Model, encoder: nn.Module | None) -> None:
    name = run.about["own_encoder"]
    if name is None:
        raise InputError("this run was trained without an `encoder`")
    shapes = jax.tree.map(np.shape, run.arrays["params"])
    if type(encoder).__name__ != name or shapes != jax.tree.map(
        np.shape, jax.eval_shape(network.init, 0)
    ):
        raise InputError(f"this run needs its own {name}: uf.load(run, encoder={name}(...))")
