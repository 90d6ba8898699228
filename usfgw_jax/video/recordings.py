"""One file that a model is to read: features as they are, or a video made into training's kind."""

from pathlib import Path

from usfgw_jax.data.dataset import Video
from usfgw_jax.data.features.files import array_features
from usfgw_jax.data.features.folder import open_feature_file
from usfgw_jax.data.names import name_of_file
from usfgw_jax.data.origin import Origin
from usfgw_jax.data.settings import Orientation, require_rate
from usfgw_jax.errors import InputError
from usfgw_jax.video.extraction import is_video, video_features


def open_recording(
    path: Path, origin: Origin, fps: float | None = None, orientation: Orientation | None = None
) -> Video:
    if not is_video(path):
        return open_feature_file(path, origin.width, fps, orientation)
    if not (origin.extractor and origin.fps):
        raise InputError(
            f"{path} is a video, but the run's features did not come from `usfgw extract`: "
            "give a feature file that was made as they were"
        )
    if require_rate(fps) not in (None, origin.fps):
        raise InputError(
            f"{path}: its features will have the run's {origin.fps:g} frames a second, "
            f"not {fps:g}. Leave `fps` out."
        )
    frames = video_features(path, model=origin.extractor, fps=origin.fps)
    features = array_features(frames, str(path))
    return Video(name_of_file(path), features, fps=origin.fps, extractor=origin.extractor)
