"""Runs of format 1, which had fewer settings and other defaults."""

from dataclasses import replace
from typing import Any

from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.training.run.upgrade import Stored

_FIXED_THEN = {"frame_window": 0, "logit_scale": 20.0, "rare_word_count": 0.0}
_EPOCHS_THEN = 24
_DEFAULTS_THEN = _FIXED_THEN | {
    "batch_size": 32,
    "learning_rate": 0.007,
    "layers": 5,
    "code_size": 64,
    "frames_per_clip": 3,
    "transport": "tokens",
    "epochs": _EPOCHS_THEN,
}


def upgrade(stored: Stored) -> Stored:
    """The settings that describe the same model today. Its arrays need no change."""
    epochs = RetrievalConfig.epochs if stored.settings["steps"] else _EPOCHS_THEN
    added = {"epochs": epochs, "transport_scale": 20.0, "bank_size": 512}
    return stored._replace(settings=_FIXED_THEN | added | stored.settings)


def with_defaults_of(settings: dict[str, Any], config: RetrievalConfig) -> RetrievalConfig:
    """If `settings` are those of such a run, what `config`'s arguments meant when it began.

    The command that started the run then also resumes it.
    """
    if not _FIXED_THEN.items() <= settings.items():
        return config
    earlier: dict[str, Any] = {
        name: default
        for name, default in _DEFAULTS_THEN.items()
        if settings[name] == default and getattr(config, name) == getattr(RetrievalConfig, name)
    }
    if config.steps:
        earlier.pop("epochs", None)
    return replace(config, **earlier)
