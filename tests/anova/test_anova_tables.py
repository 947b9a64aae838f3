"""The tables: their arithmetic, and what must not change them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import pystanfa as sfa
from tests.anova.anova_reference import simulate

DESIGNS = {
    "balanced": (simulate((2, 3), 4), {}),
    "unbalanced": (simulate((2, 3), 6, missing=0.2), {}),
    "mixed": (simulate((2, 3), 8, within=1), {"subject": "id"}),
    "within": (simulate((2, 3), 14, within=2, missing=0.1), {"subject": "id"}),
}


@pytest.fixture(scope="module")
def teeth():
    return sfa.anova("len ~ supp * dose", sfa.load_example("toothgrowth"))


@pytest.fixture(scope="module")
def three():
    return sfa.anova("y ~ a * b * c", simulate((2, 2, 2), 4))


def test_tooth_growth(teeth):
    # BayesFactor 0.9.12, anovaBF(len ~ supp * dose): its one-term results are by quadrature.
    assert teeth.bf("supp").bf10 == approx(1.198757, rel=1e-4)
    assert teeth.bf("dose").bf10 == approx(4.983636e12, rel=1e-4)


@pytest.mark.parametrize(
    ("formula", "count"),
    [("a", 2), ("a*b", 5), ("a*b*c", 19), ("a*b*c*d", 167), ("a*b*c + d + e + f", 152)],
)
def test_models_obey_marginality(formula, count):
    # Dedekind numbers less one; each further main effect doubles the count.
    assert len(sfa.anova(f"y ~ {formula}", simulate((2,) * 6, 1)).models) == count


def test_model_table(three):
    table = three.models
    bf = np.array([three.bf(label).bf10 for label in table.index])
    share = bf / bf.sum()
    assert table.bf10.is_monotonic_decreasing and table.error.iloc[0] == 0
    assert table.posterior_prob.to_numpy() == approx(share)
    assert table.bf_m.to_numpy() == approx(18 * share / (1 - share))
    assert table.bf10.to_numpy() == approx(bf / bf[0])


def test_inclusion(three):
    models = {
        frozenset(m.split(" + ")) - {"null"}: p for m, p in three.models.posterior_prob.items()
    }
    for term, row in three.effects().iterrows():
        inside = [p for model, p in models.items() if term in model]
        assert (row.prior_incl, row.posterior_incl) == approx((len(inside) / 19, sum(inside)))
        assert row.bf_incl == approx(sum(inside) / (1 - sum(inside)) * (19 / len(inside) - 1))
    for term, row in three.effects(matched=True).iterrows():
        pairs = np.array(
            [
                (p, models[m - {term}])
                for m, p in models.items()
                if term in m and m - {term} in models
            ]
        )
        assert (row.prior_incl, row.posterior_incl) == approx((len(pairs) / 19, pairs[:, 0].sum()))
        assert row.bf_incl == approx(pairs[:, 0].sum() / pairs[:, 1].sum())
    pd.testing.assert_frame_equal(three.summary(), three.effects())


def test_spellings_of_a_model(teeth):
    spellings = [
        "supp * dose",
        "dose*supp",
        "len ~ (dose + supp)^2",
        "C(dose) * supp",
        "supp + dose + dose:supp",
    ]
    assert len({teeth.bf(model).log_bf10 for model in spellings}) == 1
    assert (
        teeth.bf("1").log_bf10 == teeth.bf("null").log_bf10 == teeth.bf("supp", "supp").error == 0
    )


def test_bayes_factors_chain_only_within_one_analysis(teeth):
    chained = teeth.bf("supp * dose", "dose") * teeth.bf("dose")
    assert chained.log_bf10 == approx(teeth.bf("supp * dose").log_bf10)
    wider = sfa.anova("len ~ supp * dose", sfa.load_example("toothgrowth"), scale_fixed=1)
    with pytest.raises(ValueError, match="different models"):
        wider.bf("supp * dose", "dose") * teeth.bf("dose")


@pytest.mark.parametrize("design", DESIGNS)
def test_row_order_changes_no_digit(design):
    data, options = DESIGNS[design]
    data = pd.concat([data, data.assign(y=data.y * 0.7), data.assign(y=data.y + 0.1)])
    one, other = (
        sfa.anova("y ~ a * b", d, **options) for d in (data, data.sample(frac=1, random_state=1))
    )
    pd.testing.assert_frame_equal(one.models, other.models, check_exact=True)
    pd.testing.assert_frame_equal(one.post_hoc("b"), other.post_hoc("b"), check_exact=True)
    assert one.posterior(draws=100).draws.equals(other.posterior(draws=100).draws)


@pytest.mark.parametrize("design", DESIGNS)
def test_units_labels_and_containers_do_not_matter(design):
    data, options = DESIGNS[design]
    expected = sfa.anova("y ~ a * b", data, **options).log_marginals
    for other in (
        data.assign(y=data.y + 1e9),
        data.assign(y=data.y * -1e-200),
        data.assign(b=pd.Categorical(data.b, ["L2", "unused", "L0", "L1"])),
        pl.DataFrame(data.to_dict("list")),
    ):
        assert sfa.anova("y ~ a * b", other, **options).log_marginals == approx(expected, abs=1e-5)


def test_another_seed_moves_the_table_within_its_error():
    data, options = DESIGNS["within"]
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    one, other = (sfa.anova("y ~ a * b", data, seed=seed, **options).bf("a * b") for seed in (1, 2))
    assert 0 < abs(one.log_bf10 - other.log_bf10) < 4 * np.hypot(one.error, other.error)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_post_hoc_between_and_within():
    data, options = DESIGNS["mixed"]
    result = sfa.anova("y ~ a * b", data, **options)
    means = data.groupby(["a", "id"]).y.mean()
    between = result.post_hoc("a").iloc[0]
    assert (between.prior_odds, between.bf10) == approx(
        (1, sfa.t_test_bf(means["L0"], means["L1"]).bf10)
    )
    wide = data.pivot(index="id", columns="b", values="y")
    table = result.post_hoc("b", scale=1)
    for row in table.itertuples():
        paired = sfa.t_test_bf(
            wide[row.level_1], wide[row.level_2], paired=True, prior=sfa.Cauchy(0, 1)
        )
        assert row.posterior_odds == approx(paired.bf10 * (2 ** (2 / 3) - 1))
    assert len(table) == 3


def test_post_hoc_with_missing_cells_ignores_the_other_factor():
    data = simulate((2, 2, 2), 12, within=2, missing=0.15)
    shifted = data.assign(y=data.y + 100 * (data.c == "L1"))
    one, other = (sfa.anova("y ~ a + b + c", d, subject="id") for d in (data, shifted))
    for factor in "ab":
        assert one.post_hoc(factor).log_bf10[0] == approx(other.post_hoc(factor).log_bf10[0])


def test_a_pair_without_spread_has_no_post_hoc_test():
    data = pd.DataFrame({"a": list("pppqqqrrr"), "y": [0.1, 0.1, 0.1, 2, 2, 2, 1, 4, 9]})
    assert sfa.anova("y ~ a", data).post_hoc("a").bf10.isna().tolist() == [True, False, False]


def test_robustness_repeats_the_analysis():
    cars = sfa.load_example("mtcars")
    table = sfa.anova("mpg ~ am + wt", cars, covariates="wt").robustness("am + wt", "wt")
    wide = sfa.anova(
        "mpg ~ am + wt", cars, covariates="wt", scale_fixed=1, scale_covariate=0.5**0.5
    )
    row = table.set_index("scale").loc[1.0]
    assert len(table) == 7 and row.best_model == wide.models.index[0]
    assert row.log_bf10 == approx(wide.bf("am + wt", "wt").log_bf10)
    assert row["log_bf_incl[wt]"] == approx(wide.effects().log_bf_incl["wt"])


def test_descriptives(teeth):
    cell = sfa.load_example("toothgrowth").query("supp == 'VC' and dose == 2").len
    row = teeth.descriptives("dose", "supp", cred_mass=0.9).loc["2", "VC"]
    interval = stats.t.interval(0.9, 9, cell.mean(), cell.sem())
    assert row.tolist() == approx([10, cell.mean(), cell.std(), *interval])


@pytest.mark.parametrize("design", ["balanced", "within"])
def test_saving_pickling_and_caching(design, tmp_path):
    data, options = DESIGNS[design]
    result = sfa.anova("y ~ a * b", data, cache=tmp_path, **options)
    posterior = result.posterior(draws=200)
    for original in (result, posterior):
        original.save(tmp_path / "result.nc")
        for copy in (sfa.load(tmp_path / "result.nc"), pickle.loads(pickle.dumps(original))):
            assert str(copy) == str(original) and copy.summary().equals(original.summary())
    again = sfa.anova("y ~ a * b", data, cache=tmp_path, **options)
    assert "strata" not in vars(again.study) and again.posterior(draws=200).draws.equals(
        posterior.draws
    )
    changed = sfa.anova("y ~ a * b", data, cache=tmp_path, scale_fixed=1, **options)
    assert changed.bf("a").log_bf10 != result.bf("a").log_bf10
