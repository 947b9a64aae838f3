"""The Bayes box."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pystanfa as sfa

pytestmark = pytest.mark.filterwarnings("error")

GRID = np.linspace(0, 1, 11)


def test_table_by_hand():
    box = sfa.bayesbox([3, 1, 2], [2, 1, 1], [0.1, 0.4, 0.8])
    assert list(box.table) == ["hyp", "prior", "lik", "unstd_post", "post"]
    expected = [[3, 0.5, 0.1, 0.05, 1 / 7], [1, 0.25, 0.4, 0.1, 2 / 7], [2, 0.25, 0.8, 0.2, 4 / 7]]
    np.testing.assert_allclose(box.table, expected)
    assert box.marginal_likelihood().log == approx(np.log(0.35))
    assert (box.posterior.mean(), box.posterior.mode()) == (approx(13 / 7), 2)


def test_a_hypothesis_comes_back_from_far_below_the_smallest_float():
    box = sfa.bayesbox([0.1, 0.9], 1, [1, 1])
    for liks in [[0.1, 0.9]] * 1000 + [[0.9, 0.1]] * 1001:
        box = box.update(liks)
    assert box.table.post.tolist() == approx([0.9, 0.1])


def test_log_likelihoods():
    grid = np.linspace(0, 1, 20_001)
    logs = 30_000 * np.log(grid[1:-1]) + 70_000 * np.log1p(-grid[1:-1])
    box = sfa.bayesbox(grid, sfa.Beta(2, 2), [-np.inf, *logs, -np.inf], log=True)
    exact = stats.beta(30_002, 70_002)
    assert (box.posterior.mean(), box.posterior.sd()) == approx((exact.mean(), exact.std()))
    assert "most probable of 20,001" in str(box)


def test_a_prior_object_keeps_its_distribution_on_an_uneven_grid():
    grid = np.geomspace(1e-4, 40, 2000)[::-1]
    assert sfa.bayesbox(grid, sfa.Gamma(3, 2), np.ones(2000)).posterior.mean() == approx(1.5, 1e-4)


def test_a_value_within_rounding_of_a_bound_is_on_it():
    assert GRID[3] > 0.3
    flat = np.ones(11)
    assert sfa.bayesbox(GRID, 1, flat).posterior.prob(above=0.3) == approx(7 / 11)
    assert sfa.bayesbox(GRID, sfa.Uniform(0, 0.3), flat).table.prior[3] == approx(0.25)
    assert sfa.bayesbox(GRID, sfa.Point(0.3), flat).table.post[3] == 1


def test_an_infinite_density_gives_a_finite_weight():
    prior = sfa.bayesbox(GRID, sfa.Beta(0.5, 0.5), np.ones(11)).table.prior
    assert prior[0] == approx(stats.beta(0.5, 0.5).cdf(0.05), rel=0.02)


def test_sampling():
    box = sfa.bayesbox(GRID, 1, GRID)
    draws = box.sample(20_000, seed=5)
    assert draws.mean() == approx(0.7, abs=4 * draws.sd() / 20_000**0.5)
    assert (draws.values == box.sample(20_000, seed=5).values).all()
    assert (draws.values != box.sample(20_000, seed=6).values).any()


@pytest.mark.parametrize(
    "hyps",
    [["fair $", "<loaded> $"], [f"a rather long name {i}" for i in range(30)], np.arange(500)],
)
def test_views_and_saving(hyps, tmp_path):
    box = sfa.bayesbox(hyps, 1, np.arange(len(hyps)) + 1)
    box.plot().save(tmp_path / "box.png", dpi=60, verbose=False)
    assert (tmp_path / "box.png").stat().st_size > 4000
    box.save(tmp_path / "box.nc")
    assert sfa.load(tmp_path / "box.nc").table.equals(box.table)
    assert "<loaded>" not in box._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([1, 2], 1, [0, 0]), "liks is zero for every"),
        (([1, 2], 0, [1, 1]), "priors is zero for every"),
        (([1, 2], [1, 0], [0, 1]), "impossible"),
        (([1, 2], 1, [1, -1]), "at least 0, but is -1 at position 1"),
        (([1, 2], [1, None], [1, 1]), "priors must be a number.* position 1"),
        (([1, 2], 1, [1, np.inf]), "finite"),
        (([1, 2], 1, [1, 2, 3]), "same length"),
        (([1, 1], 1, [1, 2]), "more than once"),
        (([1, None], 1, [1, 2]), "missing"),
        (([], 1, []), "empty"),
        (([2, 3], sfa.Beta(1, 1), [1, 1]), "no mass"),
        ((["a", "b"], sfa.Beta(1, 1), [1, 1]), "needs numbers"),
    ],
)
def test_bad_input(arguments, words):
    with pytest.raises((ValueError, TypeError), match=words):
        sfa.bayesbox(*arguments)
