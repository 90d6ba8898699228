"""`usfgw demo`"""

from itertools import count
from pathlib import Path
from typing import Annotated

from usfgw_jax.cli.options import unset
from usfgw_jax.errors import InputError
from usfgw_jax.files import require_folder_or_nothing

_VIDEOS = 60
_PICTURED = 4


def demo(out: Annotated[Path | None, unset()] = None) -> None:
    """Train, align and score on generated data.

    Args:
        out: A new or empty folder. By default usfgw-demo, numbered if that exists.
    """
    import usfgw_jax as uf
    from usfgw_jax.evaluation.summary import format_scores

    if out is None:
        names = (Path(f"usfgw-demo-{n}" if n > 1 else "usfgw-demo") for n in count(1))
        out = next(name for name in names if not name.exists())
    require_folder_or_nothing(out)
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty: choose another folder with --out")

    folder = uf.generate_dataset(out / "data", videos=_VIDEOS)
    print(f"Generated data, not real recordings: {_VIDEOS} videos in {folder}")
    aligner = uf.train(folder, out=out / "run")
    test = uf.open_dataset(folder, part="test")
    aligner.save(aligner.align_videos(test.videos), out / "predictions", fps=test.fps)

    comparison = uf.compare(out / "predictions", folder)
    pictured = dict(list(comparison.predictions.items())[:_PICTURED])
    figure = uf.plot_timelines(pictured, comparison.truth, background=test.background, fps=test.fps)
    figure.savefig(out / "timeline.png", dpi=110)
    uf.write_report(comparison, out / "report.html")
    print(f"Trained on action sets alone. On the held-out videos:\n\n{format_scores(comparison)}\n")
    print(f"Timeline: {out / 'timeline.png'}\nReport:   {out / 'report.html'}")
