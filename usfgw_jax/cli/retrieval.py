"""`usfgw retrieval train | evaluate | search`"""

from dataclasses import Field, asdict, field, fields, make_dataclass
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tyro

from usfgw_jax.cli.options import ClusterFlags, Orientation, unset
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.config import Preset, RetrievalConfig

if TYPE_CHECKING:
    from usfgw_jax.retrieval.search import Match


def _flag(setting: Field[Any]) -> tuple[str, Any, Any]:
    """None stands for a flag that was left out, which the preset then decides."""
    paper = getattr(RetrievalConfig.paper(), setting.name)
    hint = f"default: {setting.default}" + (f"; paper: {paper}" if paper != setting.default else "")
    note = tyro.conf.arg(help_behavior_hint="" if setting.default is None else f"({hint})")
    kind: Any = setting.type
    return setting.name, Annotated[kind | None, note], field(default=None)


Settings: Any = make_dataclass("Settings", map(_flag, fields(RetrievalConfig)))
Settings.__doc__ = RetrievalConfig.__doc__


def build_retrieval_app() -> tyro.extras.SubcommandApp:
    app = tyro.extras.SubcommandApp()
    for command in train, evaluate, search:
        app.command(command)
    return app


def train(
    dataset: Path,
    /,
    out: Path,
    settings: tyro.conf.OmitArgPrefixes[Settings],
    cluster: ClusterFlags,
    preset: Preset = "default",
    resume: bool = False,
    overwrite: bool = False,
    orientation: Orientation = None,
) -> None:
    """Learn to match videos with sentences.

    Args:
        dataset: A folder with captions.tsv and features/.
        out: The folder of the run.
        preset: The most accurate recipe, or UPRet as published. Other flags change it.
        resume: Continue an interrupted run.
        overwrite: Replace the run in --out.
    """
    given = {name: value for name, value in asdict(settings).items() if value is not None}
    config = RetrievalConfig.preset(preset, **given)
    cluster.join()

    from usfgw_jax.retrieval.training import train_retrieval
    from usfgw_jax.runtime.hosts import is_first_host

    train_retrieval(
        dataset, config, out=out, resume=resume, overwrite=overwrite, orientation=orientation
    )
    if is_first_host():
        print(f"The run is in {out}")


def evaluate(
    run: Path,
    dataset: Path,
    /,
    part: Literal["test", "validation", "train"] = "test",
    json: bool = False,
    insist: bool = False,
    orientation: Orientation = None,
) -> None:
    """Score retrieval in both directions.

    Args:
        run: A folder from `usfgw retrieval train`.
        dataset: A folder with captions.tsv and features/.
        part: The rows to score.
        json: Print one JSON object, with recalls in fractions of 1.
        insist: Go on even if the features seem to have other units or another rate than training's.
    """
    from usfgw_jax.retrieval.metrics import format_metrics
    from usfgw_jax.retrieval.retriever import load_retriever

    metrics = load_retriever(run).evaluate(dataset, part, orientation=orientation, insist=insist)
    print(dumps(metrics) if json else format_metrics(metrics))


def search(
    run: Path,
    dataset: Path,
    sentence: Annotated[str | None, unset()] = None,
    /,
    video: Annotated[Path | None, unset()] = None,
    text_features: Annotated[Path | None, unset()] = None,
    top: int = 5,
    part: Literal["all", "test", "validation", "train"] = "all",
    json: bool = False,
    insist: bool = False,
    orientation: Orientation = None,
) -> None:
    """Find the videos that match a sentence, or the captions that match a video.

    Args:
        run: A folder from `usfgw retrieval train`.
        dataset: The collection: a folder with captions.tsv and features/.
        sentence: What to look for, in quotes.
        video: Look for this video's caption instead: a file, or an id in the collection.
        text_features: The sentence's features, for a model that was trained on such.
        top: How many matches to print.
        part: The rows to search.
        json: Print the matches as one JSON list.
        insist: Go on even if the features seem to have other units or another rate than training's.
    """
    from usfgw_jax.data.features.files import open_features
    from usfgw_jax.retrieval.retriever import load_retriever
    from usfgw_jax.retrieval.search import SearchIndex

    if sum(query is not None for query in (sentence, video, text_features)) != 1:
        raise InputError("give one query: a sentence, --video or --text-features")
    retriever = load_retriever(run)
    index = SearchIndex(retriever, dataset, part, orientation=orientation, insist=insist)
    if video is not None:
        own = {entry.name: entry.features for entry in index.videos}.get(str(video))
        frames = own.read() if own else retriever.read_video(video, orientation, insist)
        matches = index.find_sentences(frames, top)
    elif text_features is not None:
        tokens = open_features(text_features, orientation="frames-first")
        matches = index.find_videos(tokens.read(), top)
    else:
        matches = index.find_videos(sentence or "", top)
    print(dumps([asdict(match) for match in matches]) if json else _format_matches(matches))


def _format_matches(matches: "list[Match]") -> str:
    lines = []
    for rank, match in enumerate(matches, start=1):
        lines.append(f"{rank}. {match.score:+.3f}  {match.video}  {match.caption}".rstrip())
        if match.words:
            spans = (f"{span.word} {span.start}-{span.end}" for span in match.words)
            lines.append(f"   frames: {', '.join(spans)}")
    return "\n".join(lines)
