"""Whatever table is written, it reads back the same or is refused."""

import csv
import io
import random

import numpy as np

from tests.data.folders import own, save_workbook, write
from usfgw_jax.data.features.files import open_features
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.segments import Segment
from usfgw_jax.data.truth import read_truth
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.predictions import exports

NAMES = ["cut", "pour tea", "café", "倒", "-1", "=A1", "'=x", 'say "hi"', "7", "a<b&c", "it's"]


def as_text(rows, choose):
    text = io.StringIO()
    quoting = choose([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ends = choose(["\n", "\r\n"])
    csv.writer(text, delimiter=choose(",;\t|"), quoting=quoting, lineterminator=ends).writerows(
        rows
    )
    return choose(["", "\ufeff"]) + text.getvalue()


def feature_table(generator):
    """Its rows as text, and its values with NaN where one is missing."""
    choose = generator.choice
    shape = generator.randint(2, 7), generator.randint(1, 5)
    values = np.arange(shape[0] * shape[1], dtype=float).reshape(shape)
    values = values * choose([1, -0.25, 1000]) + choose([0, 0, 1.125])
    for _ in range(choose([0, 1, 3])):
        values[generator.randrange(shape[0]), choose([slice(None), 0, -1])] = np.nan
    # One bare column with decimal commas is the same text as two columns of whole numbers.
    mark, blank = choose("..," if shape[1] > 1 else "."), choose(["", "nan", "NA", "#N/A"])
    rows = [
        [blank if np.isnan(x) else f"{x:.10g}".replace(".", mark) for x in row] for row in values
    ]
    header = choose([[], [f"c{at}" for at in range(shape[1])]])
    if header and (clock := choose([None, "", "Frame", "time_ms"])) is not None:
        header, first = [clock, *header], choose([0, 1])
        rows = [
            [str((first + at) * (40 if "_" in clock else 1)), *row] for at, row in enumerate(rows)
        ]
    top = [*choose([[], [["Kitchen study"]]]), header] if header else []
    return top + rows, values


def test_feature_tables(tmp_path):
    read = 0
    for seed in range(400):
        generator = random.Random(seed)
        rows, values = feature_table(generator)
        # Without a header, an empty last column is the same text as a delimiter after each row.
        if rows[0][-1] == "" and np.isnan(values[:, -1]).all():
            continue
        path = write(tmp_path, {"v.csv": as_text(rows, generator.choice)}) / "v.csv"
        try:
            features = open_features(path, orientation="frames-first")
            got = features.read()
        except InputError:
            continue
        assert got.shape == values.shape, rows
        assert (got == values)[~np.isnan(values)].all(), rows
        assert features.count_missing().sum() == np.isnan(values).sum(), rows
        read += 1
    assert read > 300


def test_action_sheets(tmp_path):
    for seed in range(30):
        generator, folder = random.Random(seed), own(tmp_path / str(seed))
        plain = [name for name in NAMES if "=" not in name]
        sets = {
            video: sorted(generator.sample(plain, generator.randrange(4)))
            for video in ("-a.1", "b", "c")
        }
        order = generator.sample(range(3), 3)
        rows = [
            ["Video", "Actions", "notes"],
            *([v, "; ".join(s), "a, b"] for v, s in sets.items()),
        ]
        rows = [[row[at] for at in order] for row in rows]
        if seed % 6:
            write(folder, {"actions.csv": as_text(rows, generator.choice)})
        else:
            (folder / "actions.csv").unlink()
            save_workbook(folder / "actions.xlsx", sets=rows)
        assert {video.name: list(video.actions) for video in open_dataset(folder).videos} == sets


def test_our_own_exports(tmp_path):
    for seed in range(30):
        generator = random.Random(seed)
        fps = generator.choice([0.5, 2.6, 15, 30000 / 1001, 125])
        edges = [0, *sorted(generator.sample(range(1, 5000), 6))]
        segments = list(map(Segment, generator.sample(NAMES, 6), edges, edges[1:]))
        files = {
            "v.csv": exports.segment_table({"v": segments}, fps),
            "v.eaf": exports.elan(segments, fps),
        }
        for name in files:
            truth = read_truth(write(tmp_path, files) / name, fps=fps)
            assert truth["v"].tolist() == exports.frame_labels(segments).splitlines()


def test_a_character_that_xml_cannot_hold_is_left_out(tmp_path):
    write(tmp_path, {"v.eaf": exports.elan([Segment("cu\uffff\x01t", 0, 2)], 1)})
    assert read_truth(tmp_path / "v.eaf", fps=1)["v"].tolist() == ["cut", "cut"]
