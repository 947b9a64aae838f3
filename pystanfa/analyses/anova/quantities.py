"""The named quantities of an ANOVA's posterior, as functions of the draws."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pystanfa.evidence.anova.draws import Draws, explained_shares
from pystanfa.evidence.anova.layout import columns, term_basis, units
from pystanfa.evidence.anova.record import Study
from pystanfa.records import Floats

MOST_CELL_MEANS = 2000


class Quantity(NamedTuple):
    """A quantity is linear in the coefficients, by its `weights`, or else a measure of spread."""

    label: str
    weights: Floats | None = None
    term: int | None = None
    cell: tuple[str, ...] = ()
    spread: int | None = None  # Its column in `spreads`.
    bounds: tuple[float, float] = (-np.inf, np.inf)


def name_quantities(study: Study) -> dict[str, Quantity]:
    """The mean, the effects, the cell means and the spreads. A name in use gets a trailing `_`."""
    grand = np.eye(1, len(study.layout.owners) + 1)[0]
    named: dict[str, Quantity] = {}
    mean = [("mu", Quantity(f"grand mean of {study.outcome}", grand))]
    # The user's own names come first, so that they are the ones that stay as they are.
    for name, quantity in itertools.chain(_effects(study), mean, _means(study), _spreads(study)):
        while name in named:
            name += "_"
        named[name] = quantity
    grand_name = next(name for name, quantity in named.items() if quantity.weights is grand)
    return {grand_name: named[grand_name]} | named


def _cell_words(names: list[str], cell: tuple[str, ...]) -> str:
    return ", ".join(f"{name} {level}" for name, level in zip(names, cell, strict=True))


def _effects(study: Study) -> Iterator[tuple[str, Quantity]]:
    layout = study.layout
    owners = np.append(-1, layout.owners)
    for index, (label, term) in enumerate(zip(study.terms, layout.terms, strict=True)):
        factors, covariates = term & (layout.n_levels > 0), term & (layout.n_levels == 0)
        per_unit = np.prod([units(column).unit for column in layout.values.T[covariates]])
        cells = itertools.product(*(study.levels[i] for i in np.flatnonzero(factors)))
        for cell, row in zip(cells, term_basis(layout.n_levels[factors]), strict=True):
            weights = np.zeros(len(owners))
            weights[owners == index] = row / per_unit
            where = _cell_words(study.names(factors), cell)
            words = f"{'interaction' if len(cell) > 1 else 'effect'} of {where}"
            if covariates.any():
                slope = f"slope of {':'.join(study.names(covariates))}"
                words = f"{words} on the {slope}" if cell else slope
            name = f"{label}[{','.join(cell)}]" if cell else label
            yield name, Quantity(words, weights, index, cell)


def _means(study: Study) -> Iterator[tuple[str, Quantity]]:
    layout = study.layout
    factors = layout.n_levels > 0
    shape = layout.n_levels[factors]
    if not factors.any() or shape.prod(dtype=float) > MOST_CELL_MEANS:
        return
    values = np.tile([units(column).centre for column in layout.values.T], (shape.prod(), 1))
    values[:, factors] = np.indices(tuple(shape)).reshape(len(shape), -1).T
    cells = itertools.product(*filter(None, study.levels))
    for cell, weights in zip(cells, columns(layout, values), strict=True):
        words = f"mean of {study.outcome} at {_cell_words(study.names(factors), cell)}"
        yield f"mean[{','.join(cell)}]", Quantity(words, weights, cell=cell)


def _spreads(study: Study) -> Iterator[tuple[str, Quantity]]:
    positive, share = (0.0, np.inf), (0.0, 1.0)
    yield "sigma", Quantity("residual SD", spread=2, bounds=positive)
    for index, name in enumerate(study.random_terms):
        yield f"sd_{name}", Quantity(f"SD of the {name} effects", spread=3 + index, bounds=positive)
    yield "r2", Quantity("share of variance explained", spread=0, bounds=share)
    if study.subject is not None:
        yield "r2_fixed", Quantity("share explained by the fixed effects", spread=1, bounds=share)


def spreads(study: Study, draws: Draws, unit: float) -> Floats:
    """By draw: R^2, that of the fixed effects, sigma, and the SD of each random term."""
    sigma = unit * draws.sigma
    shares = explained_shares(study.strata, draws)
    return np.column_stack([*shares, sigma, sigma[:, None] * np.sqrt(draws.random_g)])


class Values:
    """Quantities on a set of draws, in the units of an outcome with this centre and unit."""

    def __init__(self, study: Study, draws: Draws, centre: float, unit: float) -> None:
        self.draws, self._centre, self._unit = draws, centre, unit
        self._spreads = spreads(study, draws, unit)

    def linear(self, weights: Floats) -> Floats:
        """A weighted sum of the coefficients."""
        return np.asarray(
            self._unit * (self.draws.coefficients @ weights) + self._centre * weights[0]
        )

    def of(self, quantity: Quantity) -> Floats:
        """One quantity's draws."""
        if quantity.weights is None:
            return self._spreads[:, quantity.spread]
        return self.linear(quantity.weights)
