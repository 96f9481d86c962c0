"""The package's one exception."""


class InputError(ValueError):
    """An input that cannot be used. The message names the cause."""
