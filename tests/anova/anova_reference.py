"""Simulated designs, and their Bayes factors by a slow route that shares no code with pystanfa.

It builds the n x n covariance of Rouder et al. (2012) from each term's kernel, with no basis,
strata or sufficient statistics. It integrates over the log g's on a grid, or by plain Monte Carlo.
"""

import itertools

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats


def simulate(levels, n, *, within=0, missing=0.0, effect=0.5, subject_sd=1.0, seed=0):
    """Factors a, b, ... with `n` rows a cell. The last `within` of them vary within `id`."""
    rng = np.random.default_rng(seed)
    cells = np.indices(levels).reshape(len(levels), -1).T.repeat(n, axis=0)
    data = pd.DataFrame(cells, columns=list("abcdef"[: len(levels)])).map("L{}".format)
    y = effect * cells[:, 0] * (1 + cells[:, -1] / 2) + rng.normal(size=len(cells))
    if within:
        keys = np.column_stack([cells[:, :-within], np.arange(len(cells)) % n])
        data["id"] = who = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        intercepts, slopes = rng.normal(size=(2, who.max() + 1))
        y += subject_sd * intercepts[who] + 0.5 * slopes[who] * cells[:, -1]
    return data.assign(y=y)[rng.random(len(y)) >= missing].reset_index(drop=True)


def _kernel(data, term):
    """X X' of a term: a fixed factor gives 1{same level} - 1/k, and `id` 1{same subject}."""
    kernel = 1.0
    for name in term.split(":"):
        values = data[name].to_numpy()
        kernel = kernel * ((values[:, None] == values) - (name != "id") / data[name].nunique())
    return kernel


class SlowModel:
    """The terms, covariates' columns and random terms of one model of the column `y`."""

    def __init__(self, data, terms=(), *, covariates=None, random=(), scales=(0.5, 1, 2**0.5 / 4)):
        kernels = [_kernel(data, term) for term in [*terms, *random]]
        self.scales = [scales[0]] * len(terms) + [scales[1]] * len(random)
        if covariates is not None:
            x = np.reshape(covariates, (len(data), -1))
            x = x - x.mean(axis=0)
            kernels.append(len(x) * x @ np.linalg.pinv(x))
            self.scales.append(scales[2])
        # A flat prior on the mean leaves the likelihood of the contrasts.
        contrasts = linalg.null_space(np.ones((1, len(data))))
        self.kernels = np.array([contrasts.T @ kernel @ contrasts for kernel in kernels])
        self.y = contrasts.T @ data.y.to_numpy()

    def log_joint(self, log_g):
        """The Bayes factor against the mean alone, given the g's, times the prior of their logs."""
        out, df = [], len(self.y)
        for part in np.array_split(log_g, 1 + len(log_g) // 500):
            covariance = np.eye(df) + np.tensordot(np.exp(part), self.kernels, 1)
            share = np.linalg.solve(covariance, self.y) @ self.y / (self.y @ self.y)
            out.append(-np.linalg.slogdet(covariance)[1] / 2 - df / 2 * np.log(share))
        prior = stats.invgamma.logpdf(np.exp(log_g), 0.5, scale=np.square(self.scales) / 2) + log_g
        return np.concatenate(out) + prior.sum(axis=1)

    def on_grid(self, step=0.4, top=18.0):
        """The log Bayes factor by the trapezoid rule on a full grid."""
        axes = [np.arange(2 * np.log(scale) - 4.5, top, step) for scale in self.scales]
        grid = np.array(list(itertools.product(*axes)))
        return special.logsumexp(self.log_joint(grid)) + len(axes) * np.log(step)

    def by_sampling(self, count=40_000, seed=0):
        """The log Bayes factor and its standard error, from a t proposal fitted to pilot runs."""
        rng, dim = np.random.default_rng(seed), len(self.scales)
        found = optimize.minimize(lambda u: -self.log_joint(u[None])[0], np.zeros(dim))
        centre, shape = found.x, np.eye(dim)
        for size in (count // 10, count // 10, count):
            proposal = stats.multivariate_t(centre, shape, df=6, seed=rng)
            points = proposal.rvs(size).reshape(size, dim)
            logs = self.log_joint(np.minimum(points, 25)) - proposal.logpdf(points)
            weights = np.exp(logs - logs.max())
            centre = np.average(points, axis=0, weights=weights)
            shape = np.cov(points.T, aweights=weights)
        return logs.max() + np.log(weights.mean()), stats.sem(weights) / weights.mean()
