"""Records: frozen dataclasses of arrays and labels, which pickle and save as they are."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike, NDArray

__version__ = "0.2.0"

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]

T = TypeVar("T")

RECORDS: dict[str, type] = {}
"""Every record class, by the name that it has in saved files."""


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record(name: str, *, eq: bool = False) -> Callable[[type[T]], type[T]]:
    """Make a frozen dataclass that saved files know as `name`.

    A field holds None, a bool, int, float or str, an array, another record, or a tuple or
    str-keyed dict of those. The name and the fields are part of the file format.
    """

    def register(cls: type[T]) -> type[T]:
        has_repr = cls.__repr__ is not object.__repr__
        made = dataclass(frozen=True, eq=eq, repr=not has_repr)(cls)
        made.__getstate__ = _fields_only  # type: ignore[method-assign]
        RECORDS[name] = made
        return made

    return register


def _fields_only(self: Any) -> dict[str, Any]:
    """What a pickle holds: not the cached properties, which may be large, or hold functions."""
    return {each.name: getattr(self, each.name) for each in fields(self)}


def fingerprint(*arrays: ArrayLike) -> str:
    """A short digest of numbers, to tell whether two results rest on the same data."""
    digest = hashlib.sha256()
    for array in arrays:
        values = np.ascontiguousarray(array, dtype=float) + 0.0  # -0.0 becomes 0.0
        digest.update(repr(values.shape).encode())
        digest.update(values.data)
    return digest.hexdigest()[:16]
