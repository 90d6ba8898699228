"""The files in pose/ hold generated points, written by pandas as DeepLabCut calls it, and by
sleap-io. Each point moves steadily, so that filling a gap gives back the truth."""

import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.data.folders import write
from usfgw_jax.data.features.files import open_features
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.names import video_name
from usfgw_jax.errors import InputError

POSE = Path(__file__).parent / "pose"
POINTS = np.arange(48.0).reshape(6, 2, 2, 2)  # frames, animals, keypoints, coordinates
SCORER = "DLC_resnet50_demoJan1shuffle1_100"


@pytest.mark.parametrize(
    ("name", "animals", "missing"),
    [("one.csv", 1, 2), ("one_table.h5", 1, 2), ("two.csv", 2, 8), ("two_fixed.h5", 2, 8)],
)
def test_deeplabcut(name, animals, missing):
    features = open_features(POSE / name)
    values = features.read().reshape(6, animals, 2, 3)
    np.testing.assert_array_equal(values[..., :2], POINTS[:, :animals])
    assert values[:, 0, 0, 2] == pytest.approx([1, 1, 0.1, 1, 1, 1])
    assert features.columns[0] == ("nose.x" if animals == 1 else "m1.nose.x")
    assert features.count_missing().sum() == missing


@pytest.mark.parametrize("name", ["sleap.csv", "sleap.h5"])
def test_sleap_keeps_the_frames_in_which_it_found_nothing(name):
    features = open_features(POSE / name)
    np.testing.assert_array_equal(features.read(), POINTS[[1, 1, 2, 3, 4, 5]].reshape(6, 8))
    assert features.columns[:3] == ("m1.nose.x", "m1.nose.y", "m1.tail.x")
    assert features.count_missing().sum() == 18


@pytest.mark.parametrize("name", ["one.csv", "two.csv", "sleap.csv"])
def test_titles_and_capitals_change_no_value(name, tmp_path):
    edited = "Cage 3\nfilmed in May\n" + (POSE / name).read_text().upper()
    found = open_features(write(tmp_path, {name: edited}) / name).read()
    np.testing.assert_array_equal(found, open_features(POSE / name).read())


def test_an_array_of_keypoints(tmp_path):
    gappy = POINTS[:, 0].copy()
    gappy[2:4, 1] = np.nan
    features = open_features(write(tmp_path, {"v.npy": gappy}) / "v.npy")
    np.testing.assert_array_equal(features.read(), POINTS[:, 0].reshape(6, 4))


@pytest.mark.parametrize(
    "file",
    [
        f"day.1{SCORER}.h5",
        f"day.1{SCORER}_el_filtered.csv",
        "day.1DeepCut_resnet50_reachJan30shuffle1_200000.csv",
        "day.1DLC_HrnetW32_reachJan30shuffle2_snapshot_best-10.h5",
        "labels.v001.002_day.1.analysis.h5",
        "day.1.mp4.predictions.analysis.csv",
    ],
)
def test_the_video_in_a_trackers_file_name(file):
    assert video_name(file) == "day.1"


def test_an_array_keeps_the_name_of_the_track_that_it_was_made_from(tmp_path):
    files = {"actions.csv": f"video,actions\na{SCORER},rear", f"a{SCORER}.npy": POINTS[:, 0]}
    assert open_dataset(write(tmp_path, files)).videos[0].name == f"a{SCORER}"


def test_of_one_result_saved_several_times_the_filtered_one_is_read(tmp_path):
    write(tmp_path, {"actions.csv": "video,actions\na.mp4,rear", f"features/a{SCORER}.csv": "junk"})
    shutil.copy(POSE / "one_table.h5", tmp_path / "features" / f"a{SCORER}_filtered.h5")
    assert open_dataset(tmp_path).videos[0].features.shape == (6, 6)
    write(tmp_path, {f"features/a{SCORER}0.csv": "another network's"})
    with pytest.raises(InputError, match="are both video 'a'"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("scorer,n,n,n\nbodyparts,a,a,a\ncoords,x,y,likelihood\n0,1,2,0.1", "no keypoint ever"),
        ("n,scorer\nnose,bodyparts\nx,coords\n1,0", "frame column must stay first"),
        ("mice,m,n\nbodyparts,a,a\ncoords,x,x\n0,1,2", "two columns the same keypoint"),
        ("track,frame_idx,a.x,a.y\nm,0,1,2\nm,2,3,4\nTotal,2,4,6", "line 4: 'Total' has no other"),
        ("track,frame_idx,a.x,a.y\n,0,1,2\n,0,3,4", "line 3: 'frame_idx' is empty, stands still"),
    ],
)
def test_unusable_tracks(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        open_features(write(tmp_path, {"v.csv": content}) / "v.csv")


def test_pickled_column_names_cannot_call_anything(tmp_path):
    path = shutil.copy(POSE / "one_table.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file["df_with_missing/table"].attrs["values_block_0_kind"] = np.bytes_(
            pickle.dumps([complex(1, 2)], protocol=0)
        )
    with pytest.raises(InputError, match=r"would run .*complex"):
        open_features(path)
