"""The `usfgw` command: arguments in, an exit status out."""

import os
import sys

import tyro

from usfgw_jax.cli.align import align
from usfgw_jax.cli.check import check
from usfgw_jax.cli.demo import demo
from usfgw_jax.cli.evaluate import evaluate
from usfgw_jax.cli.extract import extract
from usfgw_jax.cli.report import report
from usfgw_jax.cli.retrieval import build_retrieval_app
from usfgw_jax.cli.running import PARSING, exit_status
from usfgw_jax.cli.train import train
from usfgw_jax.files import cache_folder


def build_app() -> tyro.extras.SubcommandApp:
    """Command modules import their heavy dependencies only when they run."""
    app = tyro.extras.SubcommandApp()
    app.command(demo)
    app.command(train)
    app.command(align)
    app.command(evaluate)
    app.command(report)
    app.command(extract)
    app.command(check)
    app.command(build_retrieval_app(), name="retrieval", help="Find videos by a sentence.")
    return app


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        from importlib.metadata import version

        print("usfgw-jax", version("usfgw-jax"))
        return 0
    keep_compiled_programs()
    return exit_status(
        "usfgw",
        lambda: build_app().cli(
            prog="usfgw",
            description="Label every frame of a video from the set of actions in it.",
            args=arguments,
            config=PARSING,
        ),
    )


def keep_compiled_programs() -> None:
    """Turn on JAX's compilation cache. JAX reads these when it is imported."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder()))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
