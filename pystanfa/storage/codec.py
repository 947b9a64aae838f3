"""A record as JSON text and flat numeric arrays. Reading runs nothing but records' constructors.

In the JSON, a scalar is itself and a tuple is a list. Anything else is an object with one of the
keys "record", "dict", "array" (a checksum, which names the numbers) or "items" (an array written
out, because it is empty or holds text).
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pystanfa.records import RECORDS

Arrays: TypeAlias = dict[str, NDArray[Any]]

# Fields of older files that only told the sampler where to start, so that no result needs them.
_RETIRED = {"lm_guide": {"rival", "rival_nu"}}


class UnknownRecordError(ValueError):
    """The text names a record or a field that this release does not have."""


def checksum(data: bytes | NDArray[Any]) -> str:
    """A name for these bytes, which netCDF accepts for a variable."""
    return "a" + hashlib.sha256(data if isinstance(data, bytes) else data.data).hexdigest()[:32]


def encode(value: object) -> tuple[bytes, Arrays]:
    """The JSON that describes `value`, and the arrays that it names. Equal arrays are kept once."""
    arrays: Arrays = {}
    names = {cls: name for name, cls in RECORDS.items()}

    def describe(item: Any) -> object:
        if isinstance(item, np.generic):
            item = item.item()
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, tuple):
            return [describe(part) for part in item]
        if isinstance(item, np.ndarray):
            return _describe_array(item, arrays)
        if isinstance(item, Mapping) and all(isinstance(key, str) for key in item):
            return {"dict": {key: describe(part) for key, part in item.items()}}
        if type(item) in names:
            values = {f.name: describe(getattr(item, f.name)) for f in fields(item) if f.init}
            return {"record": names[type(item)], "fields": values}
        raise TypeError(f"a {type(item).__name__} cannot be stored: {item!r:.80}")

    return json.dumps(describe(value)).encode("ascii"), arrays


def _describe_array(array: NDArray[Any], arrays: Arrays) -> dict[str, object]:
    layout = {"dtype": array.dtype.str, "shape": array.shape}
    flat = array.ravel()
    if array.size and array.dtype.kind in "biuf":
        flat = flat.view(np.int8) if array.dtype.kind == "b" else flat  # netCDF has no booleans.
        name = checksum(flat)
        arrays[name] = flat
        return {"array": name, **layout}
    if all(isinstance(item, str) for item in flat):
        return {"items": flat.tolist(), **layout}
    raise TypeError(f"an array of {array.dtype} cannot be stored: only numbers or text can.")


def decode(text: bytes, arrays: Mapping[str, NDArray[Any]]) -> Any:
    """The value that `encode` took apart. A field that the text lacks takes its default."""

    def build(node: Any) -> Any:
        if isinstance(node, list):
            return tuple(build(part) for part in node)
        if not isinstance(node, dict):
            return node
        if "dict" in node:
            return {key: build(part) for key, part in node["dict"].items()}
        if "record" in node:
            kept = node["fields"].keys() - _RETIRED.get(node["record"], set())
            cls = _record_class(node["record"], kept)
            return cls(**{key: build(node["fields"][key]) for key in kept})
        if "items" in node:
            return np.array(node["items"], dtype=node["dtype"]).reshape(node["shape"])
        flat = arrays[node["array"]]
        if checksum(flat) != node["array"]:
            raise ValueError("an array does not match its checksum")
        return flat.view(node["dtype"]).reshape(node["shape"])

    return build(json.loads(text))


def _record_class(name: str, given: set[str]) -> type:
    if name not in RECORDS:
        raise UnknownRecordError(f"a record {name!r}")
    if unknown := given - {field.name for field in fields(RECORDS[name])}:
        raise UnknownRecordError(f"a field {min(unknown)!r} of the record {name!r}")
    return RECORDS[name]
