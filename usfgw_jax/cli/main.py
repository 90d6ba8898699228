"""The `usfgw` command: arguments in, an exit status out."""

import atexit
import gc
import inspect
import sys
from collections.abc import Callable
from typing import Any

import tyro

from usfgw_jax.cli import retrieval
from usfgw_jax.cli.align import align
from usfgw_jax.cli.cache import keep_compiled_programs
from usfgw_jax.cli.check import check
from usfgw_jax.cli.demo import demo
from usfgw_jax.cli.evaluate import evaluate
from usfgw_jax.cli.extract import extract
from usfgw_jax.cli.report import report
from usfgw_jax.cli.running import PARSING, exit_status
from usfgw_jax.cli.train import train

COMMANDS: dict[str, Any] = {
    command.__name__: command for command in (demo, train, align, evaluate, report, extract, check)
}
_OBJECTS_OF_START_UP = 400_000  # more than `align` makes for one file


def build_app() -> tyro.extras.SubcommandApp:
    """Command modules import their heavy dependencies only when they run."""
    app = tyro.extras.SubcommandApp()
    for command in COMMANDS.values():
        app.command(command)
    app.command(
        retrieval.build_retrieval_app(), name="retrieval", help="Find videos by a sentence."
    )
    return app


def main(arguments: list[str] | None = None) -> int:
    """Without `arguments` the process is the command, and is tuned as such."""
    if arguments is None:
        arguments = sys.argv[1:]
        _postpone_garbage_collection()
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
        _chosen_command(*arguments[:2]),
    )


def _chosen_command(name: str = "", subcommand: str = "") -> Callable[..., Any] | None:
    command = getattr(retrieval, subcommand, None) if name == "retrieval" else COMMANDS.get(name)
    return command if inspect.isfunction(command) else None


def _postpone_garbage_collection() -> None:
    """Searching JAX's modules for garbage, as they load and at exit, is a third of a short job."""
    usual = gc.get_threshold()

    def collect_as_usual(phase: str, _: object) -> None:
        if phase == "stop" and gc.get_threshold() != usual:
            gc.freeze()
            gc.set_threshold(*usual)

    gc.set_threshold(_OBJECTS_OF_START_UP)
    gc.callbacks.append(collect_as_usual)
    atexit.register(gc.freeze)
