"""Reading published statistics, one or an array of them."""

from typing import Any

import numpy as np

from pystanfa.inputs.values import check_same_order, read_numbers
from pystanfa.records import Bools, Floats

_LARGEST_N = 1e12


def read_statistics(**given: Any) -> list[Any]:
    """Each argument as a float or an array, with NaN where missing. They must broadcast."""
    arrays = {name: _read(values, name) for name, values in given.items()}
    first, *others = given.values()
    for other in others:
        check_same_order(first, other)
    try:
        np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = " and ".join(f"{name} has shape {array.shape}" for name, array in arrays.items())
        raise ValueError(
            f"{' and '.join(given)} must have the same length, or shapes that broadcast, "
            f"but {shapes}."
        ) from None
    return [array if array.ndim else float(array) for array in arrays.values()]


def check_sizes(name: str, n: Floats | float, at_least: int) -> None:
    """Refuse sample sizes that cannot be."""
    refuse(name, n, n < at_least, f"at least {at_least}")
    refuse(name, n, n > np.floor(n), "a whole number")
    refuse(name, n, n > _LARGEST_N, f"at most {_LARGEST_N:g}")


def refuse(name: str, values: Floats | float, bad: Bools | bool, rule: str) -> None:
    """Name the first element that breaks a rule."""
    if np.any(bad):
        index = tuple(np.argwhere(bad)[0].tolist())
        where = f" at position {index[0] if len(index) == 1 else index}" if index else ""
        raise ValueError(f"{name} must be {rule}, but is {np.asarray(values)[index]:.15g}{where}.")


def _read(values: Any, name: str) -> Floats:
    if isinstance(values, str):
        raise TypeError(f"{name} must be a number or an array of numbers, not the text {values!r}.")
    if np.ndim(values) == 1:
        return read_numbers(values, name)
    cells = np.asanyarray(values)
    if cells.dtype.kind == "f":
        refuse(name, cells, np.isinf(cells), "finite")
    return read_numbers(cells.ravel(), name).reshape(cells.shape)
