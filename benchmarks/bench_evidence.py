"""The default Bayes factors against pingouin and R, and the cost of a bridge against its fit."""

import itertools

import numpy as np

import pystanfa as sfa
from benchmarks import peers
from benchmarks.harness import Run, growth, limit, peak_megabytes, timed, versus

MANY = 100_000
R_T_TEST = """
suppressMessages(library(BayesFactor))
run <- function() ttestBF(input$x, input$y)@bayesFactor$bf
answer <- run()
list(answer = answer, seconds = system.time(for (i in 1:200) run())[["elapsed"]] / 200)
"""
MEMORY = """
import numpy as np, pystanfa as sfa
rng = np.random.default_rng(0)
sfa.{test}(rng.uniform(-{reach}, {reach}, {count}), rng.integers(10, 200, {count}))
"""


def single_test():
    x, y = np.random.default_rng(0).normal([[0.4], [0]], 1, (2, 50))

    def ours():
        return sfa.t_test_bf(x, y).log_bf10

    def pingouin():
        return np.log(float(peers.module("pingouin").ttest(x, y).BF10.iloc[0]))

    case = "t_test_bf, 50 per group"
    # pingouin rounds its Bayes factor to three decimals, and its prior's scale to 0.707.
    yield versus(case, "pingouin.ttest", ours, pingouin, tolerance=0.005, target=2, repeats=200)
    yield versus(
        case,
        "R ttestBF",
        ours,
        lambda: Run(**peers.run_r(R_T_TEST, x=x, y=y)),
        tolerance=1e-3,
        repeats=200,
        peer_repeats=3,
        warm_peer=False,
    )


def statistics(test, twin, reach, **options):
    """`reach` keeps to the range in which pingouin's answers are right."""
    rng = np.random.default_rng(0)
    values, sizes = rng.uniform(-reach, reach, MANY), rng.integers(10, 200, MANY)

    def loop():
        function = getattr(peers.module("pingouin"), twin)
        pairs = zip(values.tolist(), sizes.tolist(), strict=True)
        return np.log([function(value, n, **options) for value, n in pairs])

    case = f"{test.__name__}, {MANY:,} statistics"
    yield versus(
        case,
        f"loop over pingouin.{twin}",
        lambda: test(values, sizes).log_bf10,
        loop,
        tolerance=1e-4,
        target=10,
        peer_repeats=2,
        warm_peer=False,
    )
    code = MEMORY.format(test=test.__name__, reach=reach, count=MANY)
    yield limit(f"{case}, peak memory", peak_megabytes(code), "MB", at_most=500)


def sequential():
    x, y = np.random.default_rng(0).normal(0.02, 1, (2, 10_000))
    n = np.arange(4, len(x) + 4)
    cases = {
        "t_test_bf": (lambda: sfa.t_test_bf(x), lambda: sfa.t_stat_bf(x, n)),
        "cor_test_bf": (
            lambda: sfa.cor_test_bf(x, y),
            lambda: sfa.cor_stat_bf(np.tanh(x / n**0.5), n),
        ),
    }
    for name, (test, base) in cases.items():
        yield growth(
            f"{name} and its sequential(), 10,000 values",
            "10,000 statistics",
            lambda test=test: test().sequential(),
            base,
            at_most=3,
            repeats=20,
        )


def bridges():
    for n in (50, 10_000, 1_000_000):
        x, y = np.random.default_rng(0).standard_t(5, (2, n))
        for analysis in (sfa.t_test, sfa.cor_test):
            yield bridge(f"{analysis.__name__}, n = {n:,}", analysis, x, y)
    yield bridge("binom_test, 90 of 100", sfa.binom_test, 90, 100)


def bridge(case, analysis, *data):
    seeds = itertools.count()

    def fit():
        return analysis(*data, seed=next(seeds), progress=False)

    def estimate():
        fresh = fit()  # A fit remembers its estimate.
        return timed(lambda: fresh.marginal_likelihood(method="bridge"))

    return growth(f"bridge estimate, {case}", "the fit", estimate, fit, at_most=1, repeats=3)


def rows():
    yield from single_test()
    yield from statistics(sfa.t_stat_bf, "bayesfactor_ttest", 4, r=0.5**0.5)
    yield from statistics(sfa.cor_stat_bf, "bayesfactor_pearson", 0.7)
    yield from sequential()
    yield from bridges()
