import numpy as np
import pytest

import usfgw_jax as uf
from usfgw_jax.alignment import neighbours
from usfgw_jax.alignment.cache import DiskCache
from usfgw_jax.alignment.neighbours import choose_poll
from usfgw_jax.alignment.recordings import Recordings
from usfgw_jax.alignment.weak_labels import Labels, WeakLabel

# Action 1 happens on both sides of action 0, so their means are equal.
PLACES = np.repeat([-3.0, 0.0, 0.0, 3.0], 10)
TRUTH = (PLACES != 0).astype(int)


def first_videos_scores(plans):
    rng = np.random.default_rng(0)
    steps = [PLACES[:, None] + rng.normal(0, 0.1, (40, 2)) for _ in plans]
    recordings = Recordings(DiskCache(steps.__getitem__), [40] * len(plans), reach=0.4)
    labels = Labels([WeakLabel(np.arange(2))] * len(plans), vocabulary_size=2, background=0)
    score = choose_poll(recordings)(labels, lambda index: np.eye(2)[plans[index]])
    return score(0, np.full(2, 20 * (len(plans) - 1)))


def test_votes_tell_apart_actions_whose_means_are_equal():
    assert first_videos_scores([TRUTH] * 5).argmax(1).tolist() == TRUTH.tolist()


def test_a_video_has_no_vote_on_itself():
    right, wrong = (first_videos_scores([own, TRUTH, TRUTH]) for own in (TRUTH, 1 - TRUTH))
    assert np.array_equal(right, wrong)


@pytest.mark.parametrize(("videos", "most_steps"), [(1, 1000), (5, 100)])
def test_nobody_votes_in_a_lone_video_or_a_large_dataset(videos, most_steps, monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_STEPS", most_steps)
    assert first_videos_scores([TRUTH] * videos) == 0


def test_real_signs_without_their_pauses_gain_no_background(real_data):
    folder = real_data / "boston104"
    dataset, truth = uf.open_dataset(folder, part="train"), uf.read_truth(folder, part="train")
    features = [video.features.read()[truth[video.name] != "SIL"] for video in dataset.videos]
    sets = [set(video.actions) - {"SIL"} for video in dataset.videos]
    aligner = uf.train((features, sets), uf.Config(warm_starts=1, min_steps=1, epochs=0))
    assert aligner.priors.steps[aligner.vocabulary.index(aligner.background)] == 0
