"""Whatever happens to a file, the user gets a result or a message, never a traceback."""

import io
import random

import numpy as np
import openpyxl
import pytest

from tests.data.folders import MAPPING, own, values, write
from tests.data.test_truth import BORIS, SECONDS, elan
from usfgw_jax.check import check_dataset
from usfgw_jax.errors import InputError


def saved(save, *content):
    stream = io.BytesIO()
    save(stream, *content)
    return stream.getvalue()


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["video", "action", "start_s", "end_s"])
    book.active.append(["b", "cut", 1, 2])
    return saved(book.save)


FILES = {
    "actions.csv": b'video,actions\n-a.1,"pour, cut"\nb,cut\nc,stir;cut\n',
    "mapping.txt": MAPPING.encode(),
    "dataset.toml": b"fps = 2\nbackground = 'SIL'\n",
    "segments.csv": (SECONDS + "b,cut,1.5,4\nb,pour,0:05,9\n").encode(),
    "segments.xlsx": workbook(),
    "events.csv": (BORIS + "o,b.mp4,55,,cut,STATE,20,27\no,c.mp4,55,,stir,STATE,28,30").encode(),
    "b.eaf": elan([0, None, 900], t=[("a", "cut", 0, 1), ("b", "stir", 1, 2)]).encode(),
    "features/d.npy": saved(np.save, values("b")[:2]),
    "features/d.npz": saved(np.savez_compressed, values("b")[:2]),
    "features/d.csv": b"frame,x,y,z\n0,1.5,2,3\n1,4,5,6\n",
}


@pytest.mark.parametrize("name", FILES)
def test_damaged_files_give_messages(tmp_path, name):
    own(tmp_path)
    generator, refused = random.Random(0), 0
    for _ in range(20):
        content = bytearray(FILES[name])
        at = generator.randrange(len(content))
        content[at : at + generator.choice([0, 1, 5, 10_000])] = generator.choices(
            b"\n\0\xff\"',;.:-(09e", k=generator.randrange(3)
        )
        try:
            problems = check_dataset(write(tmp_path, {name: bytes(content)}), fps=2).problems
        except InputError as error:
            problems = [str(error)]
        refused += any(name in problem for problem in problems)
    assert refused
