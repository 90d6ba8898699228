"""`usfgw extract`"""

from pathlib import Path

from usfgw_jax.errors import InputError


def extract(
    videos: list[Path], /, out: Path, model: str | None = None, fps: float | None = None
) -> None:
    """Turn video files into DINOv2 features. Finished videos are skipped.

    Args:
        videos: Video files, or folders of them.
        out: The folder for the features.
        model: A hub name or a folder. By default the one that OUT uses, else facebook/dinov2-small.
        fps: Feature frames a second. By default the rate that OUT uses, else 5.
    """
    from usfgw_jax.video import extraction

    if not videos:
        raise InputError("name at least one video file or folder")
    print(extraction.extract(videos, out, model=model, fps=fps))
