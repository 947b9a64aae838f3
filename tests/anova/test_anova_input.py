"""Bad and awkward designs."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pystanfa as sfa
from tests.anova.anova_reference import simulate

PLAIN = simulate((2, 3), 5).assign(x=lambda d: np.sin(d.index) + 2)
MIXED = simulate((2, 2), 10, within=1)
WITHIN = simulate((2, 2), 12, within=2)
HOLED = PLAIN.query("a != 'L1' or b != 'L2'")
ID = {"subject": "id"}

REFUSED = {
    "only one level, 'L0'": ("y ~ a * b", PLAIN.query("a == 'L0'"), {}),
    r"'x' looks continuous.*covariates=\['x'\]": ("y ~ a + x", PLAIN, {}),
    "21 distinct values": ("y ~ k", simulate((2,), 63).assign(k=lambda d: d.index % 21), {}),
    "outcome 'y' is constant": ("y ~ a", PLAIN.assign(y=0.1 * 3), {}),
    "covariate 'x' is constant": ("y ~ a + x", PLAIN.assign(x=2), {"covariates": "x"}),
    "no residual degrees of freedom are left: ": ("y ~ a * b", simulate((3, 3), 1), {}),
    "among the subjects": ("y ~ a + b", simulate((3, 3), 1, within=1), ID),
    "fits 'y' exactly": ("y ~ a + b", PLAIN.assign(y=1e3 + 0.1 * (PLAIN.a == "L1")), {}),
    "'y' exactly, with": ("y ~ a * b", WITHIN.assign(y=WITHIN.id * 0.3).iloc[2:], ID),
    "a = 'L1' and b = 'L2' is empty": ("y ~ a * b", HOLED, {}),
    "'c' is confounded": ("y ~ b + c", PLAIN.assign(c=PLAIN.b == "L0"), {}),
    "'z' is confounded": ("y ~ x + z", PLAIN.assign(z=3 * PLAIN.x), {"covariates": ["x", "z"]}),
    "ambiguous: id '0' occurs with a": ("y ~ a * b", MIXED.replace({"id": {10: 0}}), ID),
    "2 of 10 subjects have one a": (
        "y ~ a * b", MIXED.query("id < 18").assign(id=MIXED.id % 10), ID,
    ),
    "1 of 10 subjects": ("y ~ a * b", MIXED.query("id < 19").assign(id=MIXED.id % 10), ID),
    "4 of 12 subjects": ("y ~ a * b", MIXED.assign(id=MIXED.id - 8 * (MIXED.id > 9)), ID),
    "within= does not name": (
        "y ~ a * b", MIXED.assign(id=MIXED.id % 10), ID | {"within": "b"},
    ),
    "within names 'a'": ("y ~ a * b", MIXED, ID | {"within": ["a", "b"]}),
    "within= needs subject=": ("y ~ a * b", MIXED, {"within": "b"}),
    "only one subject": ("y ~ a * b", WITHIN.assign(id=1), ID),
    "also in the formula": ("y ~ a + id", MIXED, ID),
    "varies within id, but no factor": (
        "y ~ a + x", MIXED.assign(x=MIXED.index), ID | {"covariates": "x"},
    ),
    "more than 10,000 models. Drop": ("y ~ a*b*c*d*e*f", simulate((2,) * 6, 2), {}),
    "1,100 columns": ("y ~ C(k)", pd.DataFrame({"k": np.arange(2202) // 2, "y": range(2202)}), {}),
    "too large: it is unbalanced": ("y ~ a*b*c*d*e", simulate((3,) * 5, 2).iloc[1:], {}),
    "'a:b' without 'b'": ("y ~ a + a:b", PLAIN, {}),
    "subject='id'": ("y ~ a + (1 | id)", MIXED, {}),
    "holds the intercept": ("y ~ 0 + a", PLAIN, {}),
    "needs a predictor": ("y ~ 1", PLAIN, {}),
    "covariates names 'x'": ("y ~ a", PLAIN, {"covariates": ["x"]}),
    r"log\(x\) is a number": ("y ~ log(x)", PLAIN, {}),
    "column 'a' holds text": ("y ~ a", PLAIN, {"covariates": ["a"]}),
    "no column 'B'": ("y ~ a * B", PLAIN, {}),
    "3 complete rows.*'y' holds 0 values": ("y ~ a", PLAIN.assign(y=np.nan), {}),
    "must be finite": ("y ~ a", PLAIN.assign(y=np.inf), {}),
    "same length": ("y ~ a", {"y": [1, 2, 3, 4], "a": list("pqp")}, {}),
    "scale_fixed must be between": ("y ~ a", PLAIN, {"scale_fixed": 0}),
}  # fmt: skip


@pytest.mark.parametrize("message", REFUSED)
def test_refusal_names_the_cause(message):
    formula, data, options = REFUSED[message]
    with pytest.raises(ValueError, match=message):
        sfa.anova(formula, data, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.bf("a + q"), "term 'q'"),
        (lambda a: a.bf("a:b"), "'a:b' without 'a'"),
        (lambda a: a.bf("x ~ a"), "another outcome"),
        (lambda a: a.post_hoc("x"), "factors are 'a', 'b'"),
        (lambda a: a.plot_descriptives("a", lines="a"), "different factors"),
        (lambda a: a.plot("a + b"), "not one term"),
        (lambda a: a.posterior(cred_mass=95), "0.95"),
        (lambda a: a.robustness(scales=[-1]), "scales must be"),
        (lambda a: a.robustness(scales=[]), "scales must"),
    ],
)
def test_bad_requests_of_a_result(call, message):
    with pytest.raises(ValueError, match=message):
        call(sfa.anova("y ~ a * b + x", PLAIN, covariates="x"))


def test_an_empty_cell_does_not_hinder_an_additive_model():
    assert len(sfa.anova("y ~ a + b", HOLED).models) == 4


def test_many_numeric_levels_as_a_declared_factor():
    data = simulate((25,), 2).assign(k=lambda d: d.index // 2)
    expected = approx(sfa.anova("y ~ a", data).bf("a").log_bf10)
    assert sfa.anova("y ~ C(k)", data).bf("k").log_bf10 == expected
    assert sfa.anova("y ~ k", data.astype({"k": "category"})).bf("k").log_bf10 == expected


def test_transforms():
    ready = sfa.anova("z ~ w", {"z": np.log(PLAIN.x), "w": PLAIN.y}, covariates="w")
    inline = sfa.anova("log(x) ~ scale(y)", PLAIN, covariates="y")
    assert inline.bf("scale(y)").log_bf10 == approx(ready.bf("w").log_bf10)


def test_missing_values_are_dropped_and_counted():
    holes = PLAIN.assign(y=PLAIN.y.mask(PLAIN.index == 3), a=PLAIN.a.mask(PLAIN.index == 20))
    result = sfa.anova("y ~ a * b", holes)
    assert result.n_dropped == 2 and "Dropped 2 rows" in str(result)
    assert result.models.equals(sfa.anova("y ~ a * b", holes.dropna()).models)


def test_replicates_are_averaged():
    trials = pd.concat([WITHIN.assign(y=WITHIN.y + step) for step in (-1, 0.25, 0.75)])
    result, means = (sfa.anova("y ~ a * b", data, **ID) for data in (trials, WITHIN))
    assert result.log_marginals == approx(means.log_marginals)
    assert "144 rows gave 48 means" in result.notes[0] and not means.notes


def test_subjects_without_a_within_factor_give_their_means():
    result = sfa.anova("y ~ a", MIXED, **ID)
    means = sfa.anova("y ~ a", MIXED.groupby(["id", "a"], as_index=False).y.mean())
    assert result.log_marginals == approx(means.log_marginals)
    assert "no subject term" in result.notes[1]


def test_drop_outs_stay_in():
    # Most subjects have the first time only, and a design with one within factor is not ambiguous.
    result = sfa.anova("y ~ a * b", MIXED.query("b == 'L0' or id % 10 < 4"), **ID)
    assert "12 cells of 12 subjects" in result.notes[0] and "of 20 subjects" in str(result)


def test_subjects_who_missed_a_session_stay_in():
    data = WITHIN.query("a == 'L0' or id not in (0, 4, 5)")
    assert "6 cells of 3 subjects" in sfa.anova("y ~ a * b", data, **ID).notes[0]


def test_within_settles_an_ambiguous_design():
    sessions = WITHIN.query("a == 'L0' or id < 9")
    with pytest.raises(ValueError, match=r"within=\['a', 'b'\]"):
        sfa.anova("y ~ a * b", sessions, **ID)
    assert "6 cells of 3 subjects" in str(sfa.anova("y ~ a * b", sessions, within=["a", "b"], **ID))


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("y ~ a * b * c", {}, ["id", "id:b", "id:c"]),
        ("y ~ a + b + c", {}, ["id", "id:b", "id:c"]),
        ("y ~ a * b", {}, ["id"]),
        ("y ~ a * b * c", {"random_slopes": False}, ["id"]),
    ],
)
def test_random_terms(formula, options, expected):
    data = simulate((2, 2, 2), 4, within=2)
    assert sfa.anova(formula, data, **ID, **options).study.random_terms == expected
