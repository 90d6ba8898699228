"""Gathering what is wrong with a dataset, so that the user hears all of it at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from usfgw_jax.errors import InputError

_SHOWN = 5


class ProblemsError(InputError):
    """Its arguments are the problems; its message shows the first few."""

    def __str__(self) -> str:
        hidden = len(self.args) - _SHOWN
        rest = [f"and {hidden} more, which `usfgw check` lists"] if hidden > 0 else []
        return "\n".join([*self.args[:_SHOWN], *rest])


class Problems(list[str]):
    @contextmanager
    def noted(self) -> Iterator[None]:
        """Record an input error raised inside the block, and carry on after the block."""
        try:
            yield
        except ProblemsError as error:
            self.extend(error.args)
        except (InputError, OSError) as error:
            self.append(str(error))

    def raise_any(self) -> None:
        if self:
            raise ProblemsError(*self)


def some_of(names: Iterable[str]) -> str:
    """A list of names short enough for a message."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - _SHOWN} more" if len(quoted) > _SHOWN else ""
    return ", ".join(quoted[:_SHOWN]) + rest
