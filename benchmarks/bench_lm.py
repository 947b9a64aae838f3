"""`sfa.lm` against brms: the wait for a first answer, and effective draws a second."""

import functools
import json
import subprocess
import sys

import numpy as np

import pystanfa as sfa
from benchmarks import peers
from benchmarks.harness import Run, versus

# The first call compiles. Later ones reuse its program, and take `draws` draws in `chains` chains.
_BRMS = """
suppressMessages(library(brms))
clocked <- function(call) {
  seconds <- system.time({
    fit <- call()
    row <- summary(fit)$fixed[input$slope, ]
  })[["elapsed"]]
  list(fit = fit, result = list(answer = c(row$Estimate, row$Est.Error), work = row$Bulk_ESS,
                                seconds = seconds))
}
cores <- min(4, input$cores)
first <- clocked(function() brm(as.formula(input$formula), input$data, cores = cores, seed = 1,
                                iter = input$first_iter, refresh = 0, silent = 2))
again <- lapply(seq_len(input$repeats), function(seed) clocked(function() update(
  first$fit, iter = 1000 + input$draws / input$chains, warmup = 1000, chains = input$chains,
  cores = cores, seed = seed, refresh = 0, silent = 2, recompile = FALSE
))$result)
list(first = first$result, again = again)
"""
_FIRST_CALL = """
import json, sys, time
import pystanfa as sfa
formula, example, slope = sys.argv[1:]
data = sfa.load_example(example)
start = time.perf_counter()
row = sfa.lm(formula, data, progress=False).summary().loc[slope]
print(json.dumps([[row["mean"], row["sd"]], None, time.perf_counter() - start]))
"""
EXAMPLES = [
    ("IQ ~ Group", "smartdrug", "GroupSmartDrug"),
    ("Reaction ~ Days + (1 + Days | Subject)", "sleepstudy", "Days"),
]


def ours(formula, data, slope):
    row = sfa.lm(formula, data, progress=False).summary().loc[slope]
    return Run([row["mean"], row["sd"]], work=row["ess_bulk"])


def first_call(*example):
    """The first fit of a fresh Python, with the imports that the call sets off."""
    return Run(*json.loads(subprocess.check_output([sys.executable, "-c", _FIRST_CALL, *example])))


def brms(formula, data, slope, *, repeats, draws, chains=4, first_iter=2000):
    """Callables for brms's first answer and for its compiled runs, from one lazy R session."""

    @functools.cache
    def session():
        cores = peers.module("joblib").cpu_count()
        options = {"repeats": repeats, "draws": draws, "first_iter": first_iter, "cores": cores}
        return peers.run_r(_BRMS, formula=formula, data=data, slope=slope, chains=chains, **options)

    def first():
        return Run(session()["first"]["answer"], seconds=session()["first"]["seconds"])

    return first, lambda: Run(**session()["again"].pop())


def agree(our, their):
    """The slope's mean and SD, within about four of brms's Monte Carlo errors."""
    return np.allclose(our, their, rtol=0, atol=0.15 * their[1])


def rows():
    slow_peer = {"tolerance": agree, "warm_peer": False}
    for formula, example, slope in EXAMPLES:
        data = sfa.load_example(example)
        first, compiled = brms(formula, data, slope, repeats=3, draws=10_000)
        fresh = functools.partial(first_call, formula, example, slope)
        yield versus(
            f"{formula}, first answer", "brms", fresh, first, target=50, peer_repeats=1, **slow_peer
        )
        call = functools.partial(ours, formula, data, slope)
        yield versus(
            formula, "brms, compiled", call, compiled, target=5, peer_repeats=3, **slow_peer
        )
