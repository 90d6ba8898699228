"""Sentences in any script as word pieces, and word pieces as the fragments that they share."""

import io
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import sentencepiece

FRAGMENTS = 16  # embeddings summed for one piece, its own among them
NOTHING = 0  # the id of the unknown piece, and of no fragment

_WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"  # SentencePiece's mark for a space


class Word(NamedTuple):
    text: str
    pieces: list[int]  # none if training never saw any of its letters


def normalise(text: str) -> str:
    """Without case, punctuation or variant forms of letters. Accents stay: they may mark tones."""
    return " ".join("".join(map(_spaced, unicodedata.normalize("NFKC", text).lower())).split())


@cache
def _spaced(character: str) -> str:
    if unicodedata.category(character)[0] in "PZC":  # punctuation, spaces and controls
        return " "
    # Chinese puts no spaces between words, so each of its characters stands for one.
    return f" {character} " if unicodedata.name(character, "").startswith("CJK") else character


@dataclass(frozen=True)
class Tokenizer:
    """A byte-pair model of the training captions. Unseen words fall apart into pieces it knows."""

    processor: sentencepiece.SentencePieceProcessor

    @classmethod
    def learn(cls, texts: Iterable[str], size: int) -> "Tokenizer":
        sentences = sorted({normalise(text) for text in texts})
        letters = set().union(*sentences)
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=size + len(letters) + 2,  # with a space and the unknown piece
            hard_vocab_limit=False,
            character_coverage=1.0,
            max_sentence_length=2**30,
            normalization_rule_name="identity",
            split_by_unicode_script=False,  # some spellings mix Latin and Greek letters
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
        return cls.from_array(np.frombuffer(model.getvalue(), np.uint8))

    @classmethod
    def from_array(cls, model: np.ndarray) -> "Tokenizer":
        return cls(sentencepiece.SentencePieceProcessor(model_proto=model.tobytes()))

    def to_array(self) -> np.ndarray:
        return np.frombuffer(self.processor.serialized_model_proto(), np.uint8)

    def words(self, text: str) -> list[Word]:
        return [Word(word, self.pieces(word)) for word in normalise(text).split()]

    def pieces(self, text: str) -> list[int]:
        """Unknown letters say nothing about a video, and are left out."""
        skipped = NOTHING, self.processor.piece_to_id(_WORD_START)
        return [piece for piece in self.processor.encode(normalise(text)) if piece not in skipped]

    def sentence_counts(self, texts: Iterable[str]) -> np.ndarray:
        """For each piece, how many distinct sentences hold it."""
        held = [piece for text in set(map(normalise, texts)) for piece in set(self.pieces(text))]
        return np.bincount(held, minlength=len(self.processor)).astype(np.int32)

    def fragment_table(self) -> np.ndarray:
        """[pieces, FRAGMENTS]: each piece's own id, then ids for runs of its letters.

        As in fastText, rare pieces learn through them from pieces that are spelt alike.
        """
        count = len(self.processor)
        runs = {piece: _runs(self.processor.id_to_piece(piece)) for piece in range(1, count)}
        owners = Counter(run for of_piece in runs.values() for run in of_piece)
        ids: dict[str, int] = {}
        table = np.full((count, FRAGMENTS), NOTHING, np.int32)
        for piece, of_piece in runs.items():
            shared = [run for run in of_piece if owners[run] > 1][: FRAGMENTS - 1]
            row = [piece, *(ids.setdefault(run, count + len(ids)) for run in shared)]
            table[piece, : len(row)] = row
        return table


def _runs(piece: str) -> list[str]:
    """Of four, three and two letters, in that order."""
    runs = (piece[at : at + n] for n in (4, 3, 2) for at in range(len(piece) - n + 1))
    return list(dict.fromkeys(runs))
