"""The experiments that look at one test video of each dataset."""

from collections.abc import Iterator
from dataclasses import asdict

import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

from experiments.paper.study import Study, StudyFlags, Subject
from usfgw_jax.alignment.pipeline.aligner import Aligner
from usfgw_jax.alignment.pipeline.alignment import Alignment
from usfgw_jax.alignment.pipeline.steps import read_steps
from usfgw_jax.data.dataset import Video
from usfgw_jax.data.segments import find_runs
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.report.figures import plot_timelines
from usfgw_jax.transport.kernels import as_points, frame_kernel, rbf_kernel

_MOST_DRAWN_STEPS = 1000


def figure3(study: StudyFlags, videos: tuple[str, ...] = ()) -> None:
    """Figure 3: predicted timelines under the truth.

    Args:
        videos: A test video of each dataset. By default, the one with the median count of segments.
    """
    for subject, aligner, video in _examples(study, videos):
        alignment = aligner.align_videos([video])[video.name]
        name, dataset = f"figure3_{subject.benchmark.name}", subject.benchmark.scored
        figure = plot_timelines(
            {video.name: alignment.labels},
            subject.benchmark.truth,
            background=dataset.background,
            fps=dataset.fps,
        )
        study.save_rows(name, [{"video": video.name, **asdict(s)} for s in alignment.segments])
        study.save_figure(name, figure)


def figure5(study: StudyFlags, videos: tuple[str, ...] = ()) -> None:
    """Figure 5: the frame kernel, the action kernel, the plan and the truth.

    Args:
        videos: A test video of each dataset. By default, the one with the median count of segments.
    """
    for subject, aligner, video in _examples(study, videos):
        alignment = aligner.align_videos([video])[video.name]
        actions, steps = alignment.actions, find_runs(alignment.sampling.step_of_frame)
        middles = np.sum(steps, axis=0) // 2
        truth = subject.benchmark.truth[video.name].take(middles, mode="clip")
        shares = alignment.step_plan / alignment.step_plan.sum(1, keepdims=True)
        rows = [
            {
                "frame": frame,
                "truth": true,
                **{f"share of {a}": s for a, s in zip(actions, row, strict=True)},
            }
            for frame, true, row in zip(middles, truth, shares.tolist(), strict=True)
        ]
        matches = truth == np.array(actions, object)[:, None]
        figure = _plot_matrices(
            video.name, actions, *_kernels(aligner, video, alignment), shares.T, matches
        )
        study.save_rows(f"figure5_{subject.benchmark.name}", rows)
        study.save_figure(f"figure5_{subject.benchmark.name}", figure)


def _examples(study: Study, names: tuple[str, ...]) -> Iterator[tuple[Subject, Aligner, Video]]:
    if names and len(names) != len(study.subjects):
        raise InputError(f"--videos needs a name for each of {len(study.subjects)} datasets")
    for index, subject in enumerate(study.subjects):
        benchmark = subject.benchmark
        videos = {video.name: video for video in benchmark.scored.videos}
        # Chosen by the truth alone, so that the picture does not flatter the method.
        by_segments = sorted(videos, key=lambda name: len(find_runs(benchmark.truth[name])[0]))
        name = names[index] if names else by_segments[len(videos) // 2]
        if name not in videos:
            raise InputError(f"{benchmark.name} has no test video {name!r} with frame labels")
        yield subject, benchmark.train(subject.config), videos[name]


def _kernels(aligner: Aligner, video: Video, alignment: Alignment) -> tuple[np.ndarray, np.ndarray]:
    model, config = aligner.model, aligner.config
    steps = read_steps(video.features, alignment.sampling, model.scaler, config.pooling)
    real = jnp.ones(len(steps), bool)
    frames = as_points(model.network.encode_frames(model.params, jnp.asarray(steps), real))
    columns = np.array([aligner.vocabulary.index(name) for name in alignment.actions])
    actions = as_points(model.network.encode_vocabulary(model.params))[columns]
    drawn = frames[:: -(-len(frames) // _MOST_DRAWN_STEPS)]
    k_v = frame_kernel(drawn, bandwidth=config.bandwidth, order_weight=config.order_weight)
    return np.asarray(k_v), np.asarray(rbf_kernel(actions, actions, config.bandwidth))


def _plot_matrices(title: str, actions: tuple[str, ...], *matrices: np.ndarray) -> Figure:
    figure = Figure(figsize=(10, 2.6), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontsize=10, parse_math=False)
    panels = figure.subplots(1, 4, width_ratios=(1, 1, 1.3, 1.3))
    names = "frame kernel", "action kernel", "plan", "truth"
    for axes, name, matrix in zip(panels, names, matrices, strict=True):
        image = axes.imshow(
            matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest"
        )
        axes.set_title(name, fontsize=10)
        axes.tick_params(labelsize=8)
    panels[1].set_xticks([])
    panels[1].set_yticks(range(len(actions)), actions, parse_math=False)
    for axes in panels[2:]:
        axes.set(xlabel="step", yticks=[])
    figure.colorbar(image, ax=panels[-1])
    return figure
