"""Opening a dataset folder, in any of the layouts of docs/data.md."""

from pathlib import Path

from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.features.folder import rate_of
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
    tier: str | None = None,
    subject: str | None = None,
) -> Dataset:
    """Open one part of the dataset in a folder. Features stay on disk.

    Args:
        path: The dataset's folder.
        split: Which pair of split files to use. A dataset with none is all one part.
        part: `"train"`, `"test"` or `"all"`.
        fps: Feature frames a second. It may not contradict a rate that the files record.
        background: The name of frames with no action, if not `SIL` or `background`.
        orientation: `"frames-first"` or `"channels-first"`, where the files leave it open.
        width: The channels that a trained model expects, which also settles the orientation.
        require_actions: Whether a video without an action set is an error.
        tier: The ELAN tier or BORIS category, where the sets come from such files.
        subject: The BORIS subject, likewise.

    Returns:
        The part's videos, sorted by name.

    Example:
        >>> len(uf.open_dataset(uf.generate_dataset("opened", videos=8)).videos)
        8
    """
    folder = Path(path)
    settings = read_settings(
        folder, fps=fps, background=background, orientation=orientation, tier=tier, subject=subject
    )
    found = survey(folder, split, part, settings, require_actions=require_actions)
    features = found.open_features(settings, width)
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
    fps, others = settings.fps or rate_of(features.values()), found.present - features.keys()
    return Dataset(
        videos, found.vocabulary, found.background, fps, settings.extractor, frozenset(others)
    )
