"""The grouping factors as stan/lm.stan reads them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pystanfa.analyses.lm.guide import LevelGuide
from pystanfa.inputs.design import GroupFactor
from pystanfa.records import Floats, Ints


class Kinds(NamedTuple):
    """A factor's levels sorted into kinds, each with one information matrix and a count."""

    information: Floats
    counts: Ints
    of_level: Ints

    @classmethod
    def distinct(cls, information: Floats) -> "Kinds":
        """Each level as a kind of its own."""
        return cls(information, np.ones(len(information), np.intp), np.arange(len(information)))

    @classmethod
    def shared(cls, information: Floats) -> "Kinds":
        """Levels whose information differs by rounding at most as one kind."""
        sizes = np.sqrt(np.diag(information.mean(axis=0)))
        keys = (information / np.outer(sizes, sizes)).round(14).reshape(len(information), -1)
        _, first, kind, counts = np.unique(keys, True, True, True, axis=0)
        return cls(information[first], counts, kind)

    def merged(self, cross: Floats) -> tuple["Kinds", Floats]:
        """Fewer levels with the same likelihood, and their rows of Z'[X e].

        The levels of a kind enter through a sum of squares of those rows, which a QR factor
        keeps. So a balanced design costs the same at any number of levels.
        """
        count, width = len(self.of_level), self.information.shape[1]
        table = np.hstack(tuple(cross.reshape(width, count, -1)))
        kept = np.ones(count, dtype=bool)
        for common in np.flatnonzero(self.counts > table.shape[1]):
            alike = np.flatnonzero(self.of_level == common)
            stay, go = np.split(alike, [table.shape[1]])
            table[stay] = np.linalg.qr(table[alike], mode="r")
            kept[go] = False
        rows = np.vstack(np.hsplit(table[kept], width))
        return self._replace(of_level=self.of_level[kept]), rows


def factor_data(
    groups: Sequence[GroupFactor], kinds: Sequence[Kinds], sampled: Sequence[LevelGuide]
) -> dict[str, Any]:
    """Stan's data on all the factors. The last ones are `sampled`."""
    integrated, widest = len(groups) - len(sampled), max(group.width for group in groups)
    counts, widths = [len(one.of_level) for one in kinds], [group.width for group in groups]
    firsts = [[block.start + 1 for block in group.blocks for _ in block] for group in groups]
    squares = [
        np.pad(one.information, ((0, 0), (0, widest - k), (0, widest - k)))
        for one, k in zip(kinds, widths, strict=True)
    ]
    data = {
        "G": len(groups),
        "integrated": integrated,
        "J": counts,
        "K": widths,
        "Q": int(np.dot(counts, widths)),
        "T": [len(one.counts) for one in kinds],
        "first": _pile([np.array([first]) for first in firsts]),
        "kind": _pile([one.of_level[None] + 1 for one in kinds]),
        "information": np.concatenate(squares),
        "count": np.concatenate([one.counts for one in kinds]),
    }
    if not sampled:
        return data
    skipped = [np.empty((counts[0], 0))] * integrated
    turn = _pile(skipped + [level.turn for level in sampled])
    plane = _pile(skipped + [level.plane for level in sampled])
    score = np.concatenate([level.score for level in sampled])
    return data | {"score": score, "turn": turn, "plane": plane, "R": turn.shape[1]}


def _pile(matrices: Sequence[Any]) -> Any:
    """Matrices above each other, widened with zeros to the widest."""
    width = max(matrix.shape[1] for matrix in matrices)
    return np.vstack([np.pad(m, ((0, 0), (0, width - m.shape[1]))) for m in matrices])
