import shutil

import numpy as np
import pytest

import usfgw_jax as uf
from tests.retrieval.signs import perform


def test_other_units_are_refused_by_every_call(retriever, signs, own_signs):
    for path in (own_signs / "features").glob("*.npy"):
        np.save(path, 1000 * np.load(path))
    frames = 1000 * perform("rain wind")
    for call in (
        lambda **insist: retriever.score([frames], ["rain"], **insist),
        lambda **insist: retriever.evaluate(own_signs, **insist),
        lambda **insist: uf.SearchIndex(retriever, own_signs, **insist).find_videos("rain"),
        lambda **insist: uf.SearchIndex(retriever, signs, **insist).find_sentences(frames),
    ):
        call(insist=True)
        with pytest.raises(uf.InputError, match="training's units"):
            call()


def test_a_training_video_never_counts_as_a_test_video(retriever, own_signs):
    shutil.copy(own_signs / "features" / "v00.npy", own_signs / "features" / "v89.npy")
    assert retriever.evaluate(own_signs).items() >= {"videos": 19, "training_videos": 0}.items()
    assert retriever.evaluate(own_signs, "train")["training_videos"] == 60


def test_search_needs_no_writable_cache(retriever, signs, tmp_path, monkeypatch):
    expected = uf.SearchIndex(retriever, signs).find_videos("rain")
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file" / "cache"))
    assert uf.SearchIndex(retriever, signs).find_videos("rain") == expected
