"""The default Bayes factors from their textbook integrals, in mpmath or on plain dense grids."""

import mpmath as mp
import numpy as np
from scipy import special, stats

precise = mp.workdps(30)
HALF = mp.mpf(1) / 2


def log_integral(log_f, points):
    """Gauss-Legendre between the points, scaled by the highest value at any of them."""
    top = max(map(log_f, points))
    area = mp.quad(lambda x: mp.exp(log_f(x) - top), points, method="gauss-legendre", maxdegree=3)
    return top + mp.log(area)


def log_peak_integral(log_f, low, high):
    """For one peak: find it, then step outwards in doubling steps until the mass is gone."""
    low, high = left, right = mp.mpf(low), mp.mpf(high)
    for _ in range(70):
        a, b = (2 * left + right) / 3, (left + 2 * right) / 3
        left, right = (a, right) if log_f(a) < log_f(b) else (left, b)
    points, top = [left], log_f(left)
    for sign, end in ((-1, low), (1, high)):
        step, x = mp.mpf(2) ** -34, left
        while x != end and log_f(x) > top - 35:
            x = min(max(left + sign * step, low), high)
            if x == end or step > 0.3 or log_f(x) < top - 0.1:
                points.append(x)
            step *= 2
    return log_integral(log_f, sorted(set(points)))


def log_beta_cdf(x, a, b):
    """The continued fraction 8.17.22 of the NIST Digital Library of Mathematical Functions."""
    if x > (a + 1) / (a + b + 2):
        return mp.log(-mp.expm1(log_beta_cdf(1 - x, b, a)))
    value, c, d, j, change = mp.mpf(1), mp.mpf(1), mp.mpf(0), 0, 0
    while abs(change - 1) > 1e-17:
        change = 1
        for odd in (True, False):
            m = j if odd else j + 1
            top = -(a + m) * (a + b + m) if odd else m * (b - m)
            term = top * x / ((a + 2 * m) * (a + 2 * m + (1 if odd else -1)))
            d, c = 1 / (1 + term * d), 1 + term / c
            change *= c * d
        value, j = value * change, j + 1
    return a * mp.log(x) + b * mp.log1p(-x) - mp.log(a * mp.beta(a, b) * value)


@precise
def t_cauchy(t, n_eff, df, scale, side):
    """Rouder et al. (2009), equation 1. Given g, the posterior mass of one side is Student's."""
    t, df, spread = mp.mpf(t), mp.mpf(df), n_eff * mp.mpf(scale) ** 2

    def log_f(y):
        v = spread * mp.exp(y)
        ratio = (1 + t * t / (df * (1 + v))) / (1 + t * t / df)
        log = -(mp.log1p(v) + (df + 1) * mp.log(ratio) + y + mp.exp(-y) + mp.log(2 * mp.pi)) / 2
        if not side:
            return log
        tails = log_beta_cdf(ratio, (df + 1) / 2, HALF)
        return log + (tails if side * t < 0 else mp.log(2 - mp.exp(tails)))

    bend = int(max(0, mp.log((1 + t * t) / spread)))
    return float(log_integral(log_f, [*range(-5, bend + 4, 4), bend + 10, bend + 28]))


@precise
def t_normal(t, n_eff, df, mu, sd, low=-mp.inf, high=mp.inf):
    """t = (Z + c) / u with c normal: integrate c in closed form, and then log u by quadrature."""
    t, df, root = mp.mpf(t), mp.mpf(df), mp.sqrt(n_eff)
    mean, variance = mu * root, (sd * root) ** 2

    def log_mass(centre, spread):
        a, b = (low * root - centre) / spread, (high * root - centre) / spread
        return mp.log(mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a))

    def log_f(y):
        x, share = t * mp.exp(y), variance / (1 + variance)
        log = (df + 1) * y - (df * mp.exp(2 * y) + (x - mean) ** 2 / (1 + variance)) / 2
        return log + log_mass(mean + share * (x - mean), mp.sqrt(share))

    null = mp.loggamma((df + 1) / 2) - mp.log(2) - (df + 1) / 2 * mp.log((df + t * t) / 2)
    constant = mp.log1p(variance) / 2 + log_mass(mean, mp.sqrt(variance))
    return float(log_peak_integral(log_f, -40, 12) - constant - null)


def t_any_prior(t, n_eff, df, prior, low=-12, high=12):
    """SciPy's noncentral t density, summed against a frozen SciPy prior cut to low and high."""
    x, weights = special.roots_legendre(20)
    edges = np.linspace(max(low, -12), min(high, 12), 401)
    half = np.diff(edges)[0] / 2
    delta = (edges[:-1, None] + half * (x + 1)).ravel()
    mass = np.tile(weights, 400) * half * prior.pdf(delta)
    mass *= stats.nct.pdf(t, df, delta * np.sqrt(n_eff))
    total = mass.sum() / (prior.cdf(high) - prior.cdf(low)) / stats.t.pdf(t, df)
    return np.log(total), delta, mass / mass.sum()


@precise
def correlation(r, n, kappa, side):
    """Hotelling's (1953) density of r, integrated against the stretched beta prior."""
    r, n, shape = mp.mpf(r), mp.mpf(n), 1 / mp.mpf(kappa)

    def hypergeometric(x):
        if n < 30:
            return mp.hyp2f1(HALF, HALF, n - HALF, x)
        # mpmath's transformation near x = 1 takes minutes at large n, where the series is quick.
        total, term, j = 1, 1, 0
        while term > 1e-18:
            term *= (j + HALF) ** 2 * x / ((n - HALF + j) * (j + 1))
            total, j = total + term, j + 1
        return total

    def log_f(z):
        rho = mp.tanh(z)
        powers = -(n - 1 + 2 * shape) * mp.log(mp.cosh(z)) - (n - 1.5) * mp.log1p(-rho * r)
        return powers + mp.log(hypergeometric((1 + rho * r) / 2))

    integral = log_peak_integral(log_f, 0 if side > 0 else -25, 0 if side < 0 else 25)
    constant = mp.beta(shape, HALF) * hypergeometric(HALF) / (1 + abs(side))
    return float(integral - mp.log(constant))


@precise
def binomial(k, n, p, a, b, side):
    """The conjugate formula, with the posterior and prior masses of one side."""
    p, a, b = mp.mpf(p), mp.mpf(a), mp.mpf(b)

    def log_area(a, b):
        mass = 0 if not side else log_beta_cdf(*((p, a, b) if side < 0 else (1 - p, b, a)))
        return mp.log(mp.beta(a, b)) + mass

    null = k * mp.log(p) + (n - k) * mp.log1p(-p)
    return float(log_area(a + k, b + n - k) - log_area(a, b) - null)


@precise
def table(counts, a, fixed):
    """Each hypothesis's marginal likelihood, from Gunel and Dickey's (1974) priors."""
    if fixed == "columns":
        return table(counts.T, a, "rows")
    (rows, columns), a, total = counts.shape, mp.mpf(a), int(counts.sum())

    def multinomial(values, shape):
        def log_d(shapes):
            return sum(map(mp.loggamma, shapes)) - mp.loggamma(sum(shapes))

        return log_d([shape + int(v) for v in values]) - log_d([shape] * len(values))

    def poisson(shape):
        rate = rows * columns * a / total
        return mp.log(mp.rf(shape, total)) + shape * mp.log(rate / (1 + rate))

    null = multinomial(counts.sum(axis=0), rows * a - rows + 1)
    if fixed == "rows":
        return float(sum(multinomial(row, a) for row in counts) - null)
    null += multinomial(counts.sum(axis=1), columns * a - columns + 1)
    if fixed == "none":
        null += poisson(rows * columns * a - (rows - 1) * (columns - 1))
        null -= poisson(rows * columns * a)
    return float(multinomial(counts.ravel(), a) - null)


def unequal_variances(x, y, prior_pdf, deltas):
    """Sum over delta, log sigma and the share's logit; the flat grand mean integrates out."""
    scale = np.log(np.hypot(x.std(), y.std()))
    log_sigma, logit = np.meshgrid(scale + np.arange(-3, 7, 0.04), np.arange(-14, 14, 0.1))
    shares = special.expit([logit, -logit])
    variances = 2 * np.exp(2 * log_sigma) * shares
    log = 1.5 * np.log(shares).sum(axis=0)
    for values, v in zip((x, y), variances, strict=True):
        log += -(len(values) - 1) / 2 * np.log(v) - len(values) * values.var() / (2 * v)
    error = variances[0] / len(x) + variances[1] / len(y)

    def marginal(delta):
        gap = x.mean() - y.mean() - delta * np.exp(log_sigma)
        return special.logsumexp(log - gap**2 / (2 * error) - np.log(error) / 2)

    ratios = np.exp(np.array([marginal(delta) for delta in deltas]) - marginal(0))
    return np.log(np.trapezoid(ratios * prior_pdf(deltas), deltas))


def robust(groups, prior_pdf, deltas):
    """Sum the full Student t likelihood of one or two groups over every parameter."""
    pooled = np.concatenate([values - np.median(values) for values in groups])
    spread = stats.median_abs_deviation(pooled, scale="normal")
    sigma = spread * np.exp(np.arange(-1.8, 2.2, 0.12))[:, None, None, None]
    excess = np.exp(np.arange(-7, 6, 0.5))[:, None, None]
    nu, middle, signs = 1 + excess, 0, [1]
    if len(groups) == 2:
        centre = np.mean([np.median(values) for values in groups])
        middle, signs = centre + spread * np.arange(-2.5, 2.5, 0.12)[:, None], [0.5, -0.5]
    constant = -np.log(sigma * np.sqrt(nu)) - special.betaln(nu / 2, 0.5)

    def marginal(delta):
        log = np.log(excess) - excess / 29
        for values, sign in zip(groups, signs, strict=True):
            z = (values - middle) / sigma - sign * delta
            log = log + (constant - (nu + 1) / 2 * np.log1p(z * z / nu)).sum(-1, keepdims=True)
        return special.logsumexp(log)

    ratios = np.exp(np.array([marginal(delta) for delta in deltas]) - marginal(0))
    return np.log(np.trapezoid(ratios * prior_pdf(deltas), deltas))


def robust_null(x, y):
    """The log marginal likelihood of one Student t for two distant groups, in their MADs' units."""
    gap = abs(x.mean() - y.mean())
    # A sinh grid around each group, whose weights fade out smoothly towards the other group.
    u = np.linspace(-1, 1, 100) * np.arcsinh(10 * gap)
    centres = np.median(x), np.median(y)
    grids = [centre + 0.3 * np.sinh(u) for centre in centres]
    mu, own = np.concatenate(grids), np.tile(0.3 * np.sinh(u), 2)
    other = mu - np.repeat(centres[::-1], len(u))
    weights = np.tile(0.3 * np.cosh(u) * (u[1] - u[0]), 2) * other**4 / (other**4 + own**4)
    squares = (np.append(x, y) - mu[:, None]) ** 2
    log_sigma = np.arange(-2.5, np.log(gap) + 2, 0.12)[:, None]
    logs = []
    for excess in np.exp(np.arange(-14, 6, 0.5)):
        nu = 1 + excess
        log = -(nu + 1) / 2 * np.log1p(squares / (nu * np.exp(2 * log_sigma[..., None]))).sum(-1)
        log -= squares.shape[1] * (log_sigma + np.log(nu) / 2 + special.betaln(nu / 2, 0.5))
        logs.append(special.logsumexp(log, b=weights) + np.log(excess / 29) - excess / 29)
    mads = np.array([stats.median_abs_deviation(v, scale=1 / 1.4826) for v in (x, y)])
    units = np.log(mads) @ [len(x), len(y)] - np.log(np.mean(mads**2)) / 2
    return special.logsumexp(logs) + np.log(0.12 * 0.5) + units
