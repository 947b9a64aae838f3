"""Default settings on data like researchers' own: do they crash, collapse or fail to converge?"""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import pystanfa as sfa
from calibration.runs import simulate

OUTCOMES = ("sound", "refused", "ConvergenceError", "collapse", "crash")


def size(rng, least, most=10_000):
    return int(np.exp(rng.uniform(np.log(least), np.log(most + 1))))


def measure(rng, latent):
    """Normal scores, recorded as one of the kinds of measurement that studies collect."""
    match rng.integers(7):
        case 0:  # A rating scale, often at its ceiling.
            points = rng.choice([5, 7, 11])
            return np.clip(np.round(points * (rng.uniform(0.4, 1) + 0.2 * latent)), 1, points)
        case 1:  # Reaction times, to the millisecond or to a screen's frame.
            tick = rng.choice([1, 10, 16.7])
            return tick * np.round((250 + np.exp(5.3 + 0.5 * latent)) / tick)
        case 2:  # Skewed, as incomes are.
            return np.exp(rng.uniform(0.5, 2) * latent) * 10 ** rng.uniform(-3, 5)
        case 3:  # A few slips of the decimal point.
            slips = np.where(rng.uniform(size=latent.shape) < 0.04, rng.choice([10, 100]), 1)
            return np.round(50 + 10 * latent, 1) * slips
        case 4:  # Counts, many of them 0.
            return stats.poisson.ppf(stats.norm.cdf(latent.clip(-6, 6)), rng.choice([0.5, 2, 8]))
        case 5:  # Two populations.
            return latent + rng.uniform(3, 8) * (latent > rng.uniform(0, 1))
    return 100 + 15 * latent


def collapsed(scale, values):
    """Whether an estimated scale is under a hundredth of that of the data's central half."""
    low, high = np.quantile(values, [0.25, 0.75], method="nearest")
    gaps = np.diff(np.unique(values))
    return scale < 0.01 * ((high - low) or np.sort(gaps)[0] * min(1, 10 / np.sqrt(len(values))))


def samples(rng):
    n, kind = size(rng, 3), rng.choice(["one", "paired", "two"])
    shared = rng.standard_normal(n) * (kind == "paired")
    x, y = measure(
        rng,
        (shared + rng.standard_normal((2, n)) + [[rng.normal(0, 0.5)], [0]])
        / np.sqrt(1 + (kind == "paired")),
    )
    if kind == "two":
        y = y[: max(3, int(n * rng.uniform(0.4, 1)))]
    return x, None if kind == "one" else y, kind == "paired"


def pairs(rng):
    rho = np.tanh(rng.normal(0, 1.2))
    latent = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], size(rng, 4)).T
    return measure(rng, latent) if rng.uniform() < 0.5 else [measure(rng, row) for row in latent]


def tallies(rng, groups):
    totals = np.array([size(rng, 3) for _ in range(groups)])
    return rng.binomial(totals, rng.beta(0.5, 0.5)), totals


def study(rng):
    """Subjects in two groups under three conditions, with rows missing at times."""
    subjects, trials = size(rng, 4, 200), size(rng, 1, 16)
    who, condition = np.divmod(np.arange(subjects * 3 * trials) // trials, 3)
    own = rng.standard_normal((2, subjects)) * rng.choice([0, 0.3, 1], (2, 1))
    latent = (
        own[0, who] + (0.2 + 0.5 * own[1, who]) * (condition - 1) + rng.standard_normal(len(who))
    )
    data = pd.DataFrame(
        {"id": who, "group": who % 2, "time": condition, "y": measure(rng, latent / latent.std())}
    )
    return data.sample(frac=rng.choice([1, 0.95]), random_state=rng)


def t_test(rng):
    x, y, paired = samples(rng)
    fit = sfa.t_test(x, y, paired=paired, progress=False)
    groups = (
        {"sigma_diff": np.round(x - y, 9)}
        if paired
        else {"sigma": x}
        if y is None
        else {"sigma_x": x, "sigma_y": y}
    )
    return any(collapsed(fit[name].median(), values) for name, values in groups.items())


def cor_test(rng):
    x, y = pairs(rng)
    fit = sfa.cor_test(x, y, progress=False)
    on_a_line = abs(fit["rho"].median()) > 0.9999 and abs(np.corrcoef(x, y)[0, 1]) < 0.99 > abs(
        stats.spearmanr(x, y)[0]
    )
    return (
        on_a_line
        or collapsed(fit["sigma[1]"].median(), x)
        or collapsed(fit["sigma[2]"].median(), y)
    )


def misses(posterior, exact):
    """Whether draws are far from a posterior that is known exactly."""
    return max(abs(posterior.prob(below=exact.ppf(q)) - q) for q in (0.05, 0.5, 0.95)) > 0.05


def binom_test(rng):
    (count,), (total,) = tallies(rng, 1)
    return misses(sfa.binom_test(count, total)["theta"], stats.beta(count + 1, total - count + 1))


def prop_test(rng):
    counts, totals = tallies(rng, rng.integers(2, 7))
    return misses(
        sfa.prop_test(counts, totals)["theta[1]"],
        stats.beta(counts[0] + 1, totals[0] - counts[0] + 1),
    )


def poisson_test(rng):
    exposures = 10 ** rng.uniform(-1, 4, rng.integers(1, 3))
    counts = rng.poisson(exposures * 10 ** rng.uniform(-3, 1))
    fit = sfa.poisson_test(counts, exposures)
    return misses(fit[fit.parameters[0]], stats.gamma(counts[0] + 0.5, scale=1 / exposures[0]))


def lm(rng):
    data = study(rng)
    formula = rng.choice(
        [
            "y ~ time",
            "y ~ group * C(time)",
            "y ~ group + time + (1 | id)",
            "y ~ time + (1 + time | id)",
        ]
    )
    family = "student" if "|" not in formula and rng.uniform() < 0.3 else "gaussian"
    fit = sfa.lm(str(formula), data, family=family, progress=False)
    return collapsed(fit["sigma"].median(), data.y)


def anova(rng):
    subject = "id" if rng.uniform() < 0.5 else None
    return not np.isfinite(
        sfa.anova("y ~ group * time", study(rng), subject=subject).effects().log_bf_incl
    ).all()


def t_test_bf(rng):
    x, y, paired = samples(rng)
    bf = sfa.t_test_bf(x, y, paired=paired, alternative=str(rng.choice(["two-sided", "less"])))
    return not np.isfinite([bf.log_bf10, bf.posterior.median()]).all()


def cor_test_bf(rng):
    bf = sfa.cor_test_bf(*pairs(rng), alternative=str(rng.choice(["two-sided", "less"])))
    return not np.isfinite([bf.log_bf10, bf.posterior.median()]).all()


def count_bfs(rng):
    counts, totals = tallies(rng, 3)
    bfs = (
        sfa.binom_test_bf(counts[0], totals[0]),
        sfa.contingency_bf(np.column_stack([counts, totals - counts])),
    )
    return not np.isfinite([bf.log_bf10 for bf in bfs]).all()


ANALYSES = {
    each.__name__: each
    for each in (
        t_test,
        cor_test,
        binom_test,
        prop_test,
        poisson_test,
        lm,
        anova,
        t_test_bf,
        cor_test_bf,
        count_bfs,
    )
}

# What a sound refusal says: the data have no spread, lie on a line, or defeat a forced Student t.
_REFUSALS = ("constant", "perfect", "collapse", "exactly", "empty")


def attempt(analysis, rng):
    """One data set's outcome, and the message of any error."""
    try:
        return "collapse" if analysis(rng) else "sound", ""
    except sfa.ConvergenceError as error:
        return "ConvergenceError", str(error)
    except Exception as error:
        is_refusal = type(error) is ValueError and any(word in str(error) for word in _REFUSALS)
        return "refused" if is_refusal else "crash", repr(error)


def outcomes(name, count, n_jobs=-1):
    """How often each outcome occurred, and the index and message of each that is a fault."""
    results = simulate(name, partial(attempt, ANALYSES[name]), count, n_jobs)
    tally = Counter(outcome for outcome, _ in results)
    faults = [(i, *result) for i, result in enumerate(results) if result[0] not in OUTCOMES[:2]]
    return {outcome: tally[outcome] for outcome in OUTCOMES}, faults
