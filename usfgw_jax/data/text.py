"""Text files, and the names written in them."""

import re
import unicodedata
from pathlib import Path

from usfgw_jax.errors import InputError

MAX_TEXT_BYTES = 2**30

_INVISIBLE = re.compile("[\0\u00ad\u200b\ufeff]")


def require_file(path: Path) -> None:
    """Refuse a file that is missing, or too large to be read whole."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_TEXT_BYTES:,} bytes")


def read_text(path: Path) -> str:
    """The UTF-8 text of a file, without a byte-order mark and with `\\n` ending its lines."""
    require_file(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from None


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its line number."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), start=1)
    return [(number, line) for number, line in lines if line]


def clean_name(name: str) -> str:
    """One spelling for names that look alike: composed accents and single, plain spaces."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", name).split()))
