"""The rows of each table. A row shows IoU unless it says otherwise."""

import math
from typing import Any

from experiments.accuracy import conditions
from experiments.accuracy.variants import Training, Variant

TIMED_SHARES = 0, 0.02, 0.05, 0.2, 1


def _trained(**settings: Any) -> Variant:
    return Variant(Training(tuple(settings.items())))


def _aligned(**settings: Any) -> Variant:
    return Variant(aligning=tuple(settings.items()))


_CHANGES = {
    "8 times the frame rate": conditions.slowed,
    "a third of the frame rate": conditions.hurried,
    "noise of half a deviation": conditions.noisy,
    "70% background": conditions.long_pauses,
    "each clip 3 times over": conditions.repeated,
}
_VALIDATION = "agreement", "chance", "learned"

TABLES: dict[str, dict[str, Variant]] = {
    "sets": {
        "IoU": Variant(),
        "MoF": Variant(shown=("mof",)),
        "F1@50": Variant(shown=("f1_50",)),
        "bouts found, in percent of the true count": Variant(shown=("bouts",)),
        "percent of wrong segments in the confident half": Variant(shown=("wrong_but_confident",)),
        "IoU on the training part": Variant(part="train"),
        "IoU with nothing known of the test clips": Variant(given="none"),
        "IoU by the nearest action, with no plan": _aligned(inference="nearest"),
        "validation: agreement / chance": Variant(shown=_VALIDATION[:2]),
    },
    "labels": {
        "sets": Variant(),
        "transcripts": Variant(Training((("supervision", "transcript"),)), given="transcript"),
        "one random frame of each segment": Variant(Training(stamps=True)),
        "sets, and a random twentieth timed": Variant(Training(timed_share=0.05)),
        "that twentieth alone": Variant(Training(timed_share=0.05, timed_alone=True)),
        "sets, and the least confident twentieth timed": Variant(
            Training(timed_share=0.05, by_confidence=True)
        ),
        "all clips timed": Variant(Training(timed_share=1)),
    },
    "timed": {f"{share:.0%} timed": Variant(Training(timed_share=share)) for share in TIMED_SHARES},
    "trust": {
        "background never named": Variant(Training(name_background=False)),
        "pauses cut out: IoU / percent background": Variant(
            Training(change=conditions.never_idle), shown=("iou", "background")
        ),
        "sets shuffled: agreement / chance / percent called learned": Variant(
            Training(shuffled=True), shown=_VALIDATION
        ),
    },
    "conditions": {
        "as recorded": Variant(),
        **{name: Variant(Training(change=change)) for name, change in _CHANGES.items()},
        "uncut recordings": Variant(Training(change=conditions.uncut)),
        **{
            f"{name}, all clips timed": Variant(Training(change=change, timed_share=1))
            for name, change in _CHANGES.items()
        },
    },
    "ablation": {
        "the default": Variant(),
        "`phases=1`": _trained(phases=1),
        "`occurrence_weight=0`": _trained(occurrence_weight=0),
        "`fourier_features=0`": _trained(fourier_features=0),
        "`beta=0`, `epsilon=1.5`, `tau=(inf, 4)`": _trained(beta=0, epsilon=1.5, tau=(math.inf, 4)),
        "`warm_start_rounds=1`": _trained(warm_start_rounds=1),
        "`warm_starts=3`": _trained(warm_starts=3),
        '`pooling="mean"`': _trained(pooling="mean"),
        "`position_weight=0.85`": _aligned(position_weight=0.85),
        '`boundaries="steps"`': _aligned(boundaries="steps"),
    },
}
