"""Our DINOv2 features beside those of Hugging Face Transformers on PyTorch: agreement and speed.

    uv run --with torch --with transformers python -m experiments.extract_speed [--video FILE]

Both sides get the same decoded pictures, and prepare them by themselves.
"""

import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import transformers
import tyro

from experiments.pan_video import render_pan
from usfgw_jax.video.decoding import sample_pictures
from usfgw_jax.video.extraction import DEFAULT_FPS, DEFAULT_MODEL
from usfgw_jax.video.extractor import Extractor

REFERENCE_BATCH = 8


def load_reference(model: str, dtype: torch.dtype) -> Callable[[Path, float], np.ndarray]:
    processor = transformers.AutoImageProcessor.from_pretrained(model)
    network = transformers.AutoModel.from_pretrained(model, dtype=dtype).eval()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network.to(device)

    def video_features(path: Path, fps: float) -> np.ndarray:
        pictures = (picture for picture, count in sample_pictures(path, fps) for _ in range(count))
        rows = []
        with torch.inference_mode():
            while batch := list(islice(pictures, REFERENCE_BATCH)):
                pixels = processor(images=batch, return_tensors="pt").pixel_values
                rows.append(network(pixels.to(device, dtype)).pooler_output)
        return torch.cat(rows).float().cpu().numpy()

    return video_features


def lowest_cosine(first: np.ndarray, second: np.ndarray) -> float:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return float(np.min(np.sum(first * second, axis=1) / lengths))


def main(
    video: Path | None = None,
    model: str = DEFAULT_MODEL,
    fps: float = DEFAULT_FPS,
    repeats: int = 3,
) -> None:
    video = video or render_pan(Path("results/extract_speed/pan.mp4"))
    sides = {
        "Transformers, float32": load_reference(model, torch.float32),
        "Transformers, bfloat16": load_reference(model, torch.bfloat16),
        "usfgw, float32": Extractor(model, "float32").video_features,
        "usfgw, bfloat16": Extractor(model, "bfloat16").video_features,
    }
    features = {}
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(repeats):  # in turns, so that a busy spell hits all sides
        for name, run in sides.items():
            start = time.perf_counter()
            features[name] = run(video, fps)
            seconds[name].append(time.perf_counter() - start)

    reference = features["Transformers, float32"]
    print(f"{video}: {len(reference)} frames; torch {torch.__version__}, ", end="")
    print(f"transformers {transformers.__version__}; decoding included")
    print(f"{'':24}{'first run, s':>14}{'best frames/s':>15}{'lowest cosine':>15}")
    for name, times in seconds.items():
        cosine = lowest_cosine(features[name], reference)
        print(f"{name:24}{times[0]:14.2f}{len(reference) / min(times):15.1f}{cosine:15.6f}")
    if min(lowest_cosine(features[name], reference) for name in sides if "usfgw" in name) <= 0.999:
        raise SystemExit("the features differ from the reference's")


if __name__ == "__main__":
    tyro.cli(main)
