"""Design columns, names, default priors and refusals: everything before sampling."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lm_support import experiment, unsampled
from pytest import approx

import pystanfa as sfa
from pystanfa.inputs.design import read_design

CELLS = pd.DataFrame(
    {
        "y": np.sin(np.arange(12.0)),
        "x": np.arange(12.0) ** 2 + 1,
        "a": list("pqr") * 4,
        "b": list("uv") * 6,
    }
)


@pytest.mark.parametrize(
    ("right", "names"),
    [  # The columns of R's model.matrix, spelt as brms spells them.
        ("a * b", "Intercept aq ar bv aq:bv ar:bv"),
        ("0 + a + b", "ap aq ar bv"),
        ("0 + x + b", "x bu bv"),
        ("0 + a:b", "ap:bu aq:bu ar:bu ap:bv aq:bv ar:bv"),
        ("a / b", "Intercept aq ar ap:bv aq:bv ar:bv"),
        ("x:b", "Intercept x:bu x:bv"),
        ("x * b", "Intercept x bv x:bv"),
        ("scale(log(x)) + C(b)", "Intercept scalelogx Cbv"),
    ],
)
def test_columns(right, names):
    design = read_design(f"y ~ {right}", CELLS)
    assert list(design.fixed.names) == names.split()
    assert np.linalg.matrix_rank(design.fixed.matrix(design.rows)) == len(design.fixed.names)


def test_transforms_keep_their_constants_for_new_data():
    design = read_design("y ~ scale(log(x)):b + center(sqrt(x))", CELLS)
    rows, _ = design.read_new({"x": [9], "b": [" v "]}, groups=True)
    logs = np.log(CELLS.x)
    expected = [1, 3 - np.sqrt(CELLS.x).mean(), 0, (np.log(9) - logs.mean()) / logs.std()]
    assert design.fixed.matrix(rows)[0] == approx(expected)


def test_default_priors():
    # brms 2.23: student_t(3, 288.7, 59.3) for the intercept, student_t(3, 0, 59.3) for the SDs.
    formula = "Reaction ~ Days + (Days | Subject)"
    table = sfa.get_prior(formula, sfa.load_example("sleepstudy"), family="student")
    assert table.prior.map(str).to_dict() == {
        "Intercept": "StudentT(3, 288.7, 59.3)",
        "Days": "flat",
        "sd_Subject": "StudentT(3, 0, 59.3, lower=0)",
        "sd_Subject_Days": "StudentT(3, 0, 59.3, lower=0)",
        "cor_Subject_Intercept_Days": "LKJ(1)",
        "sigma": "StudentT(3, 0, 59.3, lower=0)",
        "nu": "Gamma(2, 0.1, lower=1)",
    }


def test_priors_by_class_and_by_parameter():
    data, formula = experiment(), "y ~ x + f + (f | s)"
    priors = {"x": sfa.Normal(1, 1), "b": sfa.Normal(0, 2), "sd": sfa.Normal(0, 3)}
    model = unsampled(formula, data, priors=priors)
    assert [model.priors[name] for name in ("x", "fb")] == [priors["x"], priors["b"]]
    assert model.priors["sd_s"] == model.priors["sd_s_fb"] == sfa.Normal(0, 3, lower=0)
    assert model.vague == ("Intercept_centred", "sigma")
    defaults = sfa.get_prior(formula, data).prior.to_dict()
    assert unsampled(formula, data, priors=defaults).priors == defaults


def test_a_column_named_like_a_class():
    data = experiment().rename(columns={"age": "b"})
    model = unsampled("y ~ x + b", data, priors={"b_b": sfa.Normal(0, 2), "b": sfa.Normal(0, 1)})
    assert (model.priors["x"], model.priors["b"]) == (sfa.Normal(0, 1), sfa.Normal(0, 2))
    assert "whole class" in model.notes[0]


def test_missing_rows_take_their_levels_with_them():
    data = experiment()
    data.loc[data.s == "s00", "x"] = np.nan
    data.loc[7, "f"], data.loc[9, "age"] = None, np.nan
    design = read_design("y ~ x + f + (1 | s)", data)
    assert design.dropped.tolist() == [0, 1, 2, 3, 4, 7]
    assert design.levels["s"][0] == "s01"


def test_any_kind_of_table():
    data, formula = experiment(), "y ~ x * f + (1 | s)"
    expected = unsampled(formula, data).problem(False).json()
    spaced = data.rename(columns=" {} ".format).convert_dtypes()
    for table in (data.to_dict("list"), pl.DataFrame(data.to_dict("list")), spaced):
        assert unsampled(formula, table).problem(False).json() == expected


DATA = experiment()


@pytest.mark.parametrize(
    ("formula", "data", "options", "cause"),
    [
        ("y ~ agee", DATA, {}, "Did you mean 'age'"),
        ("y ~ x + age + z", DATA.assign(z=2 * DATA.x + 1), {}, "'x', 'z' are collinear"),
        ("y ~ x + z", DATA.assign(z=0.1), {}, "'z' is constant"),
        ("y ~ z", DATA.assign(z=np.resize([0.3, 0.1 + 0.2], 40)), {}, "'z' is constant"),
        ("y ~ a * b", CELLS.query("a != 'r' or b != 'v'"), {}, r"empty cell \(a = 'r', b = 'v'"),
        ("y ~ a * b * x", CELLS[:9], {}, "12 coefficients and only 9 rows"),
        ("y ~ (1 | g)", DATA.assign(g="only"), {}, "'g' has only one level"),
        ("y ~ g", DATA.assign(g="only"), {}, "'g' has only one level"),
        ("y ~ (1 | s) + (x | s)", DATA, {}, "twice"),
        ("y ~ (z | s)", DATA.assign(z=0), {}, "'z' cannot vary"),
        ("y ~ x", DATA.assign(y=3), {}, "constant"),
        ("y ~ x", DATA.assign(y=0.1 * DATA.x + 7), {}, "exactly"),
        ("age ~ (1 | s)", DATA, {}, "same throughout each group"),
        ("y ~ log(age)", DATA, {}, "values above 0"),
        ("y ~ x", DATA.assign(x=np.inf), {}, "finite"),
        ("y ~ x", DATA.assign(x=np.nan), {}, "'x' is missing in 40"),
        ("y ~ x", DATA.assign(x=[*map(str, DATA.x[1:]), "n/a"]), {}, "na_values"),
        ("y ~ x", DATA.assign(x=[f"{n},5" for n in range(40)]), {}, "decimal=','"),
        ("y ~ x", DATA.assign(x=DATA.x.astype(str)), {}, "to_numeric"),
        ("y ~ sigma", DATA.assign(sigma=DATA.x), {}, "both be called 'sigma'"),
        ("y ~ C(x)", experiment(200), {}, "more than 500 coefficients"),
        ("y ~ (x | s)", experiment(2100), {"family": "student"}, "limit is 4,000"),
        ("y ~ x", DATA, {"family": "poisson"}, "family must be"),
        ("y ~ x", DATA, {"priors": {"sd": sfa.Normal(0, 1)}}, "key 'sd'"),
        ("y ~ x", DATA, {"priors": {"sigma": sfa.Point(0)}}, "sigma"),
        ("y ~ x", DATA, {"sample_prior": True}, "x has a flat prior"),
        ("y ~ (x + f | s)", DATA, {"priors": {"cor": sfa.Normal(0, 1)}}, "LKJ"),
    ],
)
def test_refusals_name_their_cause(formula, data, options, cause):
    with pytest.raises(ValueError, match=cause):
        sfa.lm(formula, data, **options)


@pytest.mark.parametrize(
    ("formula", "tied"),
    [
        ("y ~ x", 0.0),
        ("y ~ f", (DATA.f == "a") * 3.0),
        ("y ~ x", 0.1 + 0.7 * DATA.x),
        ("y ~ (1 | s)", DATA.age),
    ],
)
def test_student_refuses_ties_on_which_it_would_collapse(formula, tied):
    data = DATA.assign(y=DATA.y.where(DATA.item < 2, tied))
    assert unsampled(formula, DATA, family="student").robust
    assert not unsampled(formula, data).robust
    with pytest.raises(ValueError, match="collapse"):
        sfa.lm(formula, data, family="student")
