import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from tests.data.folders import write
from usfgw_jax.data import text
from usfgw_jax.data.dataset import Dataset
from usfgw_jax.data.features import files as features_module
from usfgw_jax.data.features.columns import match_columns
from usfgw_jax.data.features.files import open_features
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.truth import read_truth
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
    features = pickle.loads(pickle.dumps(features))  # as a pool of processes would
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
        'x,y\n"1,5",-2\n"0,25",40',
        "Rate,100,\nSubject,,\nframe_idx,x,y\n0,1.5,-2\n1,0.25,40",
        "time_ms,x,y,Unnamed: 0\n0,1.5,-2,0\n40,0.25,40,1",
        "x,y,timestamp\n1.5,-2,2024-05-01T10:00:00Z\n0.25,40,2024-05-01T12:00:00.5+02:00",
        "frame,100,200\n1,1.5,-2\n2,0.25,40",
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
        ("v.csv", "x,y\nlost,lost\n3,4", "line 2: 'lost' is not a number"),
        ("v.csv", "lost,2\n3,4", "line 1: 'lost' is not a number"),
        ("v.csv", "#DIV/0!,2\n3,4", "line 1: '#DIV/0!' is not a number"),
        ("v.csv", "Kitchen study,\n,\n3,4", "line 2: an empty row under a title"),
        ("v.csv", "frame,time\n0,0.5", "only frame numbers or times"),
        ("v.csv", "x,label\n1,cut\n2,cut", "line 2: 'cut' is not a number"),
        ("v.csv", "x,y\nNA,NA\n,\n1e,nan", "line 4: '1e' is not a number"),
        ("v.csv", "1,2\n3", "line 2: 1 values, in a table of 2 columns"),
        ("v.csv", "x,y\n0,51,1,25\n0,75,2,5", "line 2: 4 values, in a table of 2 columns"),
        ("v.csv", "x\n0,51\n0,75", "line 2: 2 values, in a table of 1 columns"),
        ("v.csv", "0,1\n1.5,-2", "line 1: 0,1 may be pandas' column headings or the first"),
        ("v.csv", "0,1,2,3\n4,5,6,7", "line 1: 0,1,2,3 may be pandas' column headings"),
        ("v.tsv", "1,234\t987\n2,345\t12", "'1,234' may mark decimals or thousands"),
        ("v.csv", "frame,x\n0,1\n2,1\n1,1", "line 4: 'frame' is empty, stands still or runs back"),
        ("v.csv", "time,x\n0.1,1\n,1", "line 3: 'time' is empty"),
        ("v.csv", "time_s,x\n0,1\n1,1\n2,1\n1e9,1", "line 5: the clock jumps"),
        ("v.csv", "time_s,x\n2,1\n3,1\n4,1\n5,1", "line 2: 'time_s' starts at 2"),
        ("v.wav", b"RIFF", r"WAV \(sound\) is not a format that is read"),
        ("v.h5", b"junk", r"not a readable \.h5"),
        ("v.npy", np.full((2, 2), np.nan), "every value is missing"),
        ("v.tsv", "1,200\t2.5", "line 1: '1,200' is not a number"),
        ("v.csv", "x,y\n", "no rows of numbers"),
        ("v.npy", np.array([[1, 2], [3, 1e300]]), r"frame 1, channel 1 is 1e\+300"),
        ("v.npy", np.array([[{}, {}]]), "object values"),
        ("v.npy", np.ones((2, 2), complex), "complex128 values"),
        ("v.npy", np.ones((0, 2)), r"has shape \(0, 2\)"),
        ("v.npy", np.ones((2, 2, 5)), "not frames by channels"),
        ("v.npy", b"", r"not a readable \.npy"),
        ("v.npy", b"\x93NUMPY\1\0\2\0{(", r"not a readable \.npy"),
        ("v.npz", b"junk", r"not a readable \.npz"),
        ("v.bin", b"", r"must be one of \.npy"),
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


def test_an_infinity_is_placed_by_its_frame_in_the_video(tmp_path):
    broken = VALUES.copy()
    broken[5, 2] = np.inf
    features = open_features(write(tmp_path, {"v.npy": broken.T.copy()}) / "v.npy", width=3)
    for frames in slice(4, None), np.array([0, 5]):
        with pytest.raises(InputError, match=r"v\.npy: frame 5, channel 2 is inf"):
            features.read(frames)


def test_missing_values_are_filled_alike_whichever_frames_are_read(tmp_path):
    gappy, expected = VALUES.copy(), VALUES.copy()
    gappy[2:5, 0] = gappy[0, 1] = gappy[:, 2] = expected[:, 2] = np.nan
    expected[0, 1] = VALUES[1, 1]
    features = open_features(write(tmp_path, {"v.npy": gappy.T}) / "v.npy", width=3)
    for frames in slice(None), slice(3, 4), np.array([[6, 0], [0, 2]]):
        np.testing.assert_array_equal(features.read(frames), expected[frames])
    assert features.count_missing().tolist() == [3, 1, 7]


@pytest.mark.parametrize(
    ("content", "fps"),
    [
        ("x\ty\n0\t1\n1\t1\n\t\n\t\n4\t1\n5\t1", None),
        ("x\n0\n1\n\nNA\n4\n5", None),
        ("0,?\n1,1\n2,1\n,\n#N/A,1\n5,1", None),
        ("frame,x\n0,0\n1,1\n4,4\n5,5", None),
        ("frame,x\n0,0\n5,1\n20,4\n25,5", None),
        (",x\n0,0\n1,1\n4,4\n5,5", None),
        ("timestamp,x\n7000,0\n7020,1\n7080,4\n7100,5", None),
        ("time,x\n45000,0\n45000.00001,1\n45000.00004,4\n45000.00005,5", None),
        ("time,x\n0,0\n0.033,1\n0.133,4\n0.167,5", 30),
        ("Time,x\nms,mm\n0,0\n400,1\n1600,4\n2000,5", 2.5),
        ("time,x\n0:59.5,0\n1:00,1\n1:01.5,4\n1:02,5", 2),
        ("date,x\n" + "".join(f"2024-05-01 10:00:0{x},{x}\n" for x in (0, 1, 4, 5)), 1),
    ],
)
def test_frames_without_a_row_or_values_keep_their_place(tmp_path, content, fps):
    path = write(tmp_path, {"v.csv": content}) / "v.csv"
    features = open_features(path, orientation="frames-first")
    assert (features.read()[:, 0].tolist(), features.fps) == ([0, 1, 2, 3, 4, 5], fps)


def test_a_long_run_of_empty_rows_at_the_start_is_kept(tmp_path):
    path = write(tmp_path, {"v.csv": ",\n" * 60 + "1,2\n3,4"}) / "v.csv"
    assert open_features(path, width=2).shape == (62, 2)


def test_a_jittering_clock_adds_no_frames(tmp_path):
    times = np.arange(2000) / 50 + np.random.default_rng(0).uniform(0, 0.016, 2000)
    write(tmp_path, {"v.csv": "time,x\n" + "".join(f"{time:.3f},1\n" for time in times)})
    features = open_features(tmp_path / "v.csv")
    assert (features.shape, features.fps) == ((2000, 1), 50)


def test_a_time_column_gives_the_dataset_its_rate_and_its_times(tmp_path):
    def table(times):
        return "time_s,x\n" + "".join(f"{time:.4f},{time:.4f}\n" for time in times)

    files = {
        "features/a.csv": table(np.arange(100) / 10),
        "features/b.csv": table(np.arange(500) / 10.1),
        "segments.csv": "video,action,start_s,end_s\nb,cut,40,45",
        "split1.test": "b",
    }
    dataset = open_dataset(write(tmp_path, files), part="test")
    times = dataset.videos[0].features.read()[:, 0]
    assert dataset.fps == 10
    np.testing.assert_allclose(times, np.arange(495) / 10, atol=1e-3)
    assert np.flatnonzero(read_truth(tmp_path)["b"] == "cut")[[0, -1]].tolist() == [400, 449]
    with pytest.raises(InputError, match="time column runs at 10\\.1 frames a second, not 25"):
        open_dataset(tmp_path, fps=25)


@pytest.mark.parametrize("shapes", [((100, 6), (100, 7)), ((6, 100), (7, 100))])
def test_a_stray_width_among_clips_of_one_length_transposes_nothing(tmp_path, shapes):
    write(tmp_path, {f"features/v{at}.npy": np.ones(shapes[at == 3]) for at in range(5)})
    with pytest.raises(InputError, match="cannot tell"):
        open_dataset(tmp_path, require_actions=False)
    orientation = "frames-first" if shapes[0][0] == 100 else "channels-first"
    with pytest.raises(InputError, match=r"v3\.npy: has 7 channels"):
        open_dataset(tmp_path, require_actions=False, orientation=orientation)


def test_the_orientation_of_one_file(tmp_path):
    path = write(tmp_path, {"features/v.npy": VALUES[:3]}) / "features/v.npy"
    with pytest.raises(InputError, match="`orientation`"):
        open_features(path, width=3)
    with pytest.raises(InputError, match="trained on 5 channels"):
        open_features(path, width=5)
    write(tmp_path, {"features/dataset.toml": "orientation = 'channels-first'"})
    np.testing.assert_array_equal(open_features(path, width=3).read(), VALUES[:3].T)


def test_columns_are_matched_by_name(tmp_path):
    write(tmp_path, {"features/a.csv": "x,y\n1,2", "features/b.csv": "Y,X\n4,3", "test.txt": "b"})
    [video] = open_dataset(tmp_path, part="test", require_actions=False).videos
    assert video.features.read().tolist() == [[3, 4]]
    assert match_columns(video.features, ["y", "x"]).read().tolist() == [[4, 3]]
    with pytest.raises(InputError, match=r"b\.csv: its columns differ from .*a\.csv in 'y', 'z'"):
        open_dataset(write(tmp_path, {"features/b.csv": "x,z\n3,4"}), require_actions=False)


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
