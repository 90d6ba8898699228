import shutil
import subprocess
import sys
import tarfile
import unicodedata

import numpy as np
import pytest

from tests.data import folders
from tests.data.folders import SETS, VOCABULARY, nn_viterbi, own, values, write
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.errors import InputError


def names(dataset):
    return [video.name for video in dataset.videos]


def content(dataset):
    videos = [(v.name, v.actions, v.features.read().tolist()) for v in dataset.videos]
    return videos, dataset.vocabulary, dataset.background


@pytest.mark.parametrize("layout", [nn_viterbi, folders.ms_tcn, folders.asot])
def test_published_layouts_give_one_dataset(tmp_path, layout):
    dataset = open_dataset(layout(tmp_path))
    videos = [(name, SETS[name], values(name).tolist()) for name in SETS]
    assert content(dataset) == (videos, VOCABULARY, "SIL")
    assert dataset.videos[0].transcript == ("SIL", "pour", "cut", "pour")


def test_a_users_own_layout(tmp_path):
    dataset = open_dataset(own(tmp_path))
    assert [v.actions for v in dataset.videos] == [("cut", "pour"), ("cut",), ("cut", "stir")]
    assert [v.transcript for v in dataset.videos] == [None] * 3
    assert dataset.vocabulary == ("background", "cut", "pour", "stir")
    assert (dataset.background, dataset.fps) == ("background", None)


@pytest.mark.parametrize("layout", [nn_viterbi, folders.ms_tcn])
def test_parts(tmp_path, layout):
    layout(tmp_path)
    assert names(open_dataset(tmp_path, part="train")) == ["-a.1", "c"]
    assert names(open_dataset(tmp_path, part="test")) == ["b"]
    with pytest.raises(InputError, match=r"no list of train videos for split 2; it has .*split1"):
        open_dataset(tmp_path, part="train", split=2)


@pytest.mark.parametrize("test_list", ["Split1.TEST", "splits/test.txt", "split1.test.txt"])
def test_other_names_of_split_files(tmp_path, test_list):
    assert names(open_dataset(write(own(tmp_path), {test_list: "b.npy"}), part="test")) == ["b"]


def test_unrecognised_split_files_do_not_put_test_videos_into_training(tmp_path):
    with pytest.raises(InputError, match=r"name the lists split1\.train"):
        open_dataset(write(own(tmp_path), {"splits/held_out.list": "b"}), part="train")


def test_a_dataset_without_split_files_is_one_part(tmp_path):
    own(tmp_path)
    for part in "train", "test", "all":
        assert names(open_dataset(tmp_path, part=part)) == list(SETS)


def test_all_includes_videos_that_no_list_names(tmp_path):
    assert names(open_dataset(write(nn_viterbi(tmp_path), {"split1.train": "c"}))) == list(SETS)


@pytest.mark.parametrize("with_mapping", [True, False])
def test_frame_labels_and_order_leave_no_trace(tmp_path, with_mapping):
    nn_viterbi(tmp_path)
    if not with_mapping:
        (tmp_path / "mapping.txt").unlink()
    before = content(open_dataset(tmp_path, part="train"))
    write(tmp_path, {"groundTruth/c.txt": b"\xff unreadable"})
    assert content(open_dataset(tmp_path, part="train")) == before
    shutil.rmtree(tmp_path / "groundTruth")
    for path in (tmp_path / "transcripts").iterdir():
        path.write_text("\n".join(reversed(path.read_text().split())))
    assert content(open_dataset(tmp_path, part="train")) == before


def test_opening_a_dataset_imports_neither_truth_nor_heavy_libraries():
    code = "import sys, usfgw_jax.data.folder.open; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "usfgw_jax.data.folder.open" in modules
    assert not {"usfgw_jax.data.truth", "jax", "scipy", "python_calamine"}.intersection(modules)


def test_the_sheet_comes_before_transcripts_and_frame_labels(tmp_path):
    sheet = {"actions.csv": "video,actions\n-a.1,stir\nb,\nc,cut;stir"}
    videos = open_dataset(write(nn_viterbi(tmp_path), sheet)).videos
    assert [video.actions for video in videos] == [("stir",), (), ("cut", "stir")]
    assert videos[2].transcript == ("stir", "cut")
    shutil.rmtree(tmp_path / "transcripts")
    assert open_dataset(tmp_path).videos[2].transcript is None


def test_parts_share_a_vocabulary_without_a_mapping(tmp_path):
    (nn_viterbi(tmp_path) / "mapping.txt").unlink()
    assert open_dataset(tmp_path, part="test").vocabulary == ("SIL", "cut", "pour", "stir")


@pytest.mark.parametrize("pattern", ["features/{}.npy", "{}.npy"])
def test_features_alone(tmp_path, pattern):
    write(tmp_path, folders.features(pattern))
    dataset = open_dataset(tmp_path, require_actions=False)
    assert [(v.name, v.actions) for v in dataset.videos] == [(name, None) for name in SETS]
    with pytest.raises(InputError, match=r"no action sets\. Add actions\.csv"):
        open_dataset(tmp_path)


def test_clutter_and_decomposed_accents_in_file_names(tmp_path):
    files = {
        unicodedata.normalize("NFD", "features/café.npy"): values("b"),
        "features/take.avi.npy": values("c"),
        "features/._café.npy": b"junk",
        "features/.DS_Store": b"junk",
        "actions.csv": "video,actions\nC:\\films\\café.MOV,cut\ntake.avi,cut",
    }
    assert names(open_dataset(write(tmp_path, files))) == ["café", "take.avi"]


def test_settings_come_from_arguments_then_the_dataset_then_its_features(tmp_path):
    files = {"features/dataset.toml": "fps = 2\nbackground = 'rest'", "Dataset.TOML": "fps = 5"}
    dataset = open_dataset(write(own(tmp_path), files))
    assert (dataset.fps, dataset.background, dataset.vocabulary[0]) == (5, "rest", "rest")
    dataset = open_dataset(tmp_path, fps=7.5, background="idle")
    assert (dataset.fps, dataset.background) == (7.5, "idle")


def test_the_rate_of_extracted_features_cannot_be_overridden(tmp_path):
    write(own(tmp_path), {"features/dataset.toml": "fps = 2.0\nextractor = 'a/model'"})
    assert open_dataset(tmp_path, fps=2).extractor == "a/model"
    with pytest.raises(InputError, match="extracted at 2 frames a second, not 30"):
        open_dataset(tmp_path, fps=30)


def test_names_that_share_an_id_are_one_action(tmp_path):
    write(folders.ms_tcn(tmp_path), {"mapping.txt": "0 SIL\n1 pour\n1 cut\n2 stir"})
    dataset = open_dataset(tmp_path)
    assert dataset.vocabulary == ("SIL", "pour", "stir")
    assert dataset.videos[0].transcript == dataset.videos[0].actions == ("SIL", "pour")


def test_a_misspelt_background_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no background 'sil'\. Is it 'SIL'"):
        open_dataset(nn_viterbi(tmp_path), background="sil")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"split1.test": "b\ngone"}, "no file for video 'gone'"),
        ({"features/b.csv": "1,2"}, r"b\.csv and .*b\.npy are both video 'b'"),
        ({"features/b.npy": np.ones((4, 50))}, r"b\.npy: has 4 channels .* other videos have 3"),
        ({"transcripts/b.txt": "Cut"}, r"b\.txt: action 'Cut' is not in .* Is it 'cut'"),
        ({"transcripts/b.txt": "\n"}, r"b\.txt: empty"),
        ({"transcripts/b.txt": "cut\ncafé".encode("cp1252")}, r"b\.txt, line 2: not UTF-8"),
        ({"mapping.txt": "0 cut\npour"}, r"mapping\.txt, line 2: expected '<id> <name>'"),
        ({"mapping.txt": "0 cut\n1 cut"}, "line 2: 'cut' is listed twice"),
        ({"dataset.toml": "fsp = 3"}, r"dataset\.toml: unknown key 'fsp'"),
        ({"dataset.toml": "fps = nan"}, r"dataset\.toml: fps must be a positive number"),
        ({"dataset.toml": "fps = " + "[" * 5000}, r"dataset\.toml: nested too deeply"),
        ({"dataset.toml": "fps = 1" + "0" * 400}, r"dataset\.toml: .*too large"),
        ({"features/caf\udce9.npy": values("b")}, r"caf\\xe9' is not UTF-8"),
        ({"split1.test": "mon/b.mp4\ntue/b.mp4"}, "would both be video 'b'"),
        ({"split1.test": "d", "features/d.wav": b""}, r"d\.wav: WAV \(sound\) is not a format"),
        ({"dataset.toml": "fps 3"}, r"dataset\.toml: .*line 1"),
        ({"dataset.toml": "orientation = 'frames-first'"}, "their shapes show channels-first"),
        ({"videos/d.mp4": b"", "transcripts/d.txt": "cut"}, "no features yet for 'd'"),
    ],
)
def test_faults_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        open_dataset(write(nn_viterbi(tmp_path), files))


def test_folders_that_are_no_dataset(tmp_path):
    with pytest.raises(InputError, match="no such dataset folder"):
        open_dataset(tmp_path / "gone")
    with pytest.raises(InputError, match="not a dataset"):
        open_dataset(tmp_path)


class TestVideosOfOneLength:
    @pytest.fixture
    def folder(self, tmp_path):
        files = {f"features/{name}.npy": np.ones((3, 40)) for name in "ab"}
        return write(tmp_path, files | {f"groundTruth/{name}.txt": ["cut"] * 38 for name in "ab"})

    def test_frame_labels_settle_the_orientation_where_they_give_the_sets(self, folder):
        assert open_dataset(folder).videos[0].features.shape == (40, 3)

    def test_otherwise_a_flag_or_the_model_must(self, folder):
        write(folder, {"actions.csv": "video,actions\na,cut\nb,cut"})
        with pytest.raises(InputError, match="`orientation`"):
            open_dataset(folder)
        assert open_dataset(folder, width=3).videos[0].features.shape == (40, 3)
        assert open_dataset(folder, orientation="frames-first").videos[0].features.shape == (3, 40)
        with pytest.raises(InputError, match="trained on 5"):
            open_dataset(folder, orientation="channels-first", width=5)


@pytest.mark.parametrize(
    ("name", "train", "test", "width"),
    [("salads50", 159, 40, 128), ("hapt", 281, 84, 12), ("boston104", 161, 40, 8)],
)
def test_real_datasets(real_data, name, train, test, width):
    parts = [open_dataset(real_data / name, part=part) for part in ("train", "test")]
    assert [len(part.videos) for part in parts] == [train, test]
    assert {video.features.shape[1] for part in parts for video in part.videos} == {width}


def test_real_breakfast_features_in_text(real_data, tmp_path):
    with tarfile.open(real_data / "breakfast_coffee5.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    video = open_dataset(tmp_path / "breakfast_coffee5").videos[0]
    expected = np.loadtxt(next(tmp_path.rglob(f"{video.name}.txt")), dtype=np.float32)
    assert video.features.shape == (917, 64)
    np.testing.assert_array_equal(video.features.read(), expected)
    assert video.actions == ("SIL", "pour_coffee", "pour_milk", "take_cup")
