"""Checks of the scalar options that analyses share."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Literal, TypeAlias

import numpy as np

from pystanfa.priors import Prior

Alternative: TypeAlias = Literal["two-sided", "less", "greater"]

DEFAULT_SEED = 1908
MOST_DRAWS = 10_000_000


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a `value` that is not one of `choices`."""
    if not (np.isscalar(value) or value is None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_alternative(alternative: object) -> None:
    """Refuse anything but SciPy's three names for the sides of a test."""
    check_choice("alternative", alternative, ("two-sided", "less", "greater"))


def check_flag(name: str, value: object) -> bool:
    """`value` as a bool. Text such as "False" would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, *, ends: bool = False
) -> float:
    """`value` as a finite float between `low` and `high`, which it may equal only with `ends`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}.")
    if not (low <= number <= high if ends else low < number < high):
        rule = f"between {low:g} and {high:g}"
        if math.isinf(high):
            rule = f"at least {low:g}" if ends else f"above {low:g}"
        raise ValueError(f"{name} must be {rule}, not {value}.")
    return number


def check_integer(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int from `low` to `high`. A whole float such as 1e5 will do."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    whole = isinstance(value, Integral) or float(value).is_integer()
    if not (whole and low <= float(value) <= high):
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value}.")
    return int(float(value))


def check_seed(seed: object) -> int:
    """A seed that both NumPy and Stan accept."""
    return check_integer("seed", seed, 0, 2**32 - 1)


def check_mass(name: str, value: object) -> float:
    """The probability inside a credible interval."""
    mass = check_number(name, value)
    if not 0 < mass < 1:
        hint = f" For {mass:g}%, write {mass / 100:g}." if 1 < mass < 100 else ""
        raise ValueError(f"{name} must be between 0 and 1, not {value}.{hint}")
    return mass


def check_prior(name: str, prior: object) -> Prior:
    """Refuse anything but a prior object."""
    if not isinstance(prior, Prior):
        raise TypeError(f"{name} must be a prior such as sfa.Normal(0, 1), not {prior!r}.")
    return prior


def assign_priors(given: object, keys: Mapping[str, Sequence[str]]) -> dict[str, Prior]:
    """The user's priors by parameter. `keys` lists the parameters that each allowed key sets.

    A parameter's own key wins over the key of a class that holds it.
    """
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        example = f"{{{next(iter(keys))!r}: ...}}"
        raise TypeError(f"priors must be a dict by parameter, such as {example}, not {given!r}.")
    for key, prior in given.items():
        if key not in keys:
            raise ValueError(
                f"priors has the key {key!r}, which takes no prior in this model. "
                f"The keys are {', '.join(keys)}."
            )
        check_prior(f"priors[{key!r}]", prior)
    classes_first = sorted(given, key=lambda key: key in keys[key])
    return {name: given[key] for key in classes_first for name in keys[key]}
