"""Named columns are matched by name, whatever their order or letter case."""

from collections.abc import Sequence
from dataclasses import replace

from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.text import clean_name
from usfgw_jax.errors import InputError


def match_columns[AnyFeatures](
    features: AnyFeatures, names: Sequence[str], of: object = "training"
) -> AnyFeatures:
    """The features with their channels in the order of `names`. Unnamed ones go by position."""
    if not (names and isinstance(features, MatrixFeatures) and features.columns):
        return features
    own, wanted = (
        [clean_name(name).casefold() for name in each] for each in (features.matrix.columns, names)
    )
    if own == wanted:
        return replace(features, order=None)
    if sorted(own) != sorted(set(wanted)):
        odd = sorted({*own} ^ {*wanted}) or [name for name in own if own.count(name) > 1]
        raise InputError(
            f"{features.place}: its columns differ from those of {of} in {some_of(odd)}"
        )
    places = {name: at for at, name in enumerate(own)}
    return replace(features, order=tuple(places[name] for name in wanted))
