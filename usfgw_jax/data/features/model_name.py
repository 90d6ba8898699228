"""How features remember their model: `source[:revision]@digest[+precision]`."""

import re
from typing import Literal, NamedTuple

Precision = Literal["float32", "bfloat16"]

DEFAULT_MODEL = "facebook/dinov2-small"
DEFAULT_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
DIGEST_LENGTH = 12
_NAME = re.compile(
    rf"(.*?)(?::([0-9a-f]{{40}}))?(?:@([0-9a-f]{{{DIGEST_LENGTH}}}))?(\+bfloat16)?\Z", re.DOTALL
)


class ModelName(NamedTuple):
    source: str  # a name on the hub, or a folder
    revision: str | None = None  # a commit on the hub
    digest: str | None = None  # of the model's files
    precision: Precision = "float32"

    @classmethod
    def parse(cls, text: str) -> "ModelName":
        source, revision, digest, halved = next(_NAME.finditer(text)).groups()
        return cls(source, revision, digest, "bfloat16" if halved else "float32")

    def __str__(self) -> str:
        revision = f":{self.revision}" if self.revision else ""
        digest = f"@{self.digest}" if self.digest else ""
        precision = "" if self.precision == "float32" else f"+{self.precision}"
        return self.source + revision + digest + precision


def same_model(first: str, second: str) -> bool:
    """Whether two recorded names mean the same weights, wherever those are kept."""
    digest = ModelName.parse(first).digest
    return digest == ModelName.parse(second).digest if digest else first == second
