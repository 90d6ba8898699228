"""Results do not belong among a dataset's files, where they would later be read as its own."""

from pathlib import Path

from usfgw_jax.data.folder.sets import find_source
from usfgw_jax.data.folder.survey import is_dataset
from usfgw_jax.data.settings import SETTINGS_FILE
from usfgw_jax.data.tables.rows import find_table
from usfgw_jax.errors import InputError

_READ_WITH_DATASET = (
    *("features", "text_features", "videos"),
    *("groundTruth", "transcripts", "annotations"),
)


def require_outside_dataset(folder: Path) -> None:
    """Refuse a dataset's folder, and any in those of its subfolders that are read."""
    real = folder.resolve()
    is_part = real.name in _READ_WITH_DATASET and is_dataset(real.parent)
    if is_part or is_dataset(real) or any(map(_is_read_to_any_depth, real.parents)):
        raise InputError(f"{folder}: this is a dataset's folder; give the results one of their own")


def _is_read_to_any_depth(folder: Path) -> bool:
    """Many a folder is called videos, so it takes more than the name."""
    return folder.name in _READ_WITH_DATASET and bool(
        find_source(folder.parent)
        or find_table(folder.parent, "captions")
        or (folder / SETTINGS_FILE).exists()
    )
