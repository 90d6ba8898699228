import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import usfgw_jax as uf
from tests.video.samples import plain, render, write_tiny_model
from usfgw_jax import InputError
from usfgw_jax.cli.main import main
from usfgw_jax.data.features.folder import open_feature_file
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.origin import Origin
from usfgw_jax.data.segments import Segment
from usfgw_jax.data.settings import read_settings
from usfgw_jax.video.extraction import extract, prepare_features, video_features
from usfgw_jax.video.recordings import open_recording


def film(path, seconds=1):
    return render(path, [plain((200, 30, 30))] * 10 * seconds)


def written(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("*.npy")}


@pytest.fixture
def dataset(tmp_path, tiny_model):
    """Two videos, with their features at 4 frames a second."""
    folder = tmp_path / "dataset"
    film(folder / "videos" / "a.1.mp4")
    film(folder / "videos" / "day 2" / "b.MOV", seconds=2)
    prepare_features(folder, model=tiny_model, fps=4)
    return folder


@pytest.fixture
def without_the_extra(monkeypatch):
    for module in "usfgw_jax.video.extractor", "usfgw_jax.video.decoding":
        monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, "av", None)


def test_features_remember_their_model_and_rate(dataset):
    opened = open_dataset(dataset, require_actions=False)
    assert {v.name: v.features.shape for v in opened.videos} == {"a.1": (4, 32), "b": (8, 32)}
    again = video_features(dataset / "videos" / "a.1.mp4", model=opened.extractor, fps=opened.fps)
    np.testing.assert_array_equal(again, opened.videos[0].features.read())


def test_only_new_and_changed_videos_are_extracted(dataset):
    before = written(dataset / "features")
    film(dataset / "videos" / "a.1.mp4", seconds=3)
    film(dataset / "videos" / "c.mp4")
    prepare_features(dataset)
    assert written(dataset / "features")["b.npy"] == before["b.npy"]
    assert [len(np.load(dataset / "features" / f"{v}.npy")) for v in ("a.1", "c")] == [12, 4]


def test_a_copy_of_a_finished_dataset_needs_no_extra(dataset, tmp_path, without_the_extra):
    copy = shutil.copytree(dataset, tmp_path / "copy", copy_function=shutil.copy)
    prepare_features(copy)
    film(copy / "videos" / "new.mp4")
    with pytest.raises(InputError, match=r'av is missing.*pip install "\.\[video\]"'):
        prepare_features(copy)


def test_a_broken_file_costs_only_itself(tmp_path, tiny_model, capsys):
    (tmp_path / "broken.mp4").write_text("not a video")
    videos = [str(tmp_path / "broken.mp4"), str(film(tmp_path / "good.mp4"))]
    assert main(["extract", *videos, "--out", str(tmp_path / "out"), "--model", tiny_model]) == 2
    assert "broken.mp4: cannot be read as a video" in capsys.readouterr().err
    assert list(written(tmp_path / "out")) == ["good.npy"]
    assert np.load(tmp_path / "out" / "good.npy").shape == (5, 32)


def test_another_rate_or_model_is_neither_mixed_in_nor_skipped(dataset, tmp_path):
    before = written(dataset / "features"), (dataset / "features" / "dataset.toml").read_text()
    for other in {"fps": 5}, {"model": write_tiny_model(tmp_path / "other", seed=1)}:
        with pytest.raises(InputError, match="cannot be mixed"):
            extract([dataset / "videos"], dataset / "features", **other)
    after = written(dataset / "features"), (dataset / "features" / "dataset.toml").read_text()
    assert after == before


def test_a_model_is_known_by_its_weights_not_its_folder(dataset, tmp_path, tiny_model):
    moved = shutil.copytree(tiny_model, tmp_path / "moved")
    extract([film(tmp_path / "c.mp4")], dataset, model=str(moved))
    assert "c.npy" in written(dataset / "features")
    write_tiny_model(moved, seed=1)
    with pytest.raises(InputError, match="this model has changed"):
        extract([film(tmp_path / "d.mp4")], dataset)


def test_two_videos_of_one_name_are_not_confused(dataset, tmp_path):
    namesake = film(tmp_path / "b.mp4", seconds=3)
    with pytest.raises(InputError, match="both video 'b'"):
        extract([dataset / "videos", namesake], dataset)
    with pytest.raises(InputError, match=r"b\.npy: it was not made from"):
        extract([namesake], dataset)
    assert len(np.load(dataset / "features" / "b.npy")) == 8


def test_the_users_own_features_are_left_alone(tmp_path, tiny_model):
    film(tmp_path / "videos" / "a.mp4")
    (tmp_path / "features").mkdir()
    np.save(tmp_path / "features" / "a.npy", np.ones((3, 7)))
    prepare_features(tmp_path, model=tiny_model)
    with pytest.raises(InputError, match=r"did not make, such as a\.npy"):
        extract([tmp_path / "videos"], tmp_path / "features", model=tiny_model)
    assert np.load(tmp_path / "features" / "a.npy").shape == (3, 7)
    assert not (tmp_path / "features" / "dataset.toml").exists()


def test_the_datasets_own_rate_is_used(tmp_path, tiny_model):
    film(tmp_path / "videos" / "a.mp4")
    (tmp_path / "dataset.toml").write_text("fps = 2")
    with pytest.raises(InputError, match="says fps = 2, not 3"):
        prepare_features(tmp_path, model=tiny_model, fps=3)
    prepare_features(tmp_path, model=tiny_model)
    assert len(np.load(tmp_path / "features" / "a.npy")) == 2


@pytest.mark.parametrize("fps", [0, -1, float("nan")])
def test_a_rate_must_be_positive(tmp_path, tiny_model, fps):
    with pytest.raises(InputError, match="positive"):
        extract([film(tmp_path / "a.mp4")], tmp_path / "out", model=tiny_model, fps=fps)


@pytest.mark.parametrize("kind", [str, Path])
def test_one_video_needs_no_list(tmp_path, tiny_model, kind):
    out = extract(kind(film(tmp_path / "a.mp4")), tmp_path / "out", model=tiny_model)
    assert list(written(out)) == ["a.npy"]


def test_the_features_of_a_replaced_video_are_never_read(dataset):
    film(dataset / "videos" / "a.1.mp4", seconds=3)
    with pytest.raises(InputError, match=r"a\.1\.mp4 has changed"):
        open_dataset(dataset, require_actions=False)
    with pytest.raises(InputError, match=r"a\.1\.mp4 has changed"):
        open_feature_file(dataset / "features" / "a.1.npy", 32)


def test_predictions_follow_their_video_not_its_features(dataset, tmp_path):
    videos = open_dataset(dataset, require_actions=False).videos
    origin = Origin.of(videos)
    [source] = origin.check([open_recording(dataset / "videos" / "a.1.mp4", origin)])[1]
    assert source.trained_as == "a.1"
    facts = {"fps": None, "background": "idle", "sources": {"a.1": source}}
    uf.write_predictions(tmp_path / "pred", {"a.1": [Segment("idle", 0, 4)]}, **facts)
    assert uf.compare(tmp_path / "pred", dataset, complete=False).fps == 4
    film(dataset / "videos" / "a.1.mp4", seconds=3)
    with pytest.raises(InputError, match=r"a\.1\.mp4: this is not the recording"):
        uf.compare(tmp_path / "pred", dataset, complete=False)


def test_the_precision_is_recorded_and_kept(tmp_path, tiny_model):
    out = extract(
        film(tmp_path / "a.mp4"), tmp_path / "out", model=tiny_model, precision="bfloat16"
    )
    extract(film(tmp_path / "b.mp4"), out, model=tiny_model)
    halved = video_features(tmp_path / "a.mp4", model=read_settings(out).extractor)
    np.testing.assert_array_equal(np.load(out / "b.npy"), halved)
    assert not np.array_equal(video_features(tmp_path / "a.mp4", model=tiny_model), halved)
    with pytest.raises(InputError, match="cannot be mixed"):
        extract(tmp_path / "a.mp4", out, precision="float32")


def test_stored_features_open_with_nothing_to_do(tmp_path, without_the_extra):
    """Never remake these: version 0.1.0 wrote them."""
    dataset = shutil.copytree(Path(__file__).with_name("stored_features"), tmp_path / "dataset")
    prepare_features(dataset)
    [video] = open_dataset(dataset, require_actions=False).videos
    assert (video.features.shape, video.fps) == ((1, 384), 2)
