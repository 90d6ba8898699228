"""A trained model that scores videos against sentences."""

import hashlib
import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike

from usfgw_jax.data.dataset import Features, Video
from usfgw_jax.data.features.columns import match_columns
from usfgw_jax.data.features.files import array_features
from usfgw_jax.data.origin import Origin
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.settings import Orientation, Settings, read_settings
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import CaptionedVideo, InMemory, in_memory, open_captions
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.embedder import Embedder, in_blocks
from usfgw_jax.retrieval.inputs import Text, VideoInput, restore_text_input
from usfgw_jax.retrieval.metrics import retrieval_metrics
from usfgw_jax.retrieval.parts import with_captions
from usfgw_jax.retrieval.scores import Tokens
from usfgw_jax.retrieval.upgrade import upgrade
from usfgw_jax.training.model import Arrays, Model, flatten, load_model
from usfgw_jax.video.recordings import open_recording

logger = logging.getLogger(__name__)

Collection = str | Path | InMemory
"""A dataset's folder, a pair of lists `(features, texts)`, or videos from `captioned_videos`."""

_HUBNESS_SCALE = 20.0  # the inverse temperature of the soft maximum over the bank
_RATE_TOLERANCE = 0.05  # well within the changes of speed that training makes


class Encoded(NamedTuple):
    """A block of videos or of sentences, ready to be scored."""

    tokens: Tokens
    # How well each item matches the training set's other side at large. Left in the score, it
    # would let a few bland items, the hubs, come first for many queries.
    hubness: np.ndarray


@dataclass(frozen=True)
class Retriever:
    """A trained model that scores videos against sentences. `train_retrieval` makes one.

    With `E` the cosines between a video's clips and a sentence's word pieces, `a` and `b` their
    learned weights and `T = 0.1`, a pair scores

        (sum_i a_i T log mean_j exp(E_ij / T) + sum_j b_j T log mean_i exp(E_ij / T)) / 2,

    less the soft maxima of that video's and that sentence's scores against training items.
    `RetrievalConfig.paper` scores as UPRet (Wu et al., ECCV 2024) does.

    Attributes:
        embedder: The settings, the encoders' parameters, the scaler and the tokenizer.
        video_bank: Blocks of encoded training videos, against which hubness is measured.
        text_bank: Likewise of sentences.
        trained_on: The units, rate and extractor of the training features.

    Example:
        With the `retriever` of `help(uf)`:

        >>> retriever.score([np.zeros((12, 3))], ["rain", "snow"]).shape
        (1, 2)
    """

    embedder: Embedder
    video_bank: list[Tokens]
    text_bank: list[Tokens]
    trained_on: Origin | None = None  # None only while it trains

    @classmethod
    def with_bank(cls, embedder: Embedder, training: Sequence[CaptionedVideo]) -> "Retriever":
        """With a random sample of the training pairs as its banks."""
        order = np.random.default_rng(embedder.config.seed).permutation(len(training))
        videos = [training[index] for index in order[: embedder.config.bank_size].tolist()]
        features = [video.features for video in videos]
        # Sentences of like length share a block, which then needs little padding.
        by_length = sorted(videos, key=lambda video: len(video.text))
        texts = [embedder.text_input.of(video) for video in by_length]
        return cls(
            embedder,
            [embedder.videos(block) for block in in_blocks(features)],
            [embedder.texts(block) for block in in_blocks(texts)],
        )

    @classmethod
    def from_model(cls, model: Model, folder: Path | None = None) -> "Retriever":
        """From what the training loop returned, or what was read from a run's `folder`."""
        arrays = model.arrays
        embedder = Embedder(
            RetrievalConfig(**model.settings),
            VideoInput.from_arrays(arrays["video"]),
            restore_text_input(arrays["text"]),
            arrays["params"],
        )
        video_bank, text_bank = (
            [Tokens(**block) for _, block in sorted(arrays.get(bank, {}).items())]
            for bank in ("video_bank", "text_bank")
        )
        scaler = embedder.video_input.scaler
        origin = Origin.of_run(model.about, scaler.mean, scaler.scale, folder)
        return cls(embedder, video_bank, text_bank, origin)

    @property
    def origin(self) -> Origin:
        """What new features are checked against."""
        assert self.trained_on is not None
        return self.trained_on

    def to_arrays(self) -> Arrays:
        """All that a run stores, as nested dictionaries of arrays."""
        return {
            "params": self.embedder.params,
            "video": self.embedder.video_input.to_arrays(),
            "text": self.embedder.text_input.to_arrays(),
            "video_bank": {str(at): block._asdict() for at, block in enumerate(self.video_bank)},
            "text_bank": {str(at): block._asdict() for at, block in enumerate(self.text_bank)},
        }

    @cached_property
    def checksum(self) -> str:
        """Of everything that it has learnt."""
        return checksum(self.to_arrays())

    def score(
        self, videos: Sequence[ArrayLike], texts: Sequence[str | ArrayLike], *, insist: bool = False
    ) -> np.ndarray:
        """Score every video against every sentence.

        Args:
            videos: Each [frames, channels].
            texts: Sentences, or each one's [tokens, channels] if the model learnt from such.
            insist: Let pass features that seem to be in other units than training's.

        Returns:
            [videos, texts]. Higher is better; a score is no probability.
        """
        if isinstance(texts, str) or not len(texts) or not len(videos):
            raise InputError("give a list of videos and a list of sentences, neither empty")
        features = self.checked(
            [as_video(video, f"video {at}") for at, video in enumerate(videos)], insist
        )
        return self._score(features, [as_text(text) for text in texts])

    def evaluate(
        self,
        dataset: Collection,
        part: str = "test",
        *,
        orientation: Orientation | None = None,
        insist: bool = False,
    ) -> dict[str, float]:
        """Recalls and ranks in both directions, over one part of a dataset.

        Each distinct sentence is one query and one candidate, and ranks as its best video. Tied
        candidates count as standing in a random order. Test videos that the run learnt from are
        left out.

        Args:
            dataset: As for `train_retrieval`. A list that holds one part is taken whole.
            part: "test", "validation" or "train".
            orientation: How a folder's feature files are stored, where shapes leave it open.
            insist: Let pass features in other units, or at another rate, than training's.

        Returns:
            `t2v_r@1`, `t2v_r@5` and `t2v_r@10` in fractions of 1, `t2v_median_rank` and
            `t2v_mean_rank`, from text to video; the same under `v2t`; and the numbers of `videos`,
            `sentences` and `training_videos` that were scored.
        """
        videos = with_captions(self.open(dataset, [part], orientation, insist))
        _, sources = self.origin.check(as_videos(videos, settings_of(dataset)), insist=insist)
        trained = {v.name for v, source in zip(videos, sources, strict=True) if source.trained_as}
        videos = _without_leaks(videos, trained)
        return self.metrics(videos) | {"training_videos": sum(v.name in trained for v in videos)}

    def metrics(self, videos: Sequence[CaptionedVideo]) -> dict[str, float]:
        """`evaluate` for captioned videos that are known to suit the model."""
        sentences = distinct_sentences(videos)
        numbers = {video.text: number for number, video in enumerate(sentences)}
        texts = [self.embedder.text_input.of(video) for video in sentences]
        scores = self._score([video.features for video in videos], texts)
        metrics = retrieval_metrics(scores, np.array([numbers[video.text] for video in videos]))
        return metrics | {"videos": len(videos), "sentences": len(sentences)}

    def open(
        self,
        dataset: Collection,
        parts: Sequence[str],
        orientation: Orientation | None,
        insist: bool,
    ) -> Sequence[CaptionedVideo]:
        """The videos of these parts, of training's kind. A list of one split is all taken."""
        videos: Sequence[CaptionedVideo]
        if isinstance(dataset, str | Path):
            videos = open_captions(dataset, parts, orientation=orientation, width=self.origin.width)
        else:
            videos = in_memory(dataset)
            if len({video.split for video in videos}) > 1:
                videos = [video for video in videos if video.split in parts]
        if not videos:
            raise InputError(f"no video has the split {' or '.join(parts)}")
        for video in as_videos(videos, settings_of(dataset)):
            self._match(video, insist)
        return [replace(v, features=match_columns(v.features, self.origin.columns)) for v in videos]

    def read_video(
        self, path: Path, orientation: Orientation | None = None, insist: bool = False
    ) -> np.ndarray:
        """Read a query for `score` or `SearchIndex.find_sentences`.

        Args:
            path: A feature file, or a video file if training's features came from `extract`.
            orientation: How a feature file is stored, where its shape leaves it open.
            insist: Let pass features at another rate than training's.

        Returns:
            [frames, channels].
        """
        video = open_recording(path, self.origin, orientation=orientation)
        return self._match(video, insist).features.read()

    def checked(self, videos: Sequence[Video], insist: bool) -> list[Features]:
        """Their features, once these are known to be in training's units."""
        return [video.features for video in self.origin.check(videos, insist=insist)[0]]

    def _match(self, video: Video, insist: bool) -> Video:
        """The encoder counts in frames, so it cannot follow another rate."""
        video, fps = self.origin.match(video), self.origin.fps
        if fps and not (insist or math.isclose(video.fps or fps, fps, rel_tol=_RATE_TOLERANCE)):
            raise InputError(
                f"{video.name}: {video.fps:g} frames a second, but the run learnt from {fps:g}. "
                "Make the features at that rate, or go on regardless with `insist=True`."
            )
        return video

    def encode_videos(self, block: Sequence[Features]) -> Encoded:
        """The tokens and hubness of at most 128 videos."""
        tokens = self.embedder.videos(block)
        scores = [self.embedder.score(tokens, bank) for bank in self.text_bank]
        return Encoded(tokens, _hubness(scores, len(block)))

    def encode_texts(self, block: Sequence[Text]) -> Encoded:
        """The tokens and hubness of at most 128 sentences."""
        tokens = self.embedder.texts(block)
        scores = [self.embedder.score(bank, tokens).T for bank in self.video_bank]
        return Encoded(tokens, _hubness(scores, len(block)))

    def score_encoded(self, videos: Encoded, texts: Encoded) -> np.ndarray:
        """The scores [videos, texts] of two encoded blocks."""
        scores = self.embedder.score(videos.tokens, texts.tokens)
        return scores - videos.hubness[:, None] - texts.hubness

    def _score(self, videos: Sequence[Features], texts: Sequence[Text]) -> np.ndarray:
        text_blocks = [self.encode_texts(block) for block in in_blocks(texts)]
        video_blocks = map(self.encode_videos, in_blocks(videos))
        return np.block(
            [[self.score_encoded(rows, block) for block in text_blocks] for rows in video_blocks]
        )


def load_retriever(run: str | Path) -> Retriever:
    """Open a finished retrieval run.

    Args:
        run: The folder that `train_retrieval` was given as `out`.

    Returns:
        The trained model.

    Example:
        With the run that `help(uf)` makes:

        >>> uf.load_retriever("retrieval-run").embedder.config.width
        8
    """
    return Retriever.from_model(load_model(run, "retrieval", upgrade), Path(run))


def checksum(arrays: Arrays) -> str:
    return hashlib.sha256(safetensors.numpy.save(flatten(arrays))).hexdigest()


def settings_of(dataset: Collection) -> Settings:
    return read_settings(Path(dataset)) if isinstance(dataset, str | Path) else Settings()


def as_videos(videos: Iterable[CaptionedVideo], settings: Settings) -> list[Video]:
    return [
        Video(v.name, v.features, fps=settings.fps, extractor=settings.extractor) for v in videos
    ]


def as_video(frames: ArrayLike, name: str, extractor: str | None = None) -> Video:
    return Video(name, array_features(frames, name), extractor=extractor)


def _without_leaks(videos: list[CaptionedVideo], trained: set[str]) -> list[CaptionedVideo]:
    leaks = dict.fromkeys(v.name for v in videos if v.split == "test" and v.name in trained)
    if len(leaks) == len(videos):
        raise InputError(f"the run learnt from every one of these test videos: {some_of(leaks)}")
    if leaks:
        logger.warning("Left out of the test, since the run learnt from them: %s", some_of(leaks))
    return [video for video in videos if video.name not in leaks]


def as_text(text: str | ArrayLike) -> Text:
    return text if isinstance(text, str) else array_features(text, "the text features")


def distinct_sentences(videos: Iterable[CaptionedVideo]) -> list[CaptionedVideo]:
    """One video for each sentence, shortest sentence first so that blocks need little padding."""
    by_text = {video.text: video for video in videos}
    return [by_text[text] for text in sorted(by_text, key=lambda text: (len(text), text))]


def _hubness(scores: list[np.ndarray], rows: int) -> np.ndarray:
    """The soft maximum of each row's scores against the blocks of a bank, or 0 with no bank."""
    if not scores:
        return np.zeros(rows, np.float32)
    affinities = np.exp(_HUBNESS_SCALE * np.hstack(scores))
    return np.log(affinities.mean(axis=1)) / np.float32(_HUBNESS_SCALE)
