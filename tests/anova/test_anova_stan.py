"""The posterior against Stan, which samples every effect of a design coded here from scratch."""

from functools import reduce
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import pystanfa as sfa
from pystanfa.posterior.diagnostics import mean_ess
from toolchain.cmdstan import CmdStan
from toolchain.programs import compile_program

DRAWS = 20_000


@pytest.fixture(scope="module")
def program():
    source = Path(__file__).with_name("anova_model.stan")
    return cmdstanpy.CmdStanModel(exe_file=compile_program(CmdStan.find(), source)[0])


def code(data, term, subject=None):
    """A term's columns, and the map from its coefficients to its effects by cell."""
    bases, indicators = [], []
    for name in term.split(":"):
        indicators.append(pd.get_dummies(data[name]).to_numpy(float))
        k = indicators[-1].shape[1]
        bases.append(np.eye(k) if name == subject else linalg.null_space(np.ones((1, k))))
    basis = reduce(np.kron, bases)
    return reduce(lambda a, b: linalg.khatri_rao(a.T, b.T).T, indicators) @ basis, basis


def sample(program, folder, y, blocks, scales):
    """Draws by chain and iteration of mu, sigma and g, and of each block's coefficients."""
    group = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    data = {"y": y, "X": np.hstack(blocks), "group": group + 1, "r": scales}
    fit = program.sample(
        data | {"N": len(y), "P": len(group), "G": len(blocks)},
        chains=2, iter_sampling=4000, seed=1, adapt_delta=0.95, show_progress=False,
        output_dir=folder,
    )  # fmt: skip
    assert fit.divergences.sum() <= 4
    draws = {name: v.reshape(2, 4000, *v.shape[1:]) for name, v in fit.stan_variables().items()}
    return draws, [draws["theta"][..., group == i] for i in range(len(blocks))]


def check(ours, theirs):
    """The mean, and the mass below three quantiles, within 4.5 Monte Carlo errors."""
    for statistic in [
        lambda x: x,
        *(lambda x, q=q: 1.0 * (x < q) for q in ours.quantile([0.05, 0.5, 0.95])),
    ]:
        a, b = statistic(ours.values), statistic(theirs)
        error = np.sqrt(a.var() / mean_ess(a) + b.var() / mean_ess(b))
        assert abs(a.mean() - b.mean()) < 4.5 * error, ours.name


def check_effects(posterior, term, coefficients, basis):
    names = [name for name in posterior if name.startswith(f"{term}[")]
    for name, row in zip(names, basis, strict=True):
        check(posterior[name], coefficients @ row)


def test_unbalanced_with_covariates(program, tmp_path):
    cars, terms = sfa.load_example("mtcars"), ["cyl", "am", "cyl:am"]
    result = sfa.anova("mpg ~ cyl * am + wt + hp", cars, covariates=["wt", "hp"])
    posterior = result.posterior("cyl * am + wt + hp", draws=DRAWS)
    columns, bases = zip(*(code(cars, term) for term in terms), strict=True)
    centred = (cars[["wt", "hp"]] - cars[["wt", "hp"]].mean()).to_numpy()
    root = linalg.sqrtm(np.linalg.inv(centred.T @ centred / len(cars)))
    blocks = [*columns, centred @ root]
    draws, theta = sample(program, tmp_path, cars.mpg, blocks, [0.5] * 3 + [2**0.5 / 4])

    for term, coefficients, basis in zip(terms, theta, bases, strict=False):
        check_effects(posterior, term, coefficients, basis)
    for name, row in zip(["wt", "hp"], root, strict=True):
        check(posterior[name], theta[3] @ row)
    check(posterior["mu"], draws["mu"])
    check(posterior["sigma"], draws["sigma"])
    row = np.flatnonzero((cars.cyl == 8) & (cars.am == 1))[0]
    cell = draws["mu"] + sum(t @ x[row] for t, x in zip(theta, columns, strict=False))
    check(posterior["mean[8,1]"], cell)
    explained = (draws["theta"] @ np.hstack(blocks).T).var(axis=2, ddof=1)
    check(posterior["r2"], explained / (explained + draws["sigma"] ** 2))


def test_random_slopes_with_missing_cells(program, tmp_path):
    data = sfa.load_example("puzzles").drop([0, 13, 17, 29])
    terms = ["shape", "color", "shape:color", "ID", "ID:shape", "ID:color"]
    result = sfa.anova("RT ~ shape * color", data, subject="ID")
    posterior = result.posterior("shape * color", draws=DRAWS)
    columns, bases = zip(*(code(data, term, "ID") for term in terms), strict=True)
    draws, theta = sample(program, tmp_path, data.RT, columns, [0.5] * 3 + [1] * 3)

    for term, coefficients, basis in zip(terms[:3], theta, bases, strict=False):
        check_effects(posterior, term, coefficients, basis)
    check(posterior["mu"], draws["mu"])
    check(posterior["sigma"], draws["sigma"])
    variances = draws["sigma"][..., None] ** 2 * draws["g"][..., 3:]
    for index, term in enumerate(terms[3:]):
        check(posterior[f"sd_{term}"], np.sqrt(variances[..., index]))
    fixed = (np.concatenate(theta[:3], axis=2) @ np.hstack(columns[:3]).T).var(axis=2, ddof=1)
    random = variances @ [np.sum(x[0] ** 2) for x in columns[3:]]
    check(posterior["r2"], (fixed + random) / (fixed + random + draws["sigma"] ** 2))
    check(posterior["r2_fixed"], fixed / (fixed + random + draws["sigma"] ** 2))
