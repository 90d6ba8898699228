"""Channels go by position, so the same headings in another order would mix them up."""

from collections.abc import Iterable, Iterator, Sequence

from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.data.features.matrices import DecodedMatrix


def reordered_columns(features: Iterable[object]) -> list[str]:
    """A problem for each table whose columns are an earlier one's in another order."""
    first: dict[frozenset[str], DecodedMatrix] = {}
    problems = []
    for table in _headed(features):
        model = first.setdefault(frozenset(table.headings), table)
        if table.headings != model.headings:
            problems.append(f"{table.path}: its columns are not in the order of {model.path}")
    return problems


def column_record(features: Iterable[object]) -> dict[str, Sequence[str]]:
    """What a run keeps of its features' headings, which is nothing if they have none."""
    return next(({"columns": table.headings} for table in _headed(features)), {})


def _headed(features: Iterable[object]) -> Iterator[DecodedMatrix]:
    matrices = (entry.matrix for entry in features if isinstance(entry, MatrixFeatures))
    return (m for m in matrices if isinstance(m, DecodedMatrix) and any(m.headings))
