"""What is timed: each case is one job, as a command and as the same work in Python."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import usfgw_jax as uf
from experiments.speed import formats
from experiments.speed.inputs import Inputs
from usfgw_jax.alignment.config import Given

OUT = "OUT"  # stands for a new path at each run
SENTENCE = "crack egg whisk fry"


class Job(NamedTuple):
    command: Sequence[str | Path]
    call: Callable[[Path], object] | None  # given a new path to write to


def show_help(inputs: Inputs) -> Job:
    return Job(["--help"], None)


def check(dataset: Path) -> Job:
    return Job(["check", dataset], lambda _: uf.check_dataset(dataset))


def evaluate(predictions: Path, dataset: Path, truth: Path | None = None) -> Job:
    flags: list[str | Path] = ["--truth", truth] if truth else []
    return Job(
        ["evaluate", predictions, dataset, "--part", "all", *flags],
        lambda _: uf.compare(predictions, dataset, part="all", source=truth).scores,
    )


def evaluate_against(name: str, write: Callable[[Path, Path], None], inputs: Inputs) -> Job:
    dataset = inputs.dataset()
    return evaluate(inputs.predictions(dataset), dataset, inputs.truth_as(name, write))


def report(predictions: Path, dataset: Path) -> Job:
    return Job(
        ["report", predictions, dataset, "--part", "all", "--out", OUT],
        lambda out: uf.write_report(uf.compare(predictions, dataset, part="all"), out),
    )


def train(dataset: Path) -> Job:
    return Job(["train", dataset, "--out", OUT], lambda out: uf.train(dataset, out=out))


def align(run: Path, dataset: Path, given: Given) -> Job:
    def call(out: Path) -> None:
        aligner = uf.load(run)
        aligner.save(aligner.align_videos(uf.open_dataset(dataset).videos, given), out)

    return Job(["align", run, dataset, "--part", "all", "--given", given, "--out", OUT], call)


def extract(inputs: Inputs) -> Job:
    video, model = inputs.video(), inputs.backbone()
    return Job(
        ["extract", video, "--model", model, "--out", OUT],
        lambda out: uf.extract([video], out, model=str(model)),
    )


def train_retrieval(inputs: Inputs) -> Job:
    dataset, steps = inputs.captions(), inputs.retrieval_steps()
    return Job(
        ["retrieval", "train", dataset, "--steps", str(steps), "--out", OUT],
        lambda out: uf.train_retrieval(dataset, uf.RetrievalConfig(steps=steps), out=out),
    )


def evaluate_retrieval(inputs: Inputs) -> Job:
    run, dataset = inputs.retrieval_run(), inputs.captions()
    return Job(
        ["retrieval", "evaluate", run, dataset], lambda _: uf.load_retriever(run).evaluate(dataset)
    )


def search(inputs: Inputs) -> Job:
    run, dataset = inputs.retrieval_run(), inputs.captions()
    return Job(
        ["retrieval", "search", run, dataset, SENTENCE],
        lambda _: uf.SearchIndex(uf.load_retriever(run), dataset).find_videos(SENTENCE),
    )


def _fragmented(inputs: Inputs, dataset: Path) -> tuple[Path, Path]:
    return inputs.predictions(dataset, fragmented=True), dataset


CASES: dict[str, Callable[[Inputs], Job]] = {
    "help": show_help,
    "check": lambda x: check(x.dataset()),
    "features-npz": lambda x: check(x.features_as(".npz")),
    "features-txt": lambda x: check(x.features_as(".txt")),
    "features-csv": lambda x: check(x.features_as(".csv")),
    "sets-csv": lambda x: check(x.sets_in("actions.csv")),
    "sets-xlsx": lambda x: check(x.sets_in("actions.xlsx")),
    "sets-transcripts": lambda x: check(x.sets_in("transcripts")),
    "sets-frames": lambda x: check(x.sets_in("groundTruth")),
    "truth-csv": partial(evaluate_against, "segments.csv", formats.write_segment_table),
    "truth-xlsx": partial(evaluate_against, "segments.xlsx", formats.write_segment_table),
    "truth-elan": partial(evaluate_against, "elan", formats.write_elan),
    "truth-boris": partial(evaluate_against, "events.csv", formats.write_boris),
    "evaluate": lambda x: evaluate(x.predictions(x.dataset()), x.dataset()),
    "evaluate-fragmented": lambda x: evaluate(*_fragmented(x, x.dataset())),
    "evaluate-long": lambda x: evaluate(*_fragmented(x, x.long_video())),
    "report": lambda x: report(x.predictions(x.dataset()), x.dataset()),
    "report-fragmented": lambda x: report(*_fragmented(x, x.dataset())),
    "train": lambda x: train(x.dataset()),
    "align-set": lambda x: align(x.run(x.dataset()), x.dataset(), "set"),
    "align-transcript": lambda x: align(x.run(x.dataset()), x.dataset(), "transcript"),
    "align-none": lambda x: align(x.run(x.dataset()), x.dataset(), "none"),
    "align-long": lambda x: align(x.run(x.dataset()), x.long_video(), "set"),
    "align-vocabulary": lambda x: align(x.run(x.many_actions()), x.many_actions(), "none"),
    "extract": extract,
    "retrieval-train": train_retrieval,
    "retrieval-evaluate": evaluate_retrieval,
    "retrieval-search": search,
}
