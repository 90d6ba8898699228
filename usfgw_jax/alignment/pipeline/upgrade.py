"""Runs of format 1, as today's code reads them."""

from pathlib import Path
from typing import Any

import numpy as np

from usfgw_jax.alignment.config import Config, without_idle
from usfgw_jax.training.run.record import RECORD, read_record
from usfgw_jax.training.run.upgrade import Stored, up_to_date

_CHOSEN = "seed", "supervision", "loss"  # these say which run is meant, even at their defaults


def upgrade(stored: Stored) -> Stored:
    """State as settings what format 1 did unasked, so that its labels stay the same."""
    settings, about, _, checkpoint = stored
    settings = (
        vars(Config())
        | settings
        | {"boundaries": "steps", "centre_videos": False, "stride": about["stride"]}
    )
    settings["prior_correction"] = settings["loss"] == "cross_entropy"
    origin = {"fps": about.pop("fps"), "extractor": about.pop("extractor")}
    origin["columns"] = about.pop("columns", [])
    about |= {"origin": origin, "own_encoder": None, "timed": [], "upgraded": True}
    del about["width"]
    if checkpoint is not None:
        del checkpoint["state"]["numbers"]
        checkpoint["state"]["stride"] = np.asarray(about["stride"])
    return stored._replace(settings=without_idle(settings))


def as_begun(folder: Path, config: Config, about: dict[str, Any]) -> tuple[Config, dict[str, Any]]:
    """The settings and facts to resume with: format 1 keeps the defaults that it began with."""
    if not (folder / RECORD).is_file() or (record := read_record(folder))["kind"] != "alignment":
        return config, about
    stored = Stored(record["settings"], record["about"])
    settings, begun, _, _ = up_to_date(stored, record["format_version"], upgrade)
    if not begun.get("upgraded"):
        return config, about
    preset = Config() if config.warm_start_rounds else Config.paper()
    kept = {
        name: settings[name]
        for name, value in vars(config).items()
        if name not in _CHOSEN and value == getattr(preset, name)
    }
    config = Config(**without_idle(vars(config) | kept))
    return config, about | {"upgraded": True, "stride": begun["stride"]}
