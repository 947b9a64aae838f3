"""One model's likelihood of its g's, with the mean, the effects and sigma integrated out.

With V the covariance that the random effects give and P the effects' prior precision, both in
units of sigma^2, it is ``(|V| |P|^-1 |X' V^-1 X + P|)^(-1/2) Q^(-(n - 1) / 2)``, where Q is the
least value of ``(y - X b)' V^-1 (y - X b) + b' P b``.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from pystanfa.evidence.anova.layout import Scales, log_prior
from pystanfa.evidence.anova.strata import Gaps, Strata
from pystanfa.records import Bools, Floats, Ints

_BLOCK = 2**16  # Numbers in one block of matrices, which then stays in the processor's cache.
_REACH = 14.0  # In log g. This far from its expansion, the likelihood loses 6 digits.
_START = 3.0  # How far above the largest effect, in log g, a search starts.


class _Correction(NamedTuple):
    """What missing cells take from the cross-products, linear in the strata's precisions."""

    holes: Floats  # By stratum, pattern, missing cell and missing cell.
    cross: Floats  # By stratum, pattern, missing cell, and subject and column.
    counts: Floats


class Likelihood:
    """The g's are those of the factorial terms, then the covariates', then the random terms'.

    Cross-products lose what is small beside a huge effect. So they are taken of the residuals at
    the log g's in `around`; for log g's far from those, the likelihood is expanded anew.
    """

    def __init__(
        self, strata: Strata, model: Bools, scales: Scales, around: Floats | None = None
    ) -> None:
        layout = strata.layout
        self.strata, self.model, self.scales = strata, model, scales
        factorial = model & ~layout.continuous
        shared = int((model & layout.continuous).any())
        self.n_fixed = int(factorial.sum()) + shared
        self.prior_scales = np.repeat(
            [scales.fixed, scales.covariate, scales.random],
            [self.n_fixed - shared, shared, len(strata.loads) - 1],
        )
        if around is None:
            # From below, a search can stop where sigma or a prior's own mode hides an effect.
            largest = strata.total_ss / strata.n * strata.residual_df / strata.residual_ss
            around = np.full(len(self.prior_scales), _START + np.log1p(largest))
        self.around = around
        owners = layout.owners
        kept = model[owners]
        self._g_of = np.where(factorial, np.cumsum(factorial) - 1, self.n_fixed - 1)[owners[kept]]
        self._widths = np.bincount(self._g_of, minlength=self.n_fixed).astype(float)
        self.basis = model_basis(strata, kept, layout.continuous[owners[kept]])
        self._elsewhere: list[Likelihood] = []
        self._expand()

    def moved(self, around: Floats) -> "Likelihood":
        """The same likelihood, accurate around other log g's."""
        return Likelihood(self.strata, self.model, self.scales, around)

    def _precisions(self, log_g: Floats) -> Floats:
        """Each stratum's inverse variance, in units of sigma^2."""
        weights = np.ones((len(log_g), len(self.strata.loads)))
        weights[:, 1:] /= 1 + self.strata.loads[1:] * np.exp(log_g[:, self.n_fixed :])
        return weights

    def _expand(self) -> None:
        strata, width = self.strata, self.basis.shape[1]
        amplitudes = np.sqrt(self._precisions(self.around[None])[0])
        by_cell = amplitudes[strata.stratum_of, None]
        roots = strata.roots @ self.basis
        filled = [_refill(gaps, self.basis, by_cell) for gaps in strata.gaps]
        self._log_det_holes = sum(log_det for _, log_det in filled)

        ridge = np.eye(width)[1:-1] * np.exp(-self.around[self._g_of, None] / 2)
        weighted = [amplitudes[:, None, None] * roots, *(by_cell * g.rows for g, _ in filled)]
        stacked = np.vstack([*(w.reshape(-1, width) for w in weighted), ridge])
        fit = np.asarray(np.linalg.qr(stacked, mode="r"))
        self._estimate = solve_triangular(fit[:-1, :-1], fit[:-1, -1], check_finite=False)
        to_residual = np.append(-self._estimate, 1)

        roots[..., -1] = roots @ to_residual
        self._grams = roots.mT @ roots
        member = (strata.stratum_of == np.arange(len(roots))[:, None]).astype(float)
        self._corrections = []
        for (rows, holes, counts), _ in filled:
            rows[..., -1] = rows @ to_residual
            for stratum, inside in enumerate(member > 0):
                part = rows[:, :, inside].reshape(-1, width)
                self._grams[stratum] += part.T @ part
            masked = member[:, None, None, :] * holes.mT
            wide = rows.transpose(0, 2, 1, 3).reshape(*holes.shape[:2], -1)
            self._corrections.append(_Correction(masked @ holes, masked @ wide, counts))

    def _factorise(self, log_g: Floats) -> tuple[Floats, Floats]:
        """Cholesky factors of the penalised cross-products, and the logs of |V| |P|^-1."""
        count, width = len(log_g), self.basis.shape[1]
        weights = self._precisions(log_g)
        log_det = log_g[:, : self.n_fixed] @ self._widths - np.log(weights) @ self.strata.sizes
        matrices = _combine(weights, self._grams)
        for holes, cross, counts in self._corrections:
            explained, log_dets = _whiten(_combine(weights, holes), _combine(weights, cross))
            explained = explained.reshape(count, -1, width)
            matrices -= explained.mT @ explained
            log_det += log_dets @ counts
        prior = np.exp(-log_g[:, : self.n_fixed])[:, self._g_of]
        pull = prior * self._estimate[1:]
        matrices.reshape(count, -1)[:, width + 1 : -1 : width + 1] += prior
        matrices[:, -1, 1:-1] -= pull  # Only the lower triangle is read.
        matrices[:, -1, -1] += pull @ self._estimate[1:]
        return np.asarray(np.linalg.cholesky(matrices), dtype=float), log_det + self._log_det_holes

    def _blocks(self, log_g: Floats) -> Iterator[tuple["Likelihood", Ints]]:
        """Rows of log g's that can be factorised at once, with an expansion that is near them."""
        size = self._grams[0].size + sum(one.cross[0].size for one in self._corrections)
        step = max(_BLOCK // size, 4)
        pending, position = np.arange(len(log_g)), 0
        while len(pending):
            if position > len(self._elsewhere):
                self._elsewhere.append(self.moved(log_g[pending[0]].copy()))
            expansion = [self, *self._elsewhere][position]
            beyond = np.abs(log_g[pending] - expansion.around) > _REACH
            far = np.asarray(beyond.any(axis=1) if beyond.any() else np.zeros(len(beyond), bool))
            near, pending, position = pending[~far], pending[far], position + 1
            for start in range(0, len(near), step):
                yield expansion, near[start : start + step]

    def parts(self, log_g: Floats) -> tuple[Floats, Floats]:
        """The log of the product of determinants, and Q, for each row of log g's."""
        log_det, q = np.empty((2, len(log_g)))
        for expansion, rows in self._blocks(log_g):
            log_det[rows], q[rows] = expansion._parts(*expansion._factorise(log_g[rows]))
        return log_det, q

    def _parts(self, factors: Floats, log_det: Floats) -> tuple[Floats, Floats]:
        diagonal = np.diagonal(factors, axis1=1, axis2=2)
        return log_det + 2 * np.log(diagonal[:, :-1]).sum(axis=1), diagonal[:, -1] ** 2

    def log_joint(self, log_g: Floats) -> Floats:
        """The prior density of the log g's times their Bayes factor against the mean alone."""
        log_det, q = self.parts(log_g)
        log_marginal = -0.5 * (log_det + (self.strata.n - 1) * np.log(q))
        prior = log_prior(log_g, self.prior_scales).sum(axis=1)
        return np.asarray(log_marginal - self.strata.log_null + prior)

    def draw(self, log_g: Floats, repeats: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """For each row of log g's, `repeats` draws of all columns' coefficients and of sigma."""
        width = len(self._estimate)
        coefficients, sigmas = (
            np.empty((len(log_g), repeats, width)),
            np.empty((len(log_g), repeats)),
        )
        for expansion, rows in self._blocks(log_g):
            factors, _ = expansion._factorise(log_g[rows])
            chi = np.sqrt(rng.chisquare(self.strata.n - 1, (len(rows), repeats)))
            sigmas[rows] = factors[:, -1, -1:] / chi
            noise = sigmas[rows, None] * rng.standard_normal((len(rows), width, repeats))
            steps = np.linalg.solve(factors[:, :-1, :-1].mT, factors[:, -1, :-1, None] + noise)
            coefficients[rows] = expansion._estimate + steps.mT
        return coefficients.reshape(-1, width) @ self.basis[:-1, :-1].T, sigmas.ravel()


class Restricted(Likelihood):
    """The likelihood times the posterior density at ``contrast @ coefficients / sigma = 0``.

    Its integral over the g's is the marginal likelihood times the posterior density at 0. Given
    the g's that density is Student's t, which adds a term to the determinant and one to Q.
    """

    def __init__(
        self,
        strata: Strata,
        model: Bools,
        scales: Scales,
        contrast: Floats,
        around: Floats | None = None,
    ) -> None:
        super().__init__(strata, model, scales, around)
        self.contrast = contrast

    def prior_scale(self) -> float:
        """The scale of the contrast's Cauchy prior, in units of sigma: a sum over the g's."""
        squares = (self.contrast @ self.basis[:-1, 1:-1]) ** 2
        return float(np.sqrt(np.bincount(self._g_of, squares)) @ self.prior_scales[: self.n_fixed])

    def moved(self, around: Floats) -> "Restricted":
        return Restricted(self.strata, self.model, self.scales, self.contrast, around)

    def _parts(self, factors: Floats, log_det: Floats) -> tuple[Floats, Floats]:
        log_det, q = super()._parts(factors, log_det)
        contrast = self.contrast @ self.basis[:-1, :-1]
        whitened = np.linalg.solve(factors[:, :-1, :-1], contrast)
        variance = np.sum(whitened**2, axis=1)
        mean = contrast @ self._estimate + np.sum(whitened * factors[:, -1, :-1], axis=1)
        return log_det + np.log(2 * np.pi * variance), q + mean**2 / variance


def model_basis(strata: Strata, kept: Bools, continuous: Bools) -> Floats:
    """Maps all columns to the model's: its own, with the covariates centred and whitened."""
    basis = np.eye(len(kept) + 2)[:, np.concatenate([[True], kept, [True]])]
    if continuous.any():
        at = np.flatnonzero(np.append(True, continuous))
        root = np.linalg.qr(strata.root @ basis[:, at], mode="r")
        basis[:, at[1:]] = basis[:, at] @ np.linalg.inv(root)[:, 1:] * np.sqrt(strata.n)
    return basis


def _refill(gaps: Gaps, basis: Floats, amplitudes: Floats) -> tuple[Gaps, float]:
    """Fill missing cells with their predictions, and make their indicators orthonormal.

    Neither changes the likelihood, but for the log determinant that is also returned.
    """
    directions, triangle = np.linalg.qr(amplitudes * gaps.holes)
    holes = gaps.holes @ np.linalg.inv(triangle)
    rows = gaps.rows @ basis
    rows -= holes[:, None] @ (directions.mT[:, None] @ (amplitudes * rows))
    log_dets = 2 * np.log(np.abs(np.diagonal(triangle, axis1=1, axis2=2))).sum(axis=1)
    return Gaps(rows, holes, gaps.counts), float(log_dets @ gaps.counts)


def _combine(weights: Floats, by_stratum: Floats) -> Floats:
    flat = by_stratum.reshape(len(by_stratum), -1)
    return np.asarray(np.dot(weights, flat)).reshape(len(weights), *by_stratum.shape[1:])


def _whiten(matrices: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """``L^-1 columns`` and the log determinants, for the Cholesky factors L of `matrices`."""
    factors = np.sqrt(matrices) if matrices.shape[-1] == 1 else np.linalg.cholesky(matrices)
    # NumPy's solve would call LAPACK once a matrix, and these are many and tiny.
    for i in range(factors.shape[-1]):
        if i:
            columns[..., i : i + 1, :] -= factors[..., i : i + 1, :i] @ columns[..., :i, :]
        columns[..., i, :] /= factors[..., i, i, None]
    return columns, 2 * np.log(np.diagonal(factors, axis1=-2, axis2=-1)).sum(axis=-1)
