"""The error for a run that cannot be trusted."""


class ConvergenceError(RuntimeError):
    """The chains still disagreed or diverged after longer and more careful runs."""
