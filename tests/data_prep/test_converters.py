"""Breakfast and Hollywood Extended meet only files built from descriptions of their formats."""

import tarfile

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_matrix

from data_prep import boston104, breakfast, crosstask, hapt, hollywood, salads50
from tests.data.folders import runs, write
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.truth import read_truth
from usfgw_jax.errors import InputError


def part(folder, name, split=1):
    return {video.name: video for video in open_dataset(folder, part=name, split=split).videos}


@pytest.fixture(scope="module")
def samples(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    with tarfile.open(real_data / "raw_samples.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "raw_samples"


@pytest.mark.parametrize(
    ("name", "convert", "videos"),
    [
        ("salads50", lambda source, out: salads50.convert(source, source, out), 4),
        ("hapt", hapt.convert, 7),
        ("boston104", boston104.convert, 201),
    ],
)
def test_real_sources_give_the_files_behind_our_figures(
    real_data, samples, tmp_path, name, convert, videos
):
    convert(samples / name, tmp_path)
    assert len(open_dataset(tmp_path).videos) == videos
    for path in [tmp_path / "mapping.txt", *tmp_path.glob("*/*")]:
        assert path.read_bytes() == (real_data / name / path.relative_to(tmp_path)).read_bytes()
    for path in tmp_path.glob("split1.*"):
        assert {*path.read_text().split()} <= {*(real_data / name / path.name).read_text().split()}


def test_breakfast(tmp_path, caplog):
    def numbered(frames):
        return np.column_stack([np.arange(frames), np.full((frames, 64), 0.5)])

    segments = "1-30 SIL  \n31-70 take_cup  \n"
    files = {
        "s1/tea/P03_stereo01_P03_tea_ch1.txt": numbered(68),
        "s1/tea/P20_cam01_P20_tea.txt": numbered(130),
        "s1/tea/P21_cam01_P21_tea.txt": numbered(5),
        "coarse/tea/P03_stereo_P03_tea.txt": segments,
        "coarse/tea/P20_cam01_P20_tea.txt": segments,
    }
    out = write(tmp_path, files) / "out"
    breakfast.convert(tmp_path / "s1", tmp_path / "coarse", out)
    assert list(part(out, "test", 2)) == list(part(out, "train")) == ["P20_cam01_P20_tea"]
    video = part(out, "test")["P03_stereo01_P03_tea"]
    np.testing.assert_array_equal(video.features.read(), np.full((68, 64), 0.5))
    assert runs(read_truth(out)[video.name]) == [("SIL", 30), ("take_cup", 38)]
    assert "P21_cam01_P21_tea" in caplog.text
    assert "130 frames but 70 labels" in caplog.text


def test_hollywood(tmp_path):
    features, marks = np.empty((2, 1), object), np.empty((2, 1), object)
    features[0, 0], features[1, 0] = np.ones((4, 5)), csc_matrix(np.eye(3, 5))
    marks[0, 0], marks[1, 0] = np.eye(3)[[2, 0, 0, 1]], np.eye(3)[[1, 2, 2]]
    savemat(tmp_path / "full_dataset.mat", {"X": features, "Y": marks})
    hollywood.convert(tmp_path / "full_dataset.mat", tmp_path / "out")
    truth = read_truth(tmp_path / "out", part="test")
    assert list(truth["clip0001"]) == ["SIL", "action01", "action01", "action02"]
    video = part(tmp_path / "out", "test", 2)["clip0002"]
    np.testing.assert_array_equal(video.features.read(), np.eye(3, 5))
    with pytest.raises(InputError, match="not a MATLAB file"):
        hollywood.convert(write(tmp_path, {"page.mat": "<html>" * 50}) / "page.mat", tmp_path / "x")


def test_crosstask(tmp_path):
    files = {
        "tasks_primary.txt": "7\nMake Tea\nwikihow\n2\nboil water,pour water\n\n",
        "annotations/7_-a_b.csv": "2,3.6,5.2\n1,1.5,4.1\n",
        "features/-a_b.npy": np.ones((8, 3)),
    }
    crosstask.convert(write(tmp_path, files), tmp_path / "features", tmp_path / "out")
    labels = read_truth(tmp_path / "out")["7_-a_b"]
    assert runs(labels) == [("SIL", 1), ("boil_water", 2), ("pour_water", 3), ("SIL", 2)]
    write(tmp_path, {"annotations/7_-a_b.csv": "3,1,2"})
    with pytest.raises(InputError, match="line 1: expected a step of this task"):
        crosstask.convert(tmp_path, tmp_path / "features", tmp_path / "again")


def test_real_crosstask_annotations_with_blank_features(real_data, tmp_path):
    release = real_data / "formats" / "crosstask"
    videos = [path.stem.partition("_")[2] for path in (release / "annotations").iterdir()]
    write(tmp_path, {f"features/{video}.npy": np.zeros((900, 2)) for video in videos})
    crosstask.convert(release, tmp_path / "features", tmp_path / "out")
    truth = read_truth(tmp_path / "out")
    assert len(truth) == 25
    # Step 1 runs from 279.39 s to 288.39 s, and step 4 takes over at 288.98 s.
    first_runs = [("SIL", 279), ("cut_shelve", 9), ("paint_shelve", 15)]
    assert runs(truth["59684_48dfHpCnMM8"])[:3] == first_runs
