"""The one error that users are meant to read."""


class InputError(ValueError):
    """Something the user gave is wrong. The message names the file, the place and the cause."""
