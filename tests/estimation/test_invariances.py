"""Shifting, scaling, swapping and reordering change results only as the mathematics says."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import pystanfa as sfa

seeded = settings(max_examples=5, derandomize=True, deadline=None, database=None)
seeds, sizes = st.integers(0, 2**31), st.integers(12, 400)
shifts, scales = st.floats(-1e6, 1e6), st.floats(-12, 12).map(lambda power: 10**power)


def data(seed, n):
    x, y = np.random.default_rng(seed).standard_t(4, (2, n))
    return x, 0.3 + 0.6 * x + y


def same(first, second, factor=1.0):
    """Equal quartiles, within five Monte Carlo errors of their difference."""
    wanted = np.sort(factor * first.quantile([0.25, 0.5, 0.75]))
    assert second.quantile([0.25, 0.5, 0.75]) == approx(
        wanted, abs=0.13 * abs(factor) * first.iqr()
    )


@seeded
@given(seeds, sizes, shifts, scales)
def test_t_test_in_other_units_and_swapped(seed, n, shift, scale):
    x, y = data(seed, n)
    fit, swapped = sfa.t_test(x, y), sfa.t_test(scale * (y + shift), scale * (x + shift))
    same(fit["mu_diff"], swapped["mu_diff"], -scale)
    same(fit["sigma_x"], swapped["sigma_y"], scale)
    same(fit["eff_size"], swapped["eff_size"], -1)
    evidence = fit.marginal_likelihood().log - 2 * n * np.log(scale)
    assert swapped.marginal_likelihood().log == approx(evidence, abs=0.03)


@seeded
@given(seeds, sizes, shifts, scales)
def test_correlation_in_other_units_and_swapped(seed, n, shift, scale):
    x, y = data(seed, n)
    same(sfa.cor_test(x, y)["rho"], sfa.cor_test(-scale * y, x + shift)["rho"], -1)


@seeded
@given(seeds, sizes, shifts, scales)
def test_default_bayes_factors_are_exactly_invariant(seed, n, shift, scale):
    x, y = data(seed, n)
    moved = scale * (y + shift), scale * (x + shift)
    for test, side in ((sfa.t_test_bf, "greater"), (sfa.cor_test_bf, "less")):
        expected = test(x, y, alternative="less").log_bf10
        assert test(*moved, alternative=side).log_bf10 == approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "analyse",
    [
        lambda d: sfa.t_test("y ~ g", data=d, draws=2000),
        lambda d: sfa.t_test("y ~ g", data=d, paired=True, subject="id", draws=2000),
        lambda d: sfa.cor_test("x", "y", data=d, draws=2000),
        lambda d: sfa.prop_test("high ~ g", data=d, draws=2000),
    ],
)
@settings(seeded, max_examples=2)
@given(seeds, sizes)
def test_row_order_changes_no_draw(analyse, seed, n):
    x, y = data(seed, 2 * n)
    table = pd.DataFrame(
        {"x": x, "y": y, "high": y > 0, "g": ["a", "b"] * n, "id": np.arange(2 * n) // 2}
    )
    pd.testing.assert_frame_equal(
        analyse(table.sample(frac=1, random_state=0)).draws, analyse(table).draws
    )
