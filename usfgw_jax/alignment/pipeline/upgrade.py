"""Runs of format 1, as today's code reads them."""

from pathlib import Path
from typing import Any

import numpy as np

from usfgw_jax.alignment.config import without_idle
from usfgw_jax.alignment.model import Config
from usfgw_jax.training.run.record import RECORD, read_record
from usfgw_jax.training.run.upgrade import Stored, up_to_date

_CHANGED_DEFAULTS = (
    *("stride", "pooling", "warm_start_rounds", "warm_starts", "position_weight", "boundaries"),
    *("prior_correction", "smoothing", "window", "epochs", "min_steps"),
)


def upgrade(stored: Stored) -> Stored:
    """State as settings what format 1 did unasked, so that its labels stay the same."""
    settings, about, _, checkpoint = stored
    settings = vars(Config()) | settings | {"boundaries": "steps", "stride": about["stride"]}
    settings["prior_correction"] = settings["loss"] == "cross_entropy"
    origin = {name: about.pop(name, ()) for name in ("fps", "extractor", "columns")}
    about |= {"origin": origin, "own_encoder": None, "timed": []}
    if checkpoint is not None:
        checkpoint["state"].pop("numbers", None)
        checkpoint["state"]["stride"] = np.asarray(about["stride"])
    return stored._replace(settings=without_idle(settings))


def as_begun(folder: Path, config: Config, about: dict[str, Any]) -> tuple[Config, dict[str, Any]]:
    """The settings and facts to resume with: format 1 keeps the defaults that it began with."""
    if not (folder / RECORD).is_file() or (record := read_record(folder))["kind"] != "alignment":
        return config, about
    stored = Stored(record["settings"], record["about"])
    settings, begun, _, _ = up_to_date(stored, record["format_version"], upgrade)
    if "units" in begun["origin"]:
        return config, about
    presets = vars(Config()), vars(Config.paper())
    kept = {
        name: settings[name]
        for name in _CHANGED_DEFAULTS
        if any(getattr(config, name) == preset[name] for preset in presets)
    }
    return Config(**without_idle(vars(config) | kept)), begun | {"own_loss": about["own_loss"]}
