"""Small dataset folders, written the way that other tools and people write them."""

from itertools import groupby

import numpy as np
import openpyxl

LABELS = {
    "-a.1": ["SIL"] * 4 + ["pour"] * 20 + ["cut"] * 10 + ["pour"] * 6,
    "b": ["cut"] * 30 + ["SIL"] * 20,
    "c": ["stir"] * 25 + ["cut"] * 35,
}
SETS = {"-a.1": ("SIL", "cut", "pour"), "b": ("SIL", "cut"), "c": ("cut", "stir")}
VOCABULARY = ("pour", "cut", "SIL", "stir")
MAPPING = "0 pour\n1 cut\n2 SIL\n3 stir\n"


def write(folder, files):
    """Text is saved with its own line ends, lists a line an item, arrays by their suffix."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            (np.save if path.suffix == ".npy" else np.savetxt)(path, content)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            text = "\n".join(content) if isinstance(content, list) else content
            path.write_bytes(text.encode())
    return folder


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


def values(name):
    frames = len(LABELS[name])
    return np.arange(frames * 3, dtype=np.float32).reshape(frames, 3)


def features(pattern="features/{}.npy", *, transposed=False):
    return {pattern.format(name): values(name).T if transposed else values(name) for name in LABELS}


def frame_labels(pattern="groundTruth/{}.txt"):
    return {pattern.format(name): labels for name, labels in LABELS.items()}


def nn_viterbi(folder):
    transcripts = {f"transcripts/{n}.txt": [k for k, _ in groupby(x)] for n, x in LABELS.items()}
    lists = {"mapping.txt": MAPPING, "split1.train": "c\n-a.1\n", "split1.test": "b\n"}
    return write(folder, features(transposed=True) | frame_labels() | transcripts | lists)


def ms_tcn(folder):
    lists = {
        "mapping.txt": MAPPING,
        "splits/train.split1.bundle": "#bundle\n./data/groundTruth/-a.1.txt\nc.txt",
        "splits/test.split1.bundle": "b.txt\r\n",
    }
    return write(folder, features(transposed=True) | frame_labels() | lists)


def asot(folder):
    files = features("features/coffee/{}.txt") | frame_labels("groundTruth/{}")
    return write(folder, files | {"mapping/mapping.txt": MAPPING})


def own(folder, sheet='video,actions\n-a.1.mp4,"pour, cut"\nb,cut\nc,stir;cut\n'):
    return write(folder, features() | {"actions.csv": sheet})


def runs(labels):
    return [(label, len(list(run))) for label, run in groupby(labels)]
