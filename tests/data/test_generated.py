import numpy as np
import pytest

from usfgw_jax.check import check_dataset
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.generated import generate_dataset
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.truth import read_truth
from usfgw_jax.errors import InputError


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_default_dataset_is_sound_and_varied(tmp_path):
    findings = check_dataset(generate_dataset(tmp_path))
    assert findings.problems == findings.notes == []
    train, test = (open_dataset(tmp_path, part=part) for part in ("train", "test"))
    assert (len(train.videos), len(test.videos), train.fps) == (30, 10, 5)
    assert len({video.actions for video in train.videos}) > 20


def test_single_frames_say_something_of_their_action_but_not_everything(tmp_path):
    videos = open_dataset(generate_dataset(tmp_path)).videos
    frames = np.concatenate([video.features.read() for video in videos])
    _, labels = np.unique(np.concatenate(list(read_truth(tmp_path).values())), return_inverse=True)
    means = np.stack([frames[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    nearest = np.linalg.norm(frames[:, None] - means, axis=-1).argmin(axis=1)
    assert 0.6 < (nearest == labels).mean() < 0.97
    residual = frames - means[labels]
    assert np.corrcoef(residual[1:].ravel(), residual[:-1].ravel())[0, 1] > 0.6


def test_one_seed_gives_one_dataset(tmp_path):
    first, again, other = (
        files(generate_dataset(tmp_path / name, videos=2, actions=14, frames=20, seed=seed))
        for name, seed in [("first", 1), ("again", 1), ("other", 2)]
    )
    assert first == again != other


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(tmp_path):
    before = files(generate_dataset(tmp_path / "data", videos=2))
    with pytest.raises(InputError, match="already exists"):
        generate_dataset(tmp_path / "data", seed=1)
    recordings = [Recording(name, np.ones((1, 2)), ["cut"], {}) for name in ("v", "../v")]
    with pytest.raises(InputError, match="holds a folder"):
        write_dataset(tmp_path / "failed", recordings, ["cut"], Settings())
    assert files(tmp_path / "data") == before
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
