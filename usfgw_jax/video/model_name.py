"""How features remember their model: `facebook/dinov2-small@<digest of its files>`."""

import re
from typing import NamedTuple

DIGEST_LENGTH = 12


class ModelName(NamedTuple):
    source: str  # a name on the hub, or a folder
    digest: str | None = None

    @classmethod
    def parse(cls, text: str) -> "ModelName":
        match = re.fullmatch(f"(.+)@([0-9a-f]{{{DIGEST_LENGTH}}})", text)
        return cls(*match.groups()) if match else cls(text)

    def __str__(self) -> str:
        return f"{self.source}@{self.digest}" if self.digest else self.source


def same_model(first: str, second: str) -> bool:
    """Whether two recorded names mean the same weights, wherever those are kept."""
    digest = ModelName.parse(first).digest
    return digest == ModelName.parse(second).digest if digest else first == second
