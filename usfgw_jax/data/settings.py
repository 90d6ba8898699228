"""`dataset.toml`: the facts about a dataset that its other files do not show."""

import json
import math
import tomllib
from dataclasses import asdict, dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any, Literal, get_args

from usfgw_jax.data.names import find_file
from usfgw_jax.data.text import read_text
from usfgw_jax.errors import InputError
from usfgw_jax.files import reading_folder, write_text

Orientation = Literal["frames-first", "channels-first"]

SETTINGS_FILE = "dataset.toml"


@dataclass(frozen=True)
class Settings:
    fps: float | None = None  # of the features, which may be below that of the videos
    background: str | None = None
    orientation: Orientation | None = None
    extractor: str | None = None
    tier: str | None = None  # of ELAN, or a behavioural category of BORIS
    subject: str | None = None  # of BORIS

    def __post_init__(self) -> None:
        object.__setattr__(self, "fps", require_rate(self.fps))
        if self.orientation not in (None, *get_args(Orientation)):
            raise InputError(
                f"orientation must be frames-first or channels-first, not {self.orientation!r}"
            )
        for key in "background", "extractor", "tier", "subject":
            name, may_be_blank = getattr(self, key), key == "subject"
            if name is not None and not (isinstance(name, str) and (name.strip() or may_be_blank)):
                raise InputError(f"{key} must be a name in quotes, not {name!r}")


def require_rate(fps: object) -> float | None:
    """A stated frame rate as a plain number, which can be saved. It must be positive."""
    if fps is None:
        return None
    if isinstance(fps, bool) or not isinstance(fps, Real) or not 0 < float(fps) < math.inf:
        raise InputError(f"fps must be a positive number, not {fps!r}")
    return float(fps)


def read_settings(folder: Path, **given: Any) -> Settings:
    """The `given` ones, else the folder's `dataset.toml`, else the one in its `features/`."""
    record_path = folder / "features" / SETTINGS_FILE
    with reading_folder(folder):  # every reader begins here, so this completes a killed update
        record = _read_file(record_path if record_path.exists() else None)
        own = _read_file(find_file(folder, SETTINGS_FILE))
    settings = Settings(**_stated(record) | _stated(own) | _stated(Settings(**given)))
    for made in record, own:  # `own` is the record where `folder` is features/ itself
        if made.extractor and made.fps and not math.isclose(made.fps, settings.fps or 0):
            raise InputError(
                f"{folder}: its features were extracted at {made.fps:g} frames a second, "
                f"not {settings.fps:g}. Leave `fps` out, or extract them again."
            )
    return settings


def write_settings(folder: Path, settings: Settings) -> None:
    # JSON's numbers and strings are valid TOML.
    lines = [
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in _stated(settings).items()
    ]
    write_text(folder / SETTINGS_FILE, "".join(lines))


def _stated(settings: Settings) -> dict[str, Any]:
    return {key: value for key, value in asdict(settings).items() if value is not None}


def _read_file(path: Path | None) -> Settings:
    if path is None:
        return Settings()
    text, keys = read_text(path), [field.name for field in fields(Settings)]
    try:
        values = tomllib.loads(text)
        if unknown := [key for key in values if key not in keys]:
            raise InputError(f"unknown key {unknown[0]!r}; the keys are {', '.join(keys)}")
        return Settings(**values)
    except RecursionError:
        raise InputError(f"{path}: nested too deeply; it should hold only plain values") from None
    except (ValueError, OverflowError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
