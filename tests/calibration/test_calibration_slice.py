"""A quick, seeded slice of `make calibrate`. It sees only gross faults."""

import pytest

from calibration import defaults, evidence, ranks


@pytest.mark.parametrize(
    "name", ["t test, n = 2,000 (nodes)", "correlation, n = 12", "proportions", "lm, slopes"]
)
def test_ranks_are_uniform(name):
    assert ranks.uniformity(ranks.ranks(name, 24)) > 0.001


def test_a_wrong_model_is_caught():
    assert ranks.uniformity(ranks.ranks(ranks.WRONG, 24)) < 0.001


@pytest.mark.parametrize("name", ["t_test_bf", "cor_test_bf", "binom_test_bf", "contingency_bf"])
def test_bayes_factors_are_calibrated(name):
    assert abs(evidence.calibration(name, 600, n_jobs=1)["z against truth"]) < 3.5


def test_a_biased_bayes_factor_is_caught(monkeypatch):
    class Tripled:
        def __init__(self, rng, h1):
            self.log_bf10 = evidence.default_t(rng, h1).log_bf10 + 1.1

    monkeypatch.setitem(evidence.ROUTES, "t_test_bf", Tripled)
    assert evidence.calibration("t_test_bf", 600, n_jobs=1)["z against truth"] > 3.5


@pytest.mark.parametrize("name", defaults.ANALYSES)
def test_defaults_cope_with_realistic_data(name):
    tally, faults = defaults.outcomes(name, 4)
    assert tally["sound"] and not faults
