"""The two ways a command fails. Messages are one or two lines: the cause, then the remedy."""


class InputError(ValueError):
    """A bad option, file or budget. Exit status 2."""


class CheckError(RuntimeError):
    """The input was fine, but a build or a check failed. Exit status 1."""
