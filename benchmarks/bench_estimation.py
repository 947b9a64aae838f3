"""The t test and the correlation against the same models in plain Stan, nutpie and JAGS."""

import io
import subprocess
import sys
import tempfile

import numpy as np
from arviz_stats.base import array_stats

import pystanfa as sfa
from benchmarks import peers
from benchmarks.harness import Run, growth, limit, peak_megabytes, timed, versus

JAGS = {
    "t_test": """model {
      for (i in 1:n_x) { x[i] ~ dt(mu_x, pow(sigma_x, -2), nu) }
      for (i in 1:n_y) { y[i] ~ dt(mu_y, pow(sigma_y, -2), nu) }
      mu_x ~ dnorm(centre, pow(1000 * spread, -2))
      mu_y ~ dnorm(centre, pow(1000 * spread, -2))
      sigma_x ~ dunif(spread / 1000, spread * 1000)
      sigma_y ~ dunif(spread / 1000, spread * 1000)
      excess ~ dexp(1 / 29)
      nu <- excess + 1
      mu_diff <- mu_x - mu_y
    }""",
    "correlation": """model {
      for (i in 1:n) { pairs[i, 1:2] ~ dmt(mu, precision, nu) }
      for (k in 1:2) {
        mu[k] ~ dnorm(centre[k], pow(1000 * spread[k], -2))
        sigma[k] ~ dunif(spread[k] / 1000, spread[k] * 1000)
        precision[k, k] <- pow(sigma[k], -2) / (1 - rho^2)
      }
      precision[1, 2] <- -rho / (sigma[1] * sigma[2] * (1 - rho^2))
      precision[2, 1] <- precision[1, 2]
      rho ~ dunif(-1, 1)
      excess ~ dexp(1 / 29)
      nu <- excess + 1
    }""",
}
RUN_JAGS = """
suppressMessages(library(rjags))
inits <- lapply(1:4, function(k) c(input$inits, .RNG.name = "base::Super-Duper", .RNG.seed = k))
seconds <- system.time({
  model <- jags.model(textConnection(input$model), input$data, inits,
                      n.chains = 4, n.adapt = 500, quiet = TRUE)
  update(model, 500, progress.bar = "none")
  draws <- coda.samples(model, input$parameter, 2500, progress.bar = "none")
})[["elapsed"]]
list(seconds = seconds, draws = lapply(draws, as.vector))
"""


class Case:
    """One analysis on heavy-tailed data of size `n`, by each contender. `ess` goes to ArviZ."""

    def __init__(self, program, n, **ess):
        self.program, self.ess = program, ess
        x, y = np.random.default_rng(n).standard_t(5, (2, n))
        if program == "t_test":
            self.x, self.y, self.parameter = 100 + 15 * x, 95 + 12 * y, "mu_diff"
            both = np.concatenate([self.x, self.y])
            self.data = {"n_x": n, "n_y": n, "x": self.x, "y": self.y}
            self.data |= {"centre": np.median(both), "spread": both.std()}
            self.inits = {"mu_x": 100, "mu_y": 95, "sigma_x": 15, "sigma_y": 12}
        else:
            self.x, self.y, self.parameter = 100 + 15 * x, 50 + 6 * x + 8 * y, "rho"
            pairs = np.column_stack([self.x, self.y])
            self.data = {"n": n, "pairs": pairs}
            self.data |= {"centre": np.median(pairs, axis=0), "spread": pairs.std(axis=0)}
            self.inits = {"rho": 0.6, "mu": [100, 50], "sigma": [15, 10]}
        self.seeds = iter(range(1, 10_000))

    def fit(self):
        analysis = sfa.t_test if self.program == "t_test" else sfa.cor_test
        return analysis(self.x, self.y, seed=next(self.seeds), progress=False)

    def ours(self):
        run = timed(lambda: self.fit()[self.parameter].values)
        return self.measured(run.answer, run.seconds)

    def stan(self, length):
        model = peers.plain_stan(self.program)
        options = {
            "inits": {**self.inits, "nu": 5},
            "iter_sampling": length,
            "show_progress": False,
        }

        def sample():
            with tempfile.TemporaryDirectory() as folder:
                fit = model.sample(self.data, seed=next(self.seeds), output_dir=folder, **options)
                return fit.stan_variable(self.parameter).reshape(4, -1)

        run = timed(sample)
        return self.measured(run.answer, run.seconds)

    def nutpie(self):
        options = {"draws": 2500, "chains": 4, "seed": next(self.seeds)}
        return self.measured(*peers.run_nutpie(self.program, self.data, self.parameter, **options))

    def jags(self):
        job = {"data": self.data, "inits": self.inits, "parameter": self.parameter}
        found = peers.run_r(RUN_JAGS, model=JAGS[self.program], **job)
        return self.measured(np.array(found["draws"]), found["seconds"])

    def measured(self, draws, seconds):
        """The median and SD as the answer, and the effective sample size as the work."""
        work = array_stats.ess(draws, **self.ess)
        return Run((np.median(draws), draws.std()), float(work), seconds)


def agree(ours, theirs):
    return abs(ours[0] - theirs[0]) < 0.15 * ours[1] and abs(ours[1] / theirs[1] - 1) < 0.1


def draw(fit):
    fit.plot().save(io.BytesIO(), format="png", verbose=False)


def importing(modules):
    return lambda: subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)


def sampling_rows(program, name, large_target):
    small, large = Case(program, 100), Case(program, 10_000)
    case, same = f"{name}, n = 100", {"tolerance": agree}
    yield versus(
        case, "plain Stan", small.ours, lambda: small.stan(2500), target=2, repeats=9, **same
    )
    yield versus(
        case, "nutpie", small.ours, small.nutpie, target=2, repeats=9, peer_repeats=5, **same
    )
    tails = Case(program, 100, method="tail", prob=(0.05, 0.95))
    yield versus(f"{case}, tail ESS", "nutpie", tails.ours, tails.nutpie, **same)
    slow = {"peer_repeats": 1, "warm_peer": False, **same}
    yield versus(case, "JAGS", small.ours, small.jags, target=50, **slow)
    yield versus(
        f"{name}, n = 10,000",
        "plain Stan",
        large.ours,
        lambda: large.stan(1000),
        target=large_target,
        note="plain Stan at its default 4,000 draws",
        **slow,
    )
    huge = Case(program, 1_000_000)
    yield growth(f"{name}, n = 1,000,000", "n = 100", huge.fit, small.fit, at_most=15, repeats=3)
    fits = small.fit(), huge.fit()
    yield growth(
        f"{name}: figure, n = 1,000,000",
        "n = 100",
        lambda: draw(fits[1]),
        lambda: draw(fits[0]),
        at_most=1.5,
        repeats=3,
    )


def rows():
    yield from sampling_rows("t_test", "t test", 100)
    yield from sampling_rows("correlation", "correlation", 20)
    code = "import numpy, pystanfa; x, y = numpy.random.default_rng(0).standard_t(5, (2, 10**6))"
    code += "; pystanfa.t_test(x, y, progress=False)"
    yield limit("t test, n = 1,000,000: peak memory", peak_megabytes(code), "MB", at_most=500)
    small = Case("t_test", 100)
    summary = lambda: Run(None, seconds=timed(small.fit().summary).seconds)  # noqa: E731
    yield growth("summary() of a t test, n = 100", "the fit", summary, small.fit, at_most=0.5)
    yield growth(
        "import pystanfa",
        "pandas and scipy.stats",
        importing("pystanfa"),
        importing("pandas, scipy.stats"),
        at_most=1.5,
    )
