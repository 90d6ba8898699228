"""`usfgw align`"""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from usfgw_jax.alignment.config import Given, Inference
from usfgw_jax.cli.options import ClusterFlags, DatasetFlags, Part, unset
from usfgw_jax.errors import InputError

logger = logging.getLogger(__name__)


def align(
    run: Path,
    source: Path,
    /,
    out: Path,
    options: DatasetFlags,
    cluster: ClusterFlags,
    part: Part = "test",
    given: Given = "set",
    actions: Annotated[str | None, unset("A,B,C")] = None,
    inference: Annotated[Inference | None, unset()] = None,
    formats: Annotated[tuple[Literal["elan", "vtt"], ...], unset("{elan,vtt} ...")] = (),
    insist: bool = False,
    overwrite: bool = False,
) -> None:
    """Label every frame of a dataset, or of one feature file or video.

    Args:
        run: A folder from `usfgw train`.
        source: A dataset's folder, or one file.
        out: The folder for the labels, segments.csv and totals.csv.
        part: Which of the dataset's videos to label.
        given: What is known of each video's actions.
        actions: One file's actions, in order if --given transcript. By default they are predicted.
        inference: Label by the plan (the default), the nearest action code or the action decoder.
        formats: Also write ELAN or WebVTT files.
        insist: Label features even if they seem to be in other units than training's.
        overwrite: Replace the labels of another recording with the same name in --out.
    """
    from usfgw_jax.evaluation.predictions.write import require_predictions_folder

    require_predictions_folder(out)
    cluster.join()

    from usfgw_jax.alignment.pipeline import sources
    from usfgw_jax.alignment.pipeline.aligner import load
    from usfgw_jax.evaluation.verdict import describe_validation
    from usfgw_jax.runtime.hosts import host_share, on_each_host, on_first_host

    aligner = load(run).with_settings(inference=inference) if inference else load(run)
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if source.is_dir():
        if actions is not None:
            raise InputError(f"--actions is for one file: list those of {source} in actions.csv")
        dataset = sources.open_for(aligner, source, part=part, given=given, **asdict(options))
    else:
        if actions is None and given == "transcript":
            raise InputError("--given transcript needs the --actions of the file, in order")
        if actions is not None and given == "none":
            raise InputError("--given none predicts the actions: leave out --actions")
        given = "none" if actions is None else given
        dataset = sources.open_file_for(aligner, source, actions, options.fps, options.orientation)
    if formats and not (dataset.fps or aligner.fps):
        raise InputError(f"--formats {formats[0]} needs the frame rate: give --fps")
    mine = host_share(dataset.videos)
    shares = on_each_host(lambda: aligner.align_videos(mine, given, insist=insist))
    labelled = {name: alignment for share in shares for name, alignment in share.items()}
    alignments = {video.name: labelled[video.name] for video in dataset.videos}

    def write() -> None:
        aligner.save(alignments, out, formats=formats, overwrite=overwrite)
        print(f"Labelled {len(alignments)} video{'s' * (len(alignments) != 1)} in {out}")
        if trained := sum(bool(a.source and a.source.trained_as) for a in alignments.values()):
            logger.info(f"The run learnt from {trained} of them, which count as training videos.")
        if validation := aligner.validation:
            level = logging.INFO if validation.learned else logging.WARNING
            logger.log(level, describe_validation(validation._asdict()))

    on_first_host(write)
