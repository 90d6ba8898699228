"""The experiments that set a few variants of the method side by side."""

from collections.abc import Mapping

from experiments.paper.charts import plot_bars
from experiments.paper.study import Study, StudyFlags, Variant

LOSSES = {
    "loss 4": Variant({"loss": "transport", "kernel": "distance"}),
    "loss 6": Variant({"loss": "transport"}),
    "loss 10": Variant(),
}


def table1(study: StudyFlags, seeds: int = 5) -> None:
    """Table 1: the method's own row, as the mean and deviation of several trials."""
    _compare(study, "table1", {"loss 10": LOSSES["loss 10"]}, seeds)


def table2(study: StudyFlags, seeds: int = 1) -> None:
    """Table 2: distances (loss 4), kernels (loss 6), and kernels with negatives (loss 10)."""
    _compare(study, "table2", LOSSES, seeds)


def encoders(study: StudyFlags, seeds: int = 1) -> None:
    """Section 4.1: deterministic against probabilistic autoencoders."""
    variants = {"deterministic": Variant(), "probabilistic": Variant({"probabilistic": True})}
    _compare(study, "encoders", variants, seeds)


def inference(study: StudyFlags, seeds: int = 1) -> None:
    """Appendix B.3: label by the plan, by the nearest action code, or by the action decoder."""
    ways = {way: Variant(aligning={"inference": way}) for way in ("plan", "nearest", "decoder")}
    _compare(study, "inference", ways, seeds)


def _compare(study: Study, name: str, variants: Mapping[str, Variant], seeds: int) -> None:
    study.save_figure(name, plot_bars(study.measure(name, variants, seeds)))
