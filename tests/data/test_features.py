import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from tests.data.folders import write
from usfgw_jax.data import text
from usfgw_jax.data.dataset import Dataset
from usfgw_jax.data.features import files as features_module
from usfgw_jax.data.features.files import open_features
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.errors import InputError

VALUES = np.arange(21).reshape(7, 3) / 4
SAVERS = {
    "npy": ("npy", np.save),
    "half": ("npy", lambda path, x: np.save(path, x.astype(np.float16))),
    "other order": ("npy", lambda path, x: np.save(path, x.copy("F" if len(x) == 7 else "C"))),
    "big-endian": ("npy", lambda path, x: np.save(path, x.astype(">f4"))),
    "spare axis": ("npy", lambda path, x: np.save(path, x[:, None])),
    "npz": ("npz", lambda path, x: np.savez_compressed(path, x, times=np.arange(7))),
    "named": ("npz", lambda path, x: np.savez(path, poses=x + 1, features=x)),
    "text": ("txt", np.savetxt),
    "csv": ("csv", lambda path, x: np.savetxt(path, x, delimiter=",")),
}


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("form", SAVERS)
def test_every_format_in_either_orientation(tmp_path, form, transposed):
    suffix, save = SAVERS[form]
    save(tmp_path / f"v.{suffix}", VALUES.T if transposed else VALUES)
    features = open_features(tmp_path / f"v.{suffix}", width=3)
    assert features.shape == (7, 3)
    for frames in slice(None), slice(1, 6, 2), slice(3, 3), np.array([[6, 0], [0, 2]]):
        read = features.read(frames)
        np.testing.assert_array_equal(read, VALUES[frames].astype(np.float32), strict=True)
        assert read.flags.owndata and read.flags.c_contiguous


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff1.5, -2\r\n\r\n0.25, 4e1,\r\n,,",
        "Export 2024\n\nx;y\n1,5;-2\n0,25;40",
        "# x y\n 1.5  -2\n0.25 40\n",
        'frame,"Time (s)",x,y\n,s,mm,mm\n0,0.0,"1.5",-2\n1,0.5,0.25,40',
        "0,1\n1.5,-2\n0.25,40",
        ",0,1\n0,1.5,-2\n1,0.25,40",
        "\tx\ty\n0\t1.5\t-2\n1\t0.25\t40",
        '"x" "y"\n"1" 1.5 -2\n"2" 0.25 40',
    ],
)
def test_text_as_people_save_it(tmp_path, content):
    features = open_features(
        write(tmp_path, {"v.csv": content}) / "v.csv", orientation="frames-first"
    )
    assert features.read().tolist() == [[1.5, -2], [0.25, 40]]


def test_whole_numbers_in_a_first_row_are_not_a_header(tmp_path):
    path = write(tmp_path, {"v.csv": "0,1\n0,1\n1,0"}) / "v.csv"
    assert open_features(path, width=2).read().tolist() == [[0, 1], [0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.csv", "x,y\n1,2\n\n3,oops", "line 4: 'oops' is not a number"),
        ("v.csv", "x,y\nNA,NA\n3,4", "line 2: 'NA' is not a number"),
        ("v.csv", "x,y\n1,2\n,\n3,4", "line 3: a row without values"),
        ("v.csv", "1,2\n3", "line 2: 1 values, where the first row has 2"),
        ("v.tsv", "1,200\t2.5", "line 1: '1,200' is not a number"),
        ("v.csv", "x,y\n", "no rows of numbers"),
        ("v.npy", np.array([[1, 2], [3, 1e300]]), r"frame 1, channel 1 is 1e\+300"),
        ("v.npy", np.array([[{}, {}]]), "object values"),
        ("v.npy", np.ones((2, 2), complex), "complex128 values"),
        ("v.npy", np.ones((0, 2)), r"has shape \(0, 2\)"),
        ("v.npy", np.ones((2, 2, 2)), "not frames by channels"),
        ("v.npy", b"", r"not a readable \.npy"),
        ("v.npy", b"\x93NUMPY\1\0\2\0{(", r"not a readable \.npy"),
        ("v.npz", b"junk", r"not a readable \.npz"),
        ("v.pkl", b"", r"must be one of \.npy"),
    ],
)
def test_bad_files_are_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        open_features(write(tmp_path, {name: content}) / name, orientation="frames-first").read()


def test_a_file_cut_short_and_an_archive_of_two_matrices(tmp_path):
    path = write(tmp_path, {"v.npy": VALUES}) / "v.npy"
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        open_features(path, width=3)
    np.savez(tmp_path / "v.npz", rgb=VALUES, flow=VALUES)
    with pytest.raises(InputError, match=r"\['rgb', 'flow'\]"):
        open_features(tmp_path / "v.npz", width=3)


def test_a_nan_is_placed_by_its_frame_in_the_video(tmp_path):
    broken = VALUES.copy()
    broken[5, 2] = np.nan
    features = open_features(write(tmp_path, {"v.npy": broken.T.copy()}) / "v.npy", width=3)
    for frames in slice(4, None), np.array([0, 5]):
        with pytest.raises(InputError, match=r"v\.npy: frame 5, channel 2 is NaN"):
            features.read(frames)


def test_the_orientation_of_one_file(tmp_path):
    path = write(tmp_path, {"features/v.npy": VALUES[:3]}) / "features/v.npy"
    with pytest.raises(InputError, match="--orientation"):
        open_features(path, width=3)
    with pytest.raises(InputError, match="trained on 5 channels"):
        open_features(path, width=5)
    write(tmp_path, {"features/dataset.toml": "orientation = 'channels-first'"})
    np.testing.assert_array_equal(open_features(path, width=3).read(), VALUES[:3].T)


def test_columns_in_another_order_are_refused(tmp_path):
    write(tmp_path, {"features/a.csv": "x,y\n1,2", "features/b.csv": "y,x\n2,1\n2,1\n2,1"})
    with pytest.raises(InputError, match=r"b\.csv: its columns are not in the order of .*a\.csv"):
        open_dataset(tmp_path, require_actions=False)


def test_text_is_parsed_once(tmp_path):
    path = write(tmp_path, {"v.txt": VALUES}) / "v.txt"
    features = open_features(path, width=3)
    features.read(slice(1))
    path.unlink()
    np.testing.assert_array_equal(features.read(), VALUES)


@pytest.mark.parametrize("shape", [(50_000, 20), (20, 50_000)])
def test_a_few_frames_cost_little_memory_and_leave_nothing_mapped(tmp_path, shape):
    path = write(tmp_path, {"v.npy": np.ones(shape, np.float32)}) / "v.npy"
    features = open_features(path, width=20)
    tracemalloc.start()
    kept = [features.read(slice(100, 200)), features.read(np.arange(0, 50_000, 500))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [part.shape for part in kept] == [(100, 20)] * 2
    assert peak < path.stat().st_size / 40
    if (maps := Path("/proc/self/maps")).exists():
        assert str(path) not in maps.read_text()


def test_limits(tmp_path, monkeypatch):
    path = write(tmp_path, {"v.txt": VALUES}) / "v.txt"
    monkeypatch.setattr(features_module, "MAX_FRAMES", 6)
    with pytest.raises(InputError, match="limit of 6 frames"):
        open_features(path, width=3)
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 9)
    with pytest.raises(InputError, match="limit of 9 bytes"):
        open_features(path, width=3)


def test_a_dataset_from_arrays():
    dataset = Dataset.from_arrays([VALUES, VALUES[:2].tolist()], [{"pour", "cut "}, []], fps=2)
    assert [(v.name, v.actions) for v in dataset.videos] == [
        ("video0", ("cut", "pour")),
        ("video1", ()),
    ]
    assert (dataset.vocabulary, dataset.fps) == (("background", "cut", "pour"), 2)
    dataset.videos[0].features.read()[:] = 0
    assert VALUES.any()
    dataset = Dataset.from_arrays([VALUES], transcripts=[["b", "SIL", "b"]], names=["v"])
    assert (dataset.videos[0].actions, dataset.background) == (("SIL", "b"), "SIL")
    assert dataset.videos[0].transcript == ("b", "SIL", "b")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"actions": ["cut", "pour"]}, "video0: actions must be a list of names, not 'cut'"),
        ({"actions": [[1], [2]]}, "list of names"),
        ({"actions": [["cut"]]}, "2 feature arrays but 1 entries in `actions`"),
        ({"names": ["v", "v"]}, "same name"),
        ({"fps": 0}, "fps must be a positive number"),
        ({"features": [VALUES, VALUES.T]}, "video1: has 7 channels"),
        ({"features": VALUES}, r"video0: has shape \(3,\)"),
        ({"features": []}, "at least one video"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_arrays(**{"features": [VALUES, VALUES]} | arguments)
