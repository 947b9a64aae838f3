"""The space around several modes, split into cells, and how chains travel between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from pystanfa.engine.modes import Mode
from pystanfa.records import Floats, Ints

_BUSY = 0.02  # Modes are one cell if this share of all the steps goes from one to the other.
_MANY_ENTRIES = 10


def masses(modes: Sequence[Mode]) -> Floats:
    """The share of the posterior that each mode's normal approximation gives it."""
    return np.asarray(special.softmax([mode.log_mass for mode in modes]))


def settled(chain: Floats) -> Mode:
    """The place that a chain's draws describe, with no claim to its mass."""
    return Mode(chain.mean(axis=0), np.diag(np.maximum(chain.std(axis=0), 1e-6)), 0.0)


def nearest(modes: Sequence[Mode], u: Floats) -> Ints:
    """For each point, the mode whose normal approximation is highest there."""
    heights = [
        mode.log_mass
        - np.linalg.slogdet(mode.root)[1]
        - np.square((u - mode.centre) @ np.linalg.inv(mode.root).T).sum(axis=-1) / 2
        for mode in modes
    ]
    return np.asarray(np.argmax(heights, axis=0))


def cell_of(cells: Sequence[Sequence[Mode]], u: Floats) -> Ints:
    """For each point, the cell that holds its nearest mode."""
    labels = np.repeat(np.arange(len(cells)), [len(cell) for cell in cells])
    return labels[nearest([mode for cell in cells for mode in cell], u)]


@dataclass(frozen=True)
class Traffic:
    """The way of draws `u`, by chain and iteration, between `modes`."""

    modes: Sequence[Mode]
    u: Floats

    @cached_property
    def _at(self) -> Ints:
        return nearest(self.modes, self.u)

    @cached_property
    def _visits(self) -> Floats:
        """Each chain's share of draws at each mode."""
        return np.asarray((self._at[..., None] == np.arange(len(self.modes))).mean(axis=1))

    @cached_property
    def _moves(self) -> Floats:
        """The number of steps from each mode to each other one."""
        moves = np.zeros((len(self.modes),) * 2)
        np.add.at(moves, (self._at[:, :-1], self._at[:, 1:]), 1)
        np.fill_diagonal(moves, 0)
        return moves

    @property
    def crosses(self) -> bool:
        """Whether any chain changed its mode."""
        return bool(self._moves.any())

    @property
    def is_split(self) -> bool:
        """Whether some two chains have no mode in common."""
        return not (self._visits @ self._visits.T).all()

    @property
    def covers(self) -> bool:
        """Whether each mode has about its due, or else enough visits to show that it has less."""
        has_due = 3 * self._visits.mean(axis=0) + 0.003 > masses(self.modes)
        return bool((has_due | (self._moves.sum(axis=0) >= _MANY_ENTRIES)).all())

    def cells(self) -> list[list[Mode]]:
        """The modes, with those together that chains pass freely between."""
        is_busy = self._moves + self._moves.T > _BUSY * self._at.size
        count, labels = sparse.csgraph.connected_components(is_busy)
        return [[self.modes[i] for i in np.flatnonzero(labels == k).tolist()] for k in range(count)]
