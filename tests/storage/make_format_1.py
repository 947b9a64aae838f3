"""Write a small saved result of each type into format_1/, with some numbers that it must give.

Files that exist are left alone: they stand for the files that users hold.
"""

import json
from pathlib import Path

import numpy as np

import pystanfa as sfa

FOLDER = Path(__file__).with_name("format_1")

TEETH = (
    sfa.load_example("toothgrowth")
    .replace({"OJ": "Saft/Ä", "VC": "$5 <b>"})
    .assign(id=np.tile(np.arange(10), 6), long=lambda data: data.len > 19)
)
X, Y = TEETH.len[:10].to_numpy(), TEETH.len[30:40].to_numpy()
FEW = {"draws": 200}


def _priors():
    return {
        "mu_x": sfa.Normal(10, 10),
        "mu_y": sfa.StudentT(4, 10, 10),
        "sigma_x": sfa.Cauchy(0, 5, upper=100),
        "sigma_y": sfa.Gamma(2, 0.5),
        "nu": sfa.Point(5),
    }


def _regression():
    return sfa.lm("len ~ supp + log(dose)", TEETH, **FEW)


def _proportions():
    return sfa.prop_test("long ~ supp", data=TEETH, success=True, sample_prior=True, **FEW)


MAKERS = {
    "t_test": lambda: sfa.t_test("len ~ supp", data=TEETH, **FEW),
    "t_test_priors": lambda: sfa.t_test(X, Y, priors=_priors(), **FEW),
    "t_test_paired": lambda: sfa.t_test(X, Y, paired=True, **FEW),
    "cor_test": lambda: sfa.cor_test("len", "id", data=TEETH, **FEW),
    "binom_test": lambda: sfa.binom_test(9, 10, prior=sfa.Uniform(0.2, 1), **FEW),
    "prop_test": _proportions,
    "poisson_test": lambda: sfa.poisson_test([10, 20], [2, 3], prior=sfa.Exponential(0.1), **FEW),
    "lm": _regression,
    "lm_mixed": lambda: sfa.lm("len ~ dose + (1 + dose | id)", TEETH, **FEW),
    "least_squares": lambda: _regression().classical(),
    "loo": lambda: _regression().loo(),
    "posterior": lambda: sfa.Posterior(TEETH.len),
    "classical": lambda: _proportions().classical(),
    "ppc": lambda: _proportions().ppc(np.max),
    "marginal_likelihood": lambda: _proportions().marginal_likelihood(),
    "equality": lambda: _proportions().hypothesis("theta[1] = theta[2]"),
    "inequality": lambda: _proportions().hypothesis("theta[1] > theta[2]"),
    "t_test_bf": lambda: sfa.t_test_bf(X, Y),
    "t_test_bf_robust": lambda: sfa.t_test_bf(X, Y, robust=True),
    "t_stat_bf": lambda: sfa.t_stat_bf([1, 2], 20),
    "cor_test_bf": lambda: sfa.cor_test_bf(X, Y),
    "binom_test_bf": lambda: sfa.binom_test_bf("long", data=TEETH, success=True),
    "contingency_bf": lambda: sfa.contingency_bf("long ~ supp", data=TEETH),
    "bayesbox": lambda: sfa.bayesbox([0.2, 0.5, 0.8], 1, [0.1, 0.3, 0.6]),
    "anova": lambda: sfa.anova("len ~ supp * dose", TEETH),
    "anova_within": lambda: sfa.anova("len ~ dose", TEETH, subject="id"),
    "anova_posterior": lambda: sfa.anova("len ~ supp", TEETH).posterior(**FEW),
}

_HEADLINES = ("log", "elpd", "pvalue", "median", "effects", "summary", "table")


def numbers(result):
    """The main numbers of any result, flat."""
    value = next(getattr(result, name) for name in _HEADLINES if hasattr(result, name))
    value = value() if callable(value) else value
    if hasattr(value, "columns"):
        value = value[next(c for c in ("median", "log_bf_incl", "post") if c in value)]
    return np.ravel(value).tolist()


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, make in MAKERS.items():
        if not (path := FOLDER / f"{name}.nc").exists():
            result = make()
            result.save(path)
            path.with_suffix(".json").write_text(json.dumps(numbers(result)) + "\n")
