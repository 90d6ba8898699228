"""CSL-Daily's video_map.txt is built here from a description of its format."""

from collections import Counter

import numpy as np
import pytest

from data_prep import csl_daily, how2sign, mboshi, phoenix, transcript_captions
from tests.data.folders import write
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import open_captions, read_captions

VIDEO_MAP = "index|name|length|gloss|char|word|postag\n"


def test_how2sign(real_data, tmp_path):
    how2sign.convert(real_data / "formats" / "how2sign", out=tmp_path)
    captions = read_captions(tmp_path / "captions.tsv")
    texts = {caption.text for caption in captions}
    assert (len(captions), len(texts)) == (2357, 1938)
    assert sum('"' in caption.text for caption in captions) == 13
    assert not any('""' in text for text in texts)


def test_phoenix(real_data, tmp_path):
    phoenix.convert(real_data / "formats" / "phoenix", out=tmp_path)
    captions = read_captions(tmp_path / "captions.tsv")
    assert Counter(caption.split for caption in captions) == {"test": 642}
    assert all(caption.text.islower() for caption in captions)  # the glosses are in capitals


def test_csl_daily_has_its_published_parts(real_data, tmp_path):
    split = (real_data / "formats" / "csl_daily" / "split_1.txt").read_text()
    names = [line.split("|")[0] for line in split.splitlines()[1:]]
    names[names.index("S000005_P0004_T00")] = "S000007_P0003_T00"  # as in the real video_map.txt
    rows = "".join(f"0|{name}|50|你 好|你 好 。|你好 。|l w\n" for name in names)
    write(tmp_path, {"split_1.txt": split, "video_map.txt": VIDEO_MAP + rows})
    csl_daily.convert(tmp_path, out=tmp_path / "out")
    captions = read_captions(tmp_path / "out" / "captions.tsv")
    parts = Counter(caption.split for caption in captions)
    assert parts == {"train": 18400, "validation": 1077, "test": 1176}


def test_csl_daily_leaves_out_one_video_without_a_sentence_but_no_more(tmp_path, caplog):
    files = {"video_map.txt": VIDEO_MAP + "0|a|5|雪|雪|雪|n\n", "split_1.txt": "name|split\na|dev"}
    write(tmp_path, files | {"split_1.txt": files["split_1.txt"] + "\nb|train"})
    csl_daily.convert(tmp_path, out=tmp_path / "out")
    assert [row.name for row in read_captions(tmp_path / "out" / "captions.tsv")] == ["a"]
    assert "'b'" in caplog.text
    write(tmp_path, {"split_1.txt": files["split_1.txt"] + "\nb|train\nc|test"})
    with pytest.raises(InputError, match="it lacks 'b', 'c'"):
        csl_daily.convert(tmp_path, out=tmp_path / "other")


def test_features_are_linked_and_videos_without_any_are_reported(tmp_path, caplog):
    rows = "0|a|5|雨|下 雨 。|下雨 。|v w\n1|b|5|雪|雪|雪|n\n"
    files = {"split_1.txt": "name|split\na|dev\nb|test\n", "video_map.txt": VIDEO_MAP + rows}
    write(tmp_path, {**files, "i3d/dev/a.npy": np.ones((5, 3))})
    csl_daily.convert(tmp_path, out=tmp_path / "out", features=tmp_path / "i3d")
    [video] = open_captions(tmp_path / "out", width=3)
    assert (video.split, video.text, video.features.shape) == ("validation", "下雨。", (5, 3))
    assert "'b'" in caplog.text
    with pytest.raises(InputError, match="already exists"):
        csl_daily.convert(tmp_path, out=tmp_path / "out")


def test_mboshi(tmp_path):
    table = ["id\tsplit\tframes\ttranslation\ttranscript", "a\ttrain\t2\tl&apos; eau\tmáa"]
    frames = np.arange(20.0).reshape(5, 4)
    write(tmp_path, {"utterances.tsv": table, "frames.npy": frames})
    with pytest.raises(InputError, match="counts 2 frames"):
        mboshi.convert(tmp_path, out=tmp_path / "out")
    write(tmp_path, {"utterances.tsv": [*table, "b\ttest\t3\tlui\twa"]})
    mboshi.convert(tmp_path, out=tmp_path / "out")
    first, second = open_captions(tmp_path / "out")
    assert (first.text, second.split) == ("l' eau", "test")
    np.testing.assert_array_equal(second.features.read(), frames[2:])


def test_transcripts_become_captions(real_data, tmp_path):
    transcript_captions.convert(real_data / "boston104", out=tmp_path)
    videos = open_captions(tmp_path)
    assert Counter(video.split for video in videos) == {"train": 161, "test": 40}
    assert (videos[0].text, videos[0].features.shape[1]) == ("JOHN WRITE HOMEWORK", 8)


def test_a_folder_without_annotations_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"how2sign_realigned_train\.csv"):
        how2sign.convert(tmp_path, out=tmp_path / "out")


def test_rows_that_are_no_sentences_are_named(tmp_path, caplog):
    write(tmp_path, {"PHOENIX-2014-T.dev.corpus.csv": "name|translation\na|regen\nTotal|\n"})
    phoenix.convert(tmp_path, out=tmp_path / "out")
    assert [row.name for row in read_captions(tmp_path / "out" / "captions.tsv")] == ["a"]
    assert "line 3: left out" in caplog.text
    write(tmp_path, {"PHOENIX-2014-T.test.corpus.csv": "name|translation\na|regen\n"})
    with pytest.raises(InputError, match="two splits: 'a'"):
        phoenix.convert(tmp_path, out=tmp_path / "again")


def test_a_release_without_sentences_writes_nothing(tmp_path):
    write(tmp_path, {"split_1.txt": "name|split\n", "video_map.txt": VIDEO_MAP})
    with pytest.raises(InputError, match="list no videos"):
        csl_daily.convert(tmp_path, out=tmp_path / "out")
    table = "id\tsplit\tframes\ttranslation\na\ttrain\t2\t\n"
    write(tmp_path, {"utterances.tsv": table, "frames.npy": np.ones((2, 4))})
    with pytest.raises(InputError, match="text of every one is empty"):
        mboshi.convert(tmp_path, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
