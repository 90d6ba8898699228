"""Weakly supervised action alignment by unbalanced spectral fused Gromov-Wasserstein transport."""

from importlib import import_module
from typing import Any

# Names load on first use, so that the command line starts without importing JAX.
_HOMES = {
    "InputError": "errors",
    "Aligner": "alignment.aligner",
    "Alignment": "alignment.decoding",
    "Config": "alignment.config",
    "EncodedVideo": "alignment.losses",
    "load": "alignment.aligner",
    "train": "alignment.training",
    "ActionAutoencoder": "models.autoencoders",
    "FrameAutoencoder": "models.autoencoders",
    "Dataset": "data.dataset",
    "check_dataset": "data.check",
    "generate_dataset": "data.generated",
    "open_dataset": "data.layouts",
    "open_features": "data.features",
    "read_truth": "data.truth",
    "DenseKernel": "transport.operators",
    "Solution": "transport.solution",
    "Status": "transport.solution",
    "TemporalKernel": "transport.operators",
    "distance": "transport.codes",
    "rbf_kernel": "transport.kernels",
    "solve": "transport.solver",
    "solve_many": "transport.ragged",
    "Comparison": "evaluation.comparison",
    "compare": "evaluation.pairing",
    "extract": "video.extraction",
    "video_features": "video.extraction",
    "plot_plan": "evaluation.figures",
    "plot_timelines": "evaluation.figures",
    "score": "evaluation.metrics",
    "write_predictions": "evaluation.predictions",
    "write_report": "evaluation.report",
    "RetrievalConfig": "retrieval.config",
    "Retriever": "retrieval.retriever",
    "SearchIndex": "retrieval.search",
    "captioned_videos": "data.captions",
    "load_retriever": "retrieval.retriever",
    "train_retrieval": "retrieval.training",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
