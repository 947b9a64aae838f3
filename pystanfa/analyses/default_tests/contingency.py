"""The default Bayes factor for association in a two-way table."""

from typing import Any, Literal

import numpy as np

from pystanfa.analyses.default_tests import shared
from pystanfa.analyses.default_tests.result import DefaultBayesFactor, Width, Wording, run
from pystanfa.evidence import contingency
from pystanfa.evidence.quadrature import closed_form_error
from pystanfa.evidence.record import Curve, Effect, Evidence
from pystanfa.inputs.columns import Frame, get_column
from pystanfa.inputs.counts import Table, read_table
from pystanfa.inputs.formula import split_simple
from pystanfa.inputs.options import DEFAULT_SEED, check_choice, check_number
from pystanfa.inputs.values import check_same_length, read_factor
from pystanfa.records import Floats, Ints, fingerprint, record
from pystanfa.results.posterior import Posterior
from pystanfa.storage.cache import Folder
from pystanfa.views import text

_SAMPLING = {
    "rows": "independent multinomial sampling with the row totals fixed",
    "columns": "independent multinomial sampling with the column totals fixed",
    "total": "joint multinomial sampling with the total fixed",
    "none": "Poisson sampling with no total fixed",
}


def contingency_bf(
    table: Any,
    *,
    data: Frame | None = None,
    fixed: Literal["rows", "columns", "total", "none"] = "rows",
    concentration: float = 1,
    cache: Folder = None,
) -> DefaultBayesFactor:
    """Test whether the rows and columns of a table of counts are independent.

    Under H1 the cell probabilities are ``Dirichlet(concentration, ..., concentration)``. Under H0
    they have that prior, conditioned on independence.

    Parameters
    ----------
    table
        Counts as nested lists, an array, or a frame such as `pd.crosstab` gives. With `data`, a
        formula "answer ~ group": the groups are the rows.
    data
        A pandas or Polars DataFrame with a row for each observation.
    fixed
        What the design fixed in advance: the totals of the "rows" or of the "columns", only the
        grand "total", or "none".
    concentration
        1 is uniform over the cell probabilities. Larger values expect weaker association.
    cache
        A folder in which to keep the result, and to look for it first.

    Returns
    -------
    BayesFactor
        Its `posterior` is of the log odds ratio in a 2 x 2 table, and else of Cramer's V.

    References
    ----------
    Gunel and Dickey (1974). Bayes factors for independence in contingency tables. Biometrika 61.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> round(sfa.contingency_bf([[16, 34], [7, 43]]).bf10, 2)
    1.96
    """
    check_choice("fixed", fixed, tuple(_SAMPLING))
    concentration = check_number("concentration", concentration, 0)
    if isinstance(table, str) != (data is not None):
        raise TypeError(
            "table must be a table of counts, or a formula 'answer ~ group' with data=."
        )
    counted, cells = (read_table(table), None) if data is None else _cross(table, data)
    _check_margins(counted, fixed)
    least = contingency.least_concentration(counted.counts.shape, fixed)
    if concentration <= least:
        raise ValueError(
            f"concentration must be above {least:.3g} for this table, not {concentration:g}: "
            "the prior under H0 would be improper."
        )
    return run(ContingencyTest(counted, fixed, concentration, cells), cache)


@record("default_contingency_test")
class ContingencyTest:
    """A table of counts and, where they are known, the cells of its observations in row order."""

    table: Table
    fixed: str
    concentration: float
    cells: Ints | None

    @property
    def n_dropped(self) -> int:
        return self.table.n_dropped

    def weigh(self) -> Evidence:
        counts, a = self.table.counts, self.concentration
        return Evidence(
            log=float(contingency.log_bf_table(counts, a, self.fixed)),
            error=float(closed_form_error(counts.sum() + a * counts.size)),
            method="exact",
            h1=f"rows and columns are associated, with a Dirichlet prior of concentration {a:.6g}",
            h0="rows and columns are independent",
            notes=text.dropped_note(self.n_dropped),
            models=(f"association {self.fixed} {a}", f"independence {self.fixed} {a}"),
            data_id=fingerprint(counts),
        )

    def wording(self) -> Wording:
        counts = self.table.counts
        fixed = {"total": "the total", "none": "no totals"}.get(
            self.fixed, f"{self.fixed[:-1]} totals"
        )
        size = text.plural(counts.sum(), "observation")
        data = f"{len(counts)} x {counts.shape[1]} table of {size}, {fixed} fixed"
        model = f"{_SAMPLING[self.fixed]} (Gunel and Dickey 1974)"
        return Wording("Bayesian test of independence", data, model)

    def effect(self, evidence: Evidence) -> Effect:
        prior = np.full(self.table.counts.shape, self.concentration)
        # No heights: H0's prior is not the one that conditioning on this effect would give.
        return Effect(self._association(prior + self.table.counts), self._association(prior), 0.0)

    def _association(self, shapes: Floats) -> Posterior:
        if shapes.shape != (2, 2):
            draws = contingency.cramers_v(shapes, 10_000, np.random.default_rng(DEFAULT_SEED))
            return Posterior(
                draws, name="cramers_v", label="association (Cramer's V)", bounds=(0.0, 1.0)
            )
        rows, column = self.table.rows, self.table.columns[0]
        if rows == ("1", "2"):
            rows = ("row 1", "row 2")
        column = f"column {column}" if column.isdigit() else column
        label = f"log odds ratio of {column}, {rows[0]} against {rows[1]}"
        grid, density = contingency.log_odds_ratio_density(shapes)
        return Posterior.from_density(grid, density, name="log_odds_ratio", label=label, comp=0.0)

    def width(self) -> Width:
        return Width("Concentration of the Dirichlet prior", self.concentration)

    def robustness(self, evidence: Evidence) -> Curve:
        grid = shared.width_grid(self.concentration, 1, 32)
        grid = grid[grid >= min(1, self.concentration)]
        counts = self.table.counts
        logs = contingency.log_bf_table(counts, grid, self.fixed)
        return Curve(grid, logs, closed_form_error(counts.sum() + grid * counts.size))

    def sequential(self, evidence: Evidence) -> Curve:
        if self.cells is None:
            raise shared.no_observations("sfa.contingency_bf('answer ~ group', data=...)")
        shape, n = self.table.counts.shape, np.arange(1.0, len(self.cells) + 1)
        logs = contingency.running_log_bf_table(self.cells, shape, self.concentration, self.fixed)
        return Curve(n, logs, closed_form_error(n))


def _cross(formula: str, data: Frame) -> tuple[Table, Ints]:
    """The table of a formula, and each observation's cell in it."""
    names = split_simple(formula)
    answers, groups = (read_factor(get_column(data, name), f"column {name!r}") for name in names)
    check_same_length(**{names[0]: answers.codes, names[1]: groups.codes})
    present = (answers.codes >= 0) & (groups.codes >= 0)
    answers, groups = answers.take(present), groups.take(present)
    shape = len(groups.levels), len(answers.levels)
    cells = groups.codes * shape[1] + answers.codes
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)
    columns, rows = (
        tuple(f"{name} = {level}" for level in factor.levels)
        for name, factor in zip(names, (answers, groups), strict=True)
    )
    return Table(counts, rows, columns, int((~present).sum())), cells


def _check_margins(table: Table, fixed: str) -> None:
    if min(table.counts.shape) < 2:
        rows, columns = table.counts.shape
        raise ValueError(f"table needs at least 2 rows and 2 columns, but is {rows} x {columns}.")
    for kind, names, axis in (("row", table.rows, 1), ("column", table.columns, 0)):
        empty = table.counts.sum(axis=axis) == 0
        # With the groups in the rows, an empty column is just an answer that nobody gave.
        if empty.any() and (kind, fixed) != ("column", "rows"):
            raise ValueError(
                f"table's {kind} {names[empty.argmax()]!r} is empty: all its counts are 0. "
                f"Leave the {kind} out."
            )
