import numpy as np
import pytest

from tests.data.folders import write
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import open_captions

HEADER = "id\tsplit\ttext\n"
FEATURES = {"features/-a.1.npy": np.ones((5, 3)), "features/b.npy": np.ones((7, 3))}


def rows(folder):
    return [(video.name, video.split, video.text) for video in open_captions(folder)]


@pytest.mark.parametrize(
    "table",
    [
        HEADER + '-a.1\ttrain\tSay "hé", twice\nb\tvalidation\t\n',
        '\ufeffText\tID\tSplit\r\n\tb.npy\tDev\r\n\r\n"Say ""he\u0301"",  twice"\t-a.1\tTRAIN ',
    ],
)
def test_typed_and_exported_tables_read_alike(tmp_path, table):
    write(tmp_path, {"captions.tsv": table, **FEATURES})
    assert rows(tmp_path) == [("-a.1", "train", 'Say "hé", twice'), ("b", "validation", "")]


def test_a_quote_that_spans_two_captions_swallows_nothing(tmp_path):
    write(tmp_path, {"captions.tsv": HEADER + '-a.1\ttest\t"Stop.\nb\ttest\tNow."\n', **FEATURES})
    assert [text.strip('"') for *_, text in rows(tmp_path)] == ["Stop.", "Now."]


def test_features_may_be_stored_either_way_but_text_features_are_tokens_first(tmp_path):
    files = {name: array.T for name, array in FEATURES.items()}
    files |= {"text_features/b.npy": np.ones((2, 9))}
    write(tmp_path, {"captions.tsv": HEADER + "-a.1\ttest\t\nb\ttest\thi\n", **files})
    silent, spoken = open_captions(tmp_path)
    assert (spoken.features.shape, spoken.text_features.shape) == ((7, 3), (2, 9))
    assert silent.text_features is None


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("b\ttrian\thi", "line 2: the split is 'trian'"),
        ("\ttrain\thi", "line 2: the id is empty"),
        ("b\ttrain\thi\nb\ttest\thi", "line 3: video 'b' already has"),
        ("b\ttrain\thi\nc\ttrain\tho", "features: no file for 'c'"),
        ("b\ttrain\thi\tthere", "line 2: 'there' stands under no heading"),
        ("", "no row has the split"),
    ],
)
def test_a_bad_table_gets_its_cause(tmp_path, body, message):
    write(tmp_path, {"captions.tsv": HEADER + body, **FEATURES})
    with pytest.raises(InputError, match=message):
        open_captions(tmp_path)
