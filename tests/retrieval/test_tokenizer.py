import unicodedata

import pytest

from usfgw_jax.retrieval.tokenizer import NOTHING, Tokenizer

CAPTIONS = ["Il pleut à Noël.", "il pleuvait", "今天下雨了。", "明天下雪", "आज बारिश है", "Straße"]


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.learn(CAPTIONS, size=100)


@pytest.mark.parametrize("typed", ["IL PLEUT, À NOËL !", "il\xa0pleut  à noël", "ｉl pleut à noël"])  # noqa: RUF001
def test_case_punctuation_and_forms_of_letters_do_not_matter(tokenizer, typed):
    for form in "NFC", "NFD":
        words = tokenizer.words(unicodedata.normalize(form, typed))
        assert [word.text for word in words] == ["il", "pleut", "à", "noël"]
        assert words == tokenizer.words(CAPTIONS[0])


def test_accents_matter(tokenizer):
    assert tokenizer.pieces("à") != tokenizer.pieces("a")


def test_vowel_signs_stay_in_their_word(tokenizer):
    assert [word.text for word in tokenizer.words("आज बारिश है")] == ["आज", "बारिश", "है"]


def test_a_new_chinese_sentence_is_several_known_words(tokenizer):
    words = tokenizer.words("明天下雨？")  # noqa: RUF001
    assert [word.text for word in words] == list("明天下雨")
    assert all(word.pieces for word in words)


def test_the_words_of_a_small_corpus_stay_whole(tokenizer):
    assert len(tokenizer.pieces("il pleuvait")) == 2


def test_only_unseen_letters_are_unknown(tokenizer):
    assert [bool(word.pieces) for word in tokenizer.words("tulipe жук")] == [True, False]


def test_a_vocabulary_is_never_too_small_for_the_alphabet():
    tokenizer = Tokenizer.learn(CAPTIONS, size=1)
    assert len(tokenizer.pieces("今天下雨了 noël")) in (8, 9)  # one pair may have been merged


def test_pieces_that_are_spelt_alike_share_fragments():
    texts = [f"{word} {number}" for word in ("walking", "walked", "sun") for number in range(30)]
    tokenizer = Tokenizer.learn(texts, size=100)
    table = tokenizer.fragment_table()
    walking, walked, sun = (
        set(table[tokenizer.pieces(word)].flat) - {NOTHING} for word in ("walking", "walked", "sun")
    )
    assert walking & walked
    assert not walking & sun
