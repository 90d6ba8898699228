"""A video file to time extraction on."""

from pathlib import Path

import av
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image


def render_pan(path: Path, seconds: int = 20) -> Path:
    """A generated 720p video at 30 frames a second, which pans over Matplotlib's sample photo."""
    photo = Image.open(str(get_sample_data("grace_hopper.jpg", asfileobj=False))).resize(
        (1536, 1800)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", 30, {"preset": "veryfast"}, width=1280, height=720)
        for share in np.linspace(0, 1, 30 * seconds):
            left, top = int(256 * share), int(1080 * share)
            view = np.asarray(photo.crop((left, top, left + 1280, top + 720)))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view, format="rgb24")))
        container.mux(stream.encode())
    return path
