"""BayesFactor: its numbers, words, chains and figures."""

import math
import pickle

import numpy as np
import pytest
from pytest import approx

import pystanfa as sfa
from pystanfa.evidence.record import Effect
from pystanfa.views.evidence_text import factor

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = "$x^$ <b>" + " a very long name" * 6


def make(log, **fields):
    return sfa.BayesFactor(
        **{"log": log, "error": 0.0, "method": "exact", "h1": "a", "h0": "b"} | fields
    )


@pytest.mark.parametrize(
    ("bf10", "bound", "label"),
    [
        (1, None, "no evidence either way"),
        (3, None, "weak evidence for H1"),
        (3.01, None, "moderate evidence for H1"),
        (1 / 11, None, "strong evidence for H0"),
        (100, None, "very strong evidence for H1"),
        (1e-9, None, "extreme evidence for H0"),
        (20, "lower", "at least strong evidence for H1"),
        (1e-4, "upper", "extreme evidence for H0"),
        (0.2, "lower", "evidence of unknown direction"),
    ],
)
def test_labels(bf10, bound, label):
    assert make(math.log(bf10), bound=bound).label == label


def test_beyond_the_range_of_floats():
    bf = make(1155 * math.log(10))
    assert (bf.bf10, bf.bf01, bf.prob_h1) == (math.inf, 0, 1)
    assert "BF10 = 1.00 × 10^1155, BF01 = 1.00 × 10^-1155" in str(bf)


def test_printed_factors_read_back():
    for log in np.random.default_rng(0).normal(0, 8, 500):
        mantissa, _, exponent = factor(log).replace(",", "").partition(" × 10^")
        assert float(mantissa) * 10.0 ** int(exponent or 0) == approx(math.exp(log), rel=0.0051)


def test_a_bound_prints_as_one():
    assert "BF10 > 20.0, BF01 < 0.0500" in str(make(math.log(20), bound="lower"))


def test_a_refusal_keeps_the_probability():
    bf = make(math.nan, refusal="the prior is vague.", h1_mass=0.25)
    assert bf.prob_h1 == 0.25 and "25.0%" in str(bf) and "the prior is vague" in str(bf)
    for name in ("log_bf10", "bf10", "bf01", "label"):
        with pytest.raises(ValueError, match="vague"):
            getattr(bf, name)


def test_chains():
    ab = make(1.0, error=0.03, h1="A", h0="B", models=("a", "b"), data_id="d")
    bc = make(0.5, error=0.04, h1="B", h0="C", models=("b", "c"), data_id="d", bound="lower")
    for ac in (ab * bc, bc * ab, ab / (1 / bc)):
        assert (ac.log_bf10, ac.error, ac.h1, ac.h0, ac.bound) == (
            1.5,
            approx(0.05),
            "A",
            "C",
            "lower",
        )
    with pytest.raises(ValueError, match="different models"):
        ab * ab
    with pytest.raises(ValueError, match="data"):
        ab * make(0.5, models=("b", "c"), data_id="other")
    with pytest.raises(ValueError, match="cannot be chained"):
        ab * make(0.5)
    with pytest.raises(ValueError, match="undetermined"):
        bc / bc
    with pytest.raises(TypeError):
        ab * 2


def test_default_tests_chain_through_their_null():
    above, below = (sfa.binom_test_bf(2, 2, alternative=side) for side in ("greater", "less"))
    assert (above / below).bf10 == approx(7)  # The integrals of theta^2 are 7/24 and 1/24.
    with pytest.raises(ValueError, match="different models"):
        above / sfa.binom_test_bf(2, 2, p=0.4)


def awkward_t(**options):
    return sfa.t_test_bf(AWKWARD, data={AWKWARD: [0.3, 1.2, 2.2, 0.9, -0.4]}, **options)


def test_names_are_escaped_in_html():
    html = awkward_t()._repr_html_()
    assert "&lt;b&gt;" in html and "<b>" not in html


def test_the_marked_heights_are_the_curves_own():
    for bf in (awkward_t(alternative="less"), sfa.cor_stat_bf(0.3, 20), sfa.binom_test_bf(9, 10)):
        marks, curves = bf.plot().layers[-1].geom.data, bf.plot().data
        for mark in marks.itertuples():
            curve = curves[curves.curve == mark.curve]
            assert np.interp(mark.x, curve.x, curve.density) == approx(mark.density, rel=0.01)
        assert marks.density[0] / marks.density[1] == approx(bf.bf10)


def test_results_survive_saving(tmp_path):
    for bf in (
        awkward_t(null_interval=(-math.inf, 0)),
        sfa.cor_stat_bf([0.1, math.nan], 20),
        sfa.binom_test_bf([1, 0, 1]),
        sfa.contingency_bf([[1, 5, 2], [4, 2, 2]]),
    ):
        bf.save(tmp_path / "bf.nc")
        assert str(sfa.load(tmp_path / "bf.nc")) == str(pickle.loads(pickle.dumps(bf))) == str(bf)


def from_draws():
    prior, draws = np.random.default_rng(0).normal([[0], [1]], [[3], [0.5]], (2, 4000))
    effect = Effect(sfa.Posterior(draws), sfa.Posterior(prior), region=((0.0, math.inf),))
    return make(math.nan, refusal="vague", h1_mass=0.98, effect=effect)


@pytest.mark.parametrize(
    "figure",
    [
        lambda: awkward_t(null_interval=(-0.2, 0.2)).plot(),
        lambda: awkward_t().plot_robustness(),
        lambda: awkward_t().plot_sequential(),
        lambda: sfa.t_stat_bf(1e4, 10**7).plot_robustness(),
        lambda: sfa.t_stat_bf([1, 30, math.nan], 99).plot(),
        lambda: sfa.binom_test_bf(10, 10, prior=sfa.Beta(0.5, 0.5)).plot(),
        lambda: sfa.binom_test_bf(8, 10, prior=sfa.Point(0.75)).plot(),
        lambda: sfa.binom_test_bf([0, 0, 1], p=0).plot_sequential(),
        lambda: make(900.0, h1=AWKWARD).plot(),
        lambda: from_draws().plot(),
    ],
)
def test_figures_render(figure, tmp_path):
    figure().save(tmp_path / "figure.png", dpi=60, verbose=False)
    assert (tmp_path / "figure.png").stat().st_size > 4000
