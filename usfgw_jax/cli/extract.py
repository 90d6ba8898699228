"""`usfgw extract`"""

from pathlib import Path
from typing import Annotated

from usfgw_jax.cli.options import unset
from usfgw_jax.errors import InputError
from usfgw_jax.files import require_folder_or_nothing


def extract(
    videos: Annotated[list[Path], unset("VIDEO...")],
    /,
    out: Path,
    model: Annotated[str | None, unset("NAME")] = None,
    fps: Annotated[float | None, unset()] = None,
) -> None:
    """Turn video files into DINOv2 features. Finished videos are skipped.

    Args:
        videos: Video files, or folders of them.
        out: The folder for the features.
        model: A hub name or a folder. By default the one in --out, else facebook/dinov2-small.
        fps: Feature frames a second. By default the rate in --out, else 5.
    """
    from usfgw_jax.video import extraction

    if not videos:
        raise InputError("name at least one video file or folder")
    require_folder_or_nothing(out)
    print(extraction.extract(videos, out, model=model, fps=fps))
