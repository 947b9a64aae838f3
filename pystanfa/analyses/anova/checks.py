"""Refusals of designs that have no answer, or none in reasonable time."""

import itertools

import numpy as np

from pystanfa.evidence.anova.balanced import orthogonal_terms
from pystanfa.evidence.anova.layout import units
from pystanfa.evidence.anova.marginal import sampling_work
from pystanfa.evidence.anova.record import Study
from pystanfa.evidence.anova.strata import Strata
from pystanfa.records import Bools

MOST_COLUMNS = 1000
MOST_CELLS = 500
MOST_NUMBERS = 10**8
MOST_WORK = 1e9

_SHRINK = "Merge levels, drop a predictor or leave out interactions; or use sfa.lm."


def checked_strata(study: Study, models: Bools) -> Strata:
    """The reduced data of a design that can be analysed."""
    _check_size(study)
    _check_cells(study)
    strata = study.strata
    _check_identified(study, strata)
    if sampling_work(strata, models) > MOST_WORK and not orthogonal_terms(strata):
        raise ValueError(
            f"this design is too large: it is unbalanced, with {len(models):,} models of up to "
            f"{len(study.layout.owners):,} columns{' and many missing cells' * bool(strata.gaps)}. "
            f"{_SHRINK}"
        )
    return strata


def _check_size(study: Study) -> None:
    layout = study.layout
    widths = np.where(layout.terms, np.maximum(layout.n_levels - 1.0, 1), 1).prod(axis=1)
    if widths.sum() > MOST_COLUMNS:
        raise ValueError(
            f"this design is too large: its terms have {widths.sum():,.0f} columns, "
            f"{widths.max():,.0f} of them for {study.terms[widths.argmax()]!r}, and the limit is "
            f"{MOST_COLUMNS:,}. {_SHRINK} A column of subject labels belongs in subject=."
        )
    if layout.subject is None:
        return
    cells, subjects = layout.n_levels[layout.within].prod(dtype=float), layout.subject.max() + 1
    if cells > MOST_CELLS or subjects * cells * (widths.sum() + 2) > MOST_NUMBERS:
        raise ValueError(
            f"this design is too large: {subjects:,} subjects with {cells:,.0f} cells each, and "
            f"{widths.sum():,.0f} columns. The limits are {MOST_CELLS} cells, and {MOST_NUMBERS:,} "
            f"for the product of the three. {_SHRINK}"
        )


def _check_cells(study: Study) -> None:
    """An interaction cannot be told from its parts unless each of its cells has data."""
    layout = study.layout
    for label, term in zip(study.terms, layout.terms, strict=True):
        factors = np.flatnonzero(term & (layout.n_levels > 0))
        if len(factors) < 2:
            continue
        shape = tuple(layout.n_levels[factors])
        cell = np.ravel_multi_index(tuple(layout.values[:, factors].astype(np.intp).T), shape)
        empty = np.bincount(cell, minlength=np.prod(shape)) == 0
        if empty.any():
            cells = itertools.product(*(study.levels[i] for i in factors))
            first = zip(factors, next(itertools.compress(cells, empty)), strict=True)
            where = " and ".join(f"{study.predictors[i]} = {level!r}" for i, level in first)
            raise ValueError(
                f"the cell with {where} is empty ({empty.sum():,} of {len(empty):,} are), so the "
                f"interaction {label!r} cannot be told from its parts. Leave it out by writing '+' "
                "for '*', drop a level, or join the factors into one."
            )


def _check_identified(study: Study, strata: Strata) -> None:
    layout = study.layout
    aliased = strata.aliased_term()
    if aliased is not None and strata.n > len(layout.owners):
        raise ValueError(
            f"the term {study.terms[aliased]!r} is confounded with the terms before it: the data "
            "cannot tell their effects apart. Leave one of them out of the formula."
        )
    if strata.residual_df < 1:
        cure = "or pass random_slopes=False" if len(layout.slopes) else "or add observations"
        raise ValueError(
            f"no residual degrees of freedom are left: the full model fits all {strata.n:,} "
            f"observations exactly. Leave out the highest interaction, {cure}."
        )
    if strata.subject_df < 1:
        raise ValueError(
            f"no residual degrees of freedom are left among the subjects: the between-subjects "
            f"terms tell every {study.subject} apart. Groups need more than one subject."
        )
    residual = np.sqrt(strata.residual_ss / strata.n) * units(layout.y).unit
    if residual <= 16 * np.spacing(np.abs(layout.y).max()):
        raise ValueError(
            f"the full model fits {study.outcome!r} exactly, with no residual variance to measure "
            "the effects by. Is it constant in each cell, or computed from the predictors?"
        )
