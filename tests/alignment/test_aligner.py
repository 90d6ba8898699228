import pickle
from itertools import groupby

import jax
import numpy as np
import pytest

import usfgw_jax as uf


def scores(alignments, generated):
    truth = uf.read_truth(generated, part="test")
    return uf.score({name: a.labels for name, a in alignments.items()}, truth, "background")


@pytest.mark.parametrize(("given", "least"), [("transcript", 0.85), ("set", 0.8), ("none", 0.7)])
def test_held_out_videos_get_the_right_labels(aligner, videos, generated, given, least):
    assert scores(aligner.align_videos(videos, given), generated).mof > least


def test_the_plan_fragments_less_than_the_nearest_action(aligner, videos, generated):
    planned = scores(aligner.align_videos(videos), generated)
    nearest = scores(aligner.with_settings(inference="nearest").align_videos(videos), generated)
    assert planned.edit > nearest.edit + 0.05


def test_labels_segments_and_plan_agree(aligner, videos):
    features = videos[0].features.read()
    result = aligner.align(features, actions=videos[0].actions)

    assert result.converged
    assert result.plan.shape == (len(features), len(result.actions))
    assert np.allclose(result.plan.sum(1), 1 / len(features), rtol=1e-3)
    assert np.array(result.actions)[result.plan.argmax(1)].tolist() == result.labels.tolist()
    assert [s.action for s in result.segments] == [name for name, _ in groupby(result.labels)]
    assert [s.start_frame for s in result.segments[1:]] == [
        s.end_frame for s in result.segments[:-1]
    ]


def test_a_list_gives_what_each_video_gives_alone_in_any_order_of_names(aligner, videos):
    together = aligner.align([v.features.read() for v in videos], [v.actions for v in videos])
    for video, expected in zip(videos, together, strict=True):
        alone = aligner.align(video.features.read(), [*video.actions[::-1], video.actions[0]])
        assert alone.labels.tolist() == expected.labels.tolist()


def test_the_labels_follow_a_transcript_that_the_features_contradict(aligner, videos):
    first, second = [a for a in videos[0].transcript if a != "background"][:2]
    transcript = [second, first, second, first]
    result = aligner.align(videos[0].features.read(), transcript=transcript)
    assert [s.action for s in result.segments if s.action != "background"] == transcript


def test_confident_segments_are_more_often_right(aligner, generated):
    truth, found = uf.read_truth(generated), []
    for name, result in aligner.align_videos(uf.open_dataset(generated).videos).items():
        for s in result.segments:
            right = np.mean(truth[name][s.start_frame : s.end_frame] == s.action)
            found.append((s.confidence, right))
    unsure, sure = np.array_split(np.array(sorted(found)), 2)
    assert unsure[0, 0] >= 0 and sure[-1, 0] <= 1 + 1e-6
    assert sure[:, 1].mean() > unsure[:, 1].mean() + 0.05


@pytest.mark.parametrize("frames", [1, 2])
def test_a_video_shorter_than_its_set_is_labelled(aligner, videos, frames):
    result = aligner.align(videos[0].features.read()[:frames], aligner.vocabulary)
    assert len(result.labels) == frames and np.isfinite(result.plan).all()


def test_an_empty_set_is_all_background(aligner, videos):
    assert set(aligner.align(videos[0].features.read(), []).labels) == {"background"}


def test_bad_input_is_named(aligner, videos):
    features, actions = videos[0].features.read(), list(videos[0].actions)
    with pytest.raises(uf.InputError, match="'juggle' is not in the vocabulary"):
        aligner.align(features, ["juggle"])
    with pytest.raises(uf.InputError, match=r"5 feature channels.*16"):
        aligner.align(features[:, :5], actions)
    with pytest.raises(uf.InputError, match="do not fit 1 frames"):
        aligner.align(features[:1], transcript=actions)
    with pytest.raises(uf.InputError, match="not both"):
        aligner.align(features, actions, transcript=actions)
    with pytest.raises(uf.InputError, match="0 entries"):
        aligner.align([features], [])
    with pytest.raises(uf.InputError, match="a set has no order"):
        aligner.align(features, transcript=set(actions))
    with pytest.raises(uf.InputError, match="`features` must be a list"):
        uf.train(({"clip": features}, {"clip": actions}))
    for not_frames in "clip.npy", features[0]:
        with pytest.raises(uf.InputError, match="frames by channels"):
            aligner.align(not_frames, actions)
    with pytest.raises(uf.InputError, match="not 'sets'"):
        aligner.align_videos(videos, "sets")
    features[3, 2] = np.inf
    with pytest.raises(uf.InputError, match=r"(?i)inf"):
        aligner.align(features, actions)


@pytest.mark.parametrize("inference", ["plan", "nearest"])
def test_a_failed_solve_never_becomes_labels(aligner, videos, inference):
    broken = aligner.with_settings(inference=inference)
    params = jax.tree.map(lambda weights: weights * np.nan, broken.model.params)
    broken.model = broken.model.replace(params=params)
    with pytest.raises(uf.InputError, match=f"{videos[0].name}: its plan is not finite"):
        broken.align_videos(videos[:1])


def test_other_weights_do_not_add_to_a_folder_of_labels_but_a_copy_does(aligner, videos, tmp_path):
    first, second = (aligner.align_videos([video]) for video in videos[:2])
    aligner.save(first, tmp_path)
    copy = pickle.loads(pickle.dumps(aligner))
    copy.model = jax.device_put(copy.model)
    copy.save(second, tmp_path)
    assert len(list(tmp_path.glob("generated*.txt"))) == 2
    copy.model = copy.model.replace(params=jax.tree.map(lambda x: 2 * x, aligner.model.params))
    with pytest.raises(uf.InputError, match="another model"):
        copy.save(second, tmp_path)


def test_long_actions_get_a_long_stride_and_boundaries_between_its_multiples(long_actions):
    aligner, features, actions, truth = long_actions
    result = aligner.align(features, actions)
    assert aligner.stride >= 8 and np.mean(result.labels == truth) > 0.98
    assert any(segment.start_frame % aligner.stride for segment in result.segments)


@pytest.mark.parametrize("fps", [2, 12.5, 29.97, 120])
def test_another_frame_rate_gives_the_same_times(long_actions, fps):
    aligner, features, actions, _ = long_actions
    frames = (np.arange(int(len(features) * fps / 30)) * 30 / fps).astype(int)
    usual, other = (
        aligner.align(features, actions),
        aligner.align(features[frames], actions, fps=fps),
    )
    assert abs(len(other.step_plan) - len(usual.step_plan)) <= 2
    assert [s.action for s in other.segments] == [s.action for s in usual.segments]
    assert np.mean(other.labels == usual.labels[frames]) > 0.97
