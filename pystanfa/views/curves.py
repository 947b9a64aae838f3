"""What a figure needs to set data against a model's distributions."""

from collections.abc import Callable
from typing import NamedTuple

from pystanfa.records import Floats


class Curves(NamedTuple):
    """Data, and `cdf(x, count)`: the model's distribution function under about `count` draws."""

    values: Floats
    title: str
    cdf: Callable[[Floats, int], Floats]
