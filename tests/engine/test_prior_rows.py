"""Stan's density of each prior, under each of its transforms, against SciPy's."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import pystanfa as sfa
from pystanfa.engine.density import Density
from pystanfa.engine.prior_rows import Guess, place
from pystanfa.engine.programs import Problem

FAMILIES = [
    (sfa.Normal(0.3, 2), stats.norm(0.3, 2)),
    (sfa.StudentT(4, 0.5, 0.7), stats.t(4, 0.5, 0.7)),
    (sfa.Cauchy(0.2, 0.5), stats.cauchy(0.2, 0.5)),
    (sfa.Beta(0.6, 2.5), stats.beta(0.6, 2.5)),
    (sfa.Gamma(0.7, 3), stats.gamma(0.7, scale=1 / 3)),
    (sfa.Exponential(2), stats.expon(scale=0.5)),
    (sfa.Uniform(-1, 2), stats.uniform(-1, 3)),
]


@pytest.mark.parametrize(
    "options", [{"guess": None}, {"guess": Guess(0.4, 0.2), "shift": 0.25, "scale": 4, "knee": 0.5}]
)
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0.1, np.inf), (-np.inf, 0.8), (0.1, 0.8)])
@pytest.mark.parametrize(("prior", "exact"), FAMILIES)
def test_mass_between_any_two_points(prior, exact, bounds, options):
    row = place(prior.truncated(*bounds), **options).row
    data = {"K": 1, "count": [0], "total": [1], "is_binomial": 0, "priors": [row], "prior_only": 1}
    density = Density(Problem("counts", data))
    u = np.linspace(-2, 1.5, 401)[:, None]
    ends = (
        options.get("shift", 0)
        + options.get("scale", 1) * density.constrain(u)["theta"][[0, -1], 0]
    )
    expected = np.diff(exact.cdf(ends))[0] / np.diff(exact.cdf(bounds))[0]
    assert integrate.simpson(np.exp(density.log_density(u)), x=u[:, 0]) == approx(
        expected, rel=1e-6
    )
