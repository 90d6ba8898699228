"""Text files, and the names written in them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from usfgw_jax.data.unread import refuse_unread_format
from usfgw_jax.errors import InputError

MAX_TEXT_BYTES = 2**30

# These also take in all that XML, and so an ELAN file, cannot hold.
_INVISIBLE = re.compile(r"[\0-\x08\x0e-\x1b\xad\u200b\ud800-\udfff\ufeff\ufffe\uffff]")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


def require_file(path: Path) -> None:
    """Refuse a file that is missing, of another format, or too large to be read whole."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    refuse_unread_format(path)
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


def refuse_doubtful_commas(cells: Iterable[str], place: object) -> None:
    """Commas in numbers are decimal marks, unless every one could also part the thousands."""
    with_commas = [cell for cell in cells if "," in cell]
    if with_commas and all(map(_THOUSANDS.fullmatch, with_commas)):
        raise InputError(
            f"{place}: the comma in {with_commas[0]!r} may mark decimals or thousands. "
            "Save the numbers with a decimal point and no other mark."
        )


@lru_cache(4096)
def clean_name(name: str) -> str:
    """One spelling for names that look alike: composed accents and single, plain spaces."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", name).split()))
