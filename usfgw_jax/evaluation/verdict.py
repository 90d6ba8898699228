"""In words, whether a run is to be trusted."""

from collections.abc import Mapping
from typing import Any


def describe_validation(validation: Mapping[str, Any]) -> str:
    """From how well the run predicted the action sets of videos that it had held out."""
    figures = f"{validation['agreement']:.0%}, where chance is {validation['chance']:.0%}"
    if validation["learned"]:
        return f"The run's predicted actions agree with those of held-out videos at {figures}."
    return (
        "The run did not learn the actions, so do not trust its labels: its predicted actions "
        f"agree with those of held-out videos at {figures}."
    )
