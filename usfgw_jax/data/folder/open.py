"""Opening a dataset folder, in any of the layouts of docs/data.md."""

from pathlib import Path

from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.folder.splits import Part
from usfgw_jax.data.folder.survey import survey
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.settings import Orientation, read_settings


def open_dataset(
    path: Path | str,
    *,
    split: int = 1,
    part: Part = "all",
    fps: float | None = None,
    background: str | None = None,
    orientation: Orientation | None = None,
    width: int | None = None,
    require_actions: bool = True,
) -> Dataset:
    """One part of the dataset in a folder, sorted by video name. Features stay on disk.

    Args:
        split: which pair of split files to use. A dataset with none is all one part.
        fps, background, orientation: these override `dataset.toml`.
        width: the channels that a trained model expects, which settles the orientation.
        require_actions: whether a video without an action set is an error.
    """
    folder = Path(path)
    settings = read_settings(folder, fps=fps, background=background, orientation=orientation)
    found = survey(folder, split, part, settings.background, require_actions=require_actions)
    features = found.open_features(settings.orientation, width)
    if found.unextracted:
        found.problems.append(
            f"{folder / 'videos'}: no features yet for {some_of(found.unextracted)}. "
            "`usfgw extract` makes them."
        )
    found.problems.raise_any()
    videos = tuple(
        Video(name, features[name], labels.actions, labels.transcript)
        if (labels := found.labels.get(name))
        else Video(name, features[name])
        for name in found.names
    )
    return Dataset(videos, found.vocabulary, found.background, settings.fps, settings.extractor)
