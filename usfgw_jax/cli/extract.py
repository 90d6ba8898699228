"""`usfgw extract`"""

from pathlib import Path
from typing import Annotated

from usfgw_jax.cli.options import unset
from usfgw_jax.data.features.model_name import Precision
from usfgw_jax.errors import InputError


def extract(
    videos: Annotated[list[Path], unset("VIDEO...")],
    /,
    out: Path,
    model: Annotated[str | None, unset("NAME")] = None,
    fps: Annotated[float | None, unset()] = None,
    precision: Annotated[Precision | None, unset()] = None,
) -> None:
    """Turn video files into DINOv2 features. Finished videos are skipped.

    Args:
        videos: Video files, or folders of them.
        out: The folder for the features.
        model: A hub name or a folder. By default the one in --out, else facebook/dinov2-small.
        fps: Feature frames a second. By default the rate in --out, else 5.
        precision: bfloat16 is quicker on hardware that has it. By default as in --out, or float32.
    """
    from usfgw_jax.video import extraction

    if not videos:
        raise InputError("name at least one video file or folder")
    print(extraction.extract(videos, out, model=model, fps=fps, precision=precision))
