"""One self-contained HTML page to review and correct predictions. Its sources are in `page/`."""

import base64
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from usfgw_jax.data.arguments import require_by_video
from usfgw_jax.data.settings import require_rate
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation import summary
from usfgw_jax.evaluation.comparison import Comparison
from usfgw_jax.evaluation.report.content import page_content, review_order
from usfgw_jax.evaluation.report.playback import Playback
from usfgw_jax.files import write_text

_SIGNATURE = '<meta name="generator" content="usfgw report">'
_SOURCES = Path(__file__).with_name("page")


def write_report(comparison: Comparison, out: str | Path, *, copies: bool = True) -> None:
    """Write a web page in which to watch, correct and check predictions. It needs no server.

    Args:
        comparison: The predictions, with or without truth, as `compare` gives them.
        out: The HTML file. It replaces an earlier report, and no other file.
        copies: Whether to make a copy, in `playable-videos/` beside `out`, of each video that a
            browser cannot play. The page is written first, and can be used meanwhile.

    Example:
        >>> predictions = {"clip": ["background", "pour", "pour"]}
        >>> uf.write_report(uf.Comparison(predictions, {}, "background"), "report.html")
    """
    _check_comparison(comparison)
    out = _replaceable(out)
    playback = Playback(comparison, out)
    playback.plan_copies(wanted=copies)
    write_text(out, _render(page_content(comparison, playback)))
    if not playback.make_copies(review_order(comparison)):
        write_text(out, _render(page_content(comparison, playback)))  # now it can say why


def _check_comparison(comparison: object) -> None:
    if not isinstance(comparison, Comparison):
        raise InputError(
            "`comparison` must be a Comparison, such as uf.compare(predictions, dataset) gives, "
            f"not {type(comparison).__name__}"
        )
    require_rate(comparison.fps)
    require_by_video(comparison.confidences, "confidences")
    require_by_video(comparison.media, "video files")
    if not comparison.ids.predicted:
        raise InputError("there are no predictions to report")
    for video, labels in comparison.ids.predicted.items():
        confidences = np.asarray(comparison.confidences.get(video, labels))
        if confidences.shape != labels.shape or confidences.dtype.kind not in "fiu":
            raise InputError(f"{video}: give its confidences as a number for each frame")
        if not isinstance(comparison.media.get(video, ""), str | os.PathLike):
            raise InputError(f"{video}: give its video file as a path")


def _replaceable(out: object) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"`out` must be the path of an HTML file, not {type(out).__name__}")
    path = Path(out)
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file, such as {path / 'report.html'}")
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if _SIGNATURE.encode() not in file.read(1024):
                raise InputError(f"{path}: it exists and is not a report; choose another name")
    return path


def _render(content: Mapping[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_SOURCES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=summary.percent, thousands="{:,}".format)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template = environment.get_template("report.html")
    page = template.render(content, signature=_SIGNATURE, modules=_modules())
    return page.encode(errors="replace").decode()  # a folder's name need not be UTF-8


def _modules() -> dict[str, str]:
    """The page's import map: as data URLs, scripts stay real modules in a single file."""
    return {
        script.stem: "data:text/javascript;base64," + base64.b64encode(script.read_bytes()).decode()
        for script in sorted((_SOURCES / "scripts").glob("*.js"))
    }
