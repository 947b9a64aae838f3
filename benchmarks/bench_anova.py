"""`sfa.anova` against R's BayesFactor at its default 10,000 iterations, on simulated designs."""

import numpy as np
import pandas as pd

import pystanfa as sfa
from benchmarks import peers
from benchmarks.harness import Run, growth, limit, peak_megabytes, versus

_REPORT = """
list(model = rownames(table), log = table$bf, error = table$error, seconds = seconds)
"""
_BETWEEN = """
suppressMessages(library(BayesFactor))
set.seed(1)
seconds <- system.time(
  found <- anovaBF(as.formula(input$formula), input$data, progress = FALSE)
)[["elapsed"]]
table <- extractBF(found, logbf = TRUE)
"""
_WITHIN = """
suppressMessages(library(BayesFactor))
set.seed(1)
fixed <- c("", "a +", "b +", "a + b +", "a + b + a:b +")
seconds <- system.time(found <- lapply(fixed, function(terms) lmBF(
  as.formula(paste("y ~", terms, "id + id:a + id:b")), input$data,
  whichRandom = "id", progress = FALSE
)))[["elapsed"]]
table <- do.call(rbind, lapply(found[-1], function(bf) extractBF(bf / found[[1]], logbf = TRUE)))
rownames(table) <- sub(" \\\\+$", "", fixed[-1])
"""


def simulate(levels, n, *, within=False, missing=0.0):
    """`n` rows a cell, with an effect of the first factor and an interaction with the last."""
    rng = np.random.default_rng(2012)
    cells = np.indices(levels).reshape(len(levels), -1).T.repeat(n, axis=0)
    y = 0.4 * cells[:, 0] + 0.2 * cells[:, 0] * cells[:, -1] + rng.normal(size=len(cells))
    data = pd.DataFrame(cells, columns=list("abcde"[: len(levels)])).map("level{}".format)
    formula = f"y ~ {' * '.join(data.columns)}"
    if within:
        subject = np.arange(len(cells)) % n
        y += rng.normal(size=n)[subject] + 0.5 * rng.normal(size=n)[subject] * cells[:, -1]
        data["id"] = [f"s{number}" for number in subject]
    return formula, data.assign(y=y)[rng.random(len(y)) >= missing]


def analyse(design):
    """The result, with the two tables that a user would ask for."""
    formula, data = design
    result = sfa.anova(formula, data, subject="id" if "id" in data else None, progress=False)
    assert len(result.models) > len(result.effects())
    return result


def bayes_factor(design):
    formula, data = design
    script = _WITHIN if "id" in data else _BETWEEN
    found = peers.run_r(script + _REPORT, formula=formula, data=data)
    return Run(found, seconds=found["seconds"])


def _side_by_side(result, found):
    ours = [result.bf(model) for model in found["model"]]
    gaps = np.abs([bf.log_bf10 for bf in ours] - np.array(found["log"]))
    return gaps, np.array([bf.error for bf in ours]), np.array(found["error"])


def _agree(result, found):
    """The peer's estimates are heavy-tailed, so the typical model is held to its stated error."""
    gaps, ours, theirs = _side_by_side(result, found)
    return np.median(gaps / np.hypot(ours, theirs)) < 3 and np.median(gaps) < 0.2


def _errors(result, found):
    gaps, ours, theirs = _side_by_side(result, found)
    return (
        f"median (worst) error {np.median(ours):.3%} ({ours.max():.3%}) against "
        f"{np.median(theirs):.1%} ({theirs.max():.0%}); largest gap in log BF {gaps.max():.2f}"
    )


def _against_peer(case, design, target):
    """The row for speed, and the peer's first run."""
    runs = []

    def theirs():
        runs.append(bayes_factor(design))
        return runs[-1]

    row = versus(
        case, "BayesFactor", lambda: analyse(design), theirs, tolerance=_agree, target=target,
        peer_repeats=2, warm_peer=False, note=_errors,
    )  # fmt: skip
    return row, runs[0] if runs else None


def rows():
    four = simulate((2, 2, 2, 2), 10)
    row, four_factors = _against_peer("ANOVA, balanced, 4 factors, 167 models", four, 100)
    yield row

    for levels in [(2, 3, 2), (2, 2, 2, 2)]:
        case = f"ANOVA, unbalanced, {len(levels)} factors"
        design = simulate(levels, 12, missing=0.25)
        row, run = _against_peer(case, design, 10)
        yield row
        if run:
            _, ours, theirs = _side_by_side(analyse(design), run.answer)
            share = np.median(ours) / np.median(theirs)
            yield limit(f"{case}: median error", share, "of BayesFactor's", at_most=0.2)

    design = simulate((2, 3), 40, within=True)
    yield _against_peer("ANOVA, 2 x 3 within, random slopes, 40 subjects", design, 100)[0]

    for missing in (0.0, 0.05):
        case = f"ANOVA, 2 x 2 within, 3,000 subjects, {missing:.0%} of cells missing"
        large, small = (simulate((2, 2), n, within=True, missing=missing) for n in (3000, 300))
        yield growth(
            case, "300 subjects", lambda d=large: analyse(d), lambda d=small: analyse(d), at_most=10
        )
        code = (
            "from benchmarks.bench_anova import analyse, simulate\n"
            f"analyse(simulate((2, 2), 3000, within=True, missing={missing})).posterior()"
        )
        yield limit(f"{case}: memory", peak_megabytes(code), "MB", at_most=1000)

    if four_factors:
        five = simulate((2, 2, 2, 2, 2), 10)
        yield growth(
            "ANOVA, balanced, 5 factors, 7,580 models", "BayesFactor on 4 factors",
            lambda: analyse(five), lambda: four_factors, at_most=1,
        )  # fmt: skip
