"""JAX's compilation cache, which the commands turn on and the library leaves alone."""

import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from usfgw_jax.files import cache_folder

_CACHE_TROUBLE = r"Error (reading|writing) persistent compilation cache entry for '(.*?)'"


def keep_compiled_programs() -> None:
    """Call this before JAX is imported, which is when it reads these variables."""
    folder = Path(os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_folder())))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    show = warnings.showwarning

    def mend_or_show(message: Warning | str, *place: Any, **more: Any) -> None:
        """JAX writes an entry in place and never replaces it, so a torn one would stay for ever.

        Its warning names the function and not the entry. All of them can be compiled again.
        """
        trouble = re.match(_CACHE_TROUBLE, str(message))
        if not trouble:
            show(message, *place, **more)
            return
        with suppress(OSError):  # a cache that is read-only costs time, and nothing else
            for entry in folder.glob(f"{trouble[2]}-*-cache"):
                entry.unlink(missing_ok=True)

    warnings.filterwarnings("always", _CACHE_TROUBLE)
    warnings.showwarning = mend_or_show  # type: ignore[assignment]
