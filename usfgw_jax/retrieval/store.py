"""Encoded blocks on disk, each under a name that changes with whatever went into it."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
from tqdm import tqdm

from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.errors import InputError
from usfgw_jax.files import cache_folder, reading_folder, update_folder
from usfgw_jax.retrieval.embedder import in_blocks
from usfgw_jax.retrieval.retriever import Encoded
from usfgw_jax.retrieval.scores import Tokens

_STORES_KEPT = 8
_UNWRITABLE = OSError, InputError  # a cache only saves time, so a search goes on without it


class Store:
    """One side of a collection. Reading it holds one block in memory, and encodes what is missing.

    `identity` names the model and the collection. `items` are sentences or feature files.
    """

    def __init__(
        self, identity: Any, items: Sequence[Any], encode: Callable[[Sequence[Any]], Encoded]
    ) -> None:
        folder = cache_folder() / "search" / _digest([version("usfgw-jax"), identity])
        self._encode = encode
        self._blocks = {
            folder / f"{_digest([_stamp(item) for item in block])}.safetensors": block
            for block in in_blocks(items)
        }
        self._unsaved: dict[Path, Encoded] = {}
        with suppress(*_UNWRITABLE):
            with update_folder(folder) as update:
                stored = set(folder.glob("*.safetensors"))
                update.removed.update(path.name for path in stored - self._blocks.keys())
            by_last_use = sorted(folder.parent.glob("*/"), key=lambda store: -store.stat().st_mtime)
            for unused in by_last_use[_STORES_KEPT:]:
                shutil.rmtree(unused, ignore_errors=True)

    def __iter__(self) -> Iterator[Encoded]:
        paths = tqdm(self._blocks, "encoding", unit="block", delay=2, disable=None, leave=False)
        return map(self._block, paths)

    def _block(self, path: Path) -> Encoded:
        if path in self._unsaved:
            return self._unsaved[path]
        with suppress(OSError, safetensors.SafetensorError), reading_folder(path.parent):
            arrays = safetensors.numpy.load_file(path)
            return Encoded(Tokens(arrays["codes"], arrays["weights"]), arrays["hubness"])
        block = self._encode(self._blocks[path])
        content = safetensors.numpy.save({**block.tokens._asdict(), "hubness": block.hubness})
        try:
            with update_folder(path.parent) as update:
                (update.new / path.name).write_bytes(content)
        except _UNWRITABLE:
            self._unsaved[path] = block
        return block


def _stamp(item: str | MatrixFeatures) -> Any:
    if isinstance(item, str):
        return item
    # The change time also moves when a copy keeps the size and the modification time.
    status = Path(item.place).stat()
    times = status.st_mtime_ns, status.st_ctime_ns
    return [Path(item.place).name, item.orientation, status.st_ino, status.st_size, *times]


def _digest(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
