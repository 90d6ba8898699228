"""The one error that users are meant to read."""


class InputError(ValueError):
    """Something the user gave is wrong. The message names the file, the place and the cause.

    It is a `ValueError`. The command line prints it, and exits with status 2.

    Example:
        >>> try:
        ...     uf.Config(context="gru", dropout=0.5)
        ... except uf.InputError as error:
        ...     print(error)
        `dropout` has no effect with context='gru'
    """
