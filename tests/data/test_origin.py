import json
from dataclasses import replace

import numpy as np
import pytest

import usfgw_jax as uf
from usfgw_jax.data.origin import Origin

ACCELEROMETER = [0, 1, 2, 6, 7, 8]  # of hapt: three means and three deviations, in g


def videos(arrays, **options):
    return uf.Dataset.from_arrays(arrays, **options).videos


def stored(origin):
    return Origin.of_run(json.loads(json.dumps({"origin": origin.to_json()})), None, None, None)


def of_format_1(arrays, folder=None):
    frames, about = np.concatenate(arrays), {"fps": None, "extractor": None, "stride": 1}
    scale = np.divide(1, frames.std(0), out=np.zeros(frames.shape[1]), where=frames.std(0) > 0)
    return Origin.of_run(about, frames.mean(0), scale, folder)


def noise(count, channels=6, seed=0):
    return list(np.random.default_rng(seed).normal(size=(count, 80, channels)).astype("f4"))


def real_parts(folder):
    parts = (uf.open_dataset(folder, part=part).videos for part in ("train", "test"))
    return [[video.features.read() for video in part] for part in parts]


@pytest.mark.parametrize("name", ["salads50", "hapt", "boston104", "gestures", "finch"])
def test_new_people_pass_and_other_units_do_not(real_data, name):
    training, held_out = real_parts(real_data / name)
    for origin in stored(Origin.of(videos(training))), of_format_1(training):
        origin.check(videos(held_out))
        for frames in held_out:
            origin.check(videos([frames[len(frames) // 2 :][:10]]))
        for factor in 1000, 0.001:
            with pytest.raises(uf.InputError, match="training's units"):
                origin.check(videos([factor * frames for frames in held_out]))


def test_metres_a_second_squared_are_not_taken_for_g(real_data):
    training, held_out = real_parts(real_data / "hapt")
    factors = np.where(np.isin(np.arange(12), ACCELEROMETER), 9.81, 1)
    for origin in stored(Origin.of(videos(training))), of_format_1(training):
        for frames in held_out:
            with pytest.raises(uf.InputError, match=r"channels? [012]\b"):
                origin.check(videos([frames * factors]))
        with pytest.raises(uf.InputError, match=r"channels? 0\b"):
            origin.check(videos([frames / factors for frames in held_out]))


@pytest.mark.parametrize("factor", [10, 0.05])
def test_the_channel_is_named_and_a_user_can_insist(factor):
    origin = stored(Origin.of(videos(noise(12))))
    other = videos([frames * [1, 1, 1, 1, factor, 1] for frames in noise(6, seed=1)])
    with pytest.raises(uf.InputError, match=r"channel 4 cannot .* `insist=True`"):
        origin.check(other)
    assert len(origin.check(other, insist=True)[1]) == 6


def test_missing_channels_are_not_taken_for_small_ones():
    arrays = noise(6, seed=1)
    for frames in arrays:
        frames[:, 1:] = np.nan
    origin = Origin.of(videos([frames + 5 for frames in noise(12)]))
    assert len(origin.check(videos([frames / 2 + 2.5 for frames in arrays]))[1]) == 6


def test_one_video_among_many_is_named():
    arrays = noise(6, seed=1)
    arrays[3] = arrays[3] / 1000
    with pytest.raises(uf.InputError, match=r"^video3: channels 0, 1"):
        Origin.of(videos(noise(12))).check(videos(arrays))


@pytest.mark.parametrize("channels", [384, 10_000])
def test_a_new_camera_passes_though_training_saw_only_one(channels):
    """Scenes differ by ten times as much as the frames of one scene do."""
    first, second = np.random.default_rng(2).normal(size=(2, channels))
    origin = Origin.of(videos([first + frames / 10 for frames in noise(4, channels)]))
    other = [second + frames / 10 for frames in noise(5, channels, seed=1)]
    origin.check(videos(other))
    with pytest.raises(uf.InputError, match="units"):
        origin.check(videos([20 * other[0]]))


def test_a_training_video_is_known_by_its_content_not_its_name():
    training = noise(3)
    origin = stored(Origin.of(videos(training, names=["a", "b", "c"])))
    _, sources = origin.check(videos([noise(1, seed=1)[0], training[1]], names=["a", "copy"]))
    assert [source.trained_as for source in sources] == [None, "b"]


def test_a_run_of_format_1_knows_its_videos_by_name_and_shape(tmp_path):
    listed = [{"name": name, "features": "80x6 0badf00d", "labels": "0"} for name in "ab"]
    (tmp_path / "data.json").write_text(json.dumps(listed))
    a, b, c = noise(3)
    _, sources = of_format_1([a, b], tmp_path).check(videos([a, b[:70], c], names=list("abc")))
    assert [source.trained_as for source in sources] == ["a", None, None]


def test_a_videos_own_rate_decides():
    origin = Origin.of(videos(noise(3), fps=5))
    assert origin.check(videos(noise(1), fps=25))[1][0].fps == 25
    assert origin.check(videos(noise(1)), fps=10)[0][0].fps == 10
    with pytest.raises(uf.InputError, match="has 25 frames a second, not 10"):
        origin.check(videos(noise(1), fps=25), fps=10)


def test_another_extractor_is_refused_even_on_insisting():
    def extracted(name, arrays):
        return [replace(video, extractor=name) for video in videos(arrays)]

    origin = Origin.of(extracted("a/model@000000000000", noise(3)))
    origin.check(extracted("/a/copy@000000000000+bfloat16", [100 * noise(1)[0]]))
    with pytest.raises(uf.InputError, match="features of a/model@111"):
        origin.check(extracted("a/model@111111111111", noise(1)), insist=True)
