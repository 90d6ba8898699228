"""Video frames through DINOv2, a batch at a time."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image

from usfgw_jax.data.features.model_name import Precision
from usfgw_jax.video.checkpoint import load_checkpoint
from usfgw_jax.video.decoding import sample_pictures
from usfgw_jax.video.dinov2 import Dinov2


class Extractor:
    """A DINOv2 model, named as on the hub or by its folder."""

    def __init__(self, model: str, precision: Precision | None = None) -> None:
        self._checkpoint = checkpoint = load_checkpoint(model, precision)
        arrays = jax.device_put((checkpoint.parameters, checkpoint.mean, checkpoint.deviation))
        self._embed = partial(_embed, checkpoint.network, *arrays)
        # A CPU is quickest while a batch fits its cache; an accelerator needs more to be busy.
        self._batch_size = 4 if jax.default_backend() == "cpu" else 64
        self.name = str(checkpoint.name)

    def video_features(self, path: Path, fps: float) -> np.ndarray:
        """Float32 features [frames, width], at `fps` rows a second."""
        repeats = []

        def pictures() -> Iterable[Image.Image]:
            for picture, count in sample_pictures(path, fps):
                repeats.append(count)
                yield picture

        return self.picture_features(pictures()).repeat(repeats, axis=0)

    def picture_features(self, pictures: Iterable[Image.Image]) -> np.ndarray:
        """A row for each RGB picture. At most two batches of them are in memory."""
        crops = map(self._crop, pictures)
        rows: list[Any] = []
        count = 0
        while batch := list(islice(crops, self._batch_size)):
            count += len(batch)
            batch += batch[-1:] * (self._batch_size - len(batch))  # one shape, one compilation
            # Waiting only now lets the last batch be computed while this one was decoded.
            rows[-1:] = map(np.array, rows[-1:])
            rows.append(self._embed(np.stack(batch)))
        return np.concatenate(rows)[:count]

    def _crop(self, picture: Image.Image) -> np.ndarray:
        """Scale the short edge and keep the central square, resampling only what is kept."""
        edge, side = self._checkpoint.shortest_edge, self._checkpoint.side
        size = np.array(picture.size)
        scaled = size * edge // size.min()
        corner = (scaled - side) // 2
        left, top = corner * size / scaled
        right, bottom = (corner + side) * size / scaled
        box = (left, top, right, bottom)
        return np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC, box))


@jax.jit(static_argnums=0)
def _embed(
    network: Dinov2, parameters: Any, mean: jax.Array, deviation: jax.Array, pixels: jax.Array
) -> Any:
    return network.apply({"params": parameters}, (pixels / 255 - mean) / deviation)
