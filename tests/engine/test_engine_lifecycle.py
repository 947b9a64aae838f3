"""Nothing outlives a call, and calls do not collide."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import pystanfa as sfa
from pystanfa.engine.sampler import Chains, Plan, cores, sample
from pystanfa.results import sampling


def python(code, folder):
    environment = {**os.environ, "TMPDIR": str(folder)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code], env=environment, text=True, **pipes)


def mean(seed):
    return sfa.t_test([1, 2, 4, 7, 11, 16, 22, 29, 37, 46], seed=seed, draws=2000)["mu"].mean()


def test_import_and_a_short_run_leave_no_trace(tmp_path):
    code = """
import os, sys, pystanfa as sfa
assert not os.listdir(os.environ["TMPDIR"])
assert not {"cmdstanpy", "matplotlib", "xarray", "plotnine"} & set(sys.modules)
sfa.binom_test(9, 10)
assert not [name for _, _, names in os.walk(os.environ["TMPDIR"]) for name in names]
"""
    process = python(code, tmp_path)
    assert process.communicate() == ("", "") and process.returncode == 0
    assert not list(tmp_path.iterdir())


def test_ctrl_c_stops_stan_and_cleans_up(tmp_path):
    code = """
import pystanfa as sfa
try:
    sfa.t_test([1, 2, 4, 7], draws=10**7)
except KeyboardInterrupt:
    print("stopped", flush=True)
    input()
"""
    process = python(code, tmp_path)
    try:
        while process.poll() is None and not list(tmp_path.glob("*/*.csv")):
            time.sleep(0.05)
        assert psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "stopped\n"
        assert not psutil.Process(process.pid).children()
        assert not [path for path in tmp_path.rglob("*") if path.is_file()]
        assert "cmdstanpy" not in process.communicate("\n")[1]
    finally:
        process.kill()


def test_threads_forks_and_core_limits_give_the_same_draws():
    expected = [mean(seed) for seed in range(4)]
    assert len(set(expected)) == 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(mean, range(4))) == expected
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        assert list(pool.map(mean, range(4))) == expected
    with cores(1):
        assert mean(0) == expected[0]


def test_progress_bar(capsys):
    sfa.binom_test(9, 10, progress=True)
    assert "Sampling" in capsys.readouterr().err
    sfa.binom_test(9, 10, progress=False)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda chains: Chains(chains.u, np.ones(3, bool)), "3 draws were divergent"),
        (lambda chains: chains._replace(u=chains.u + np.arange(4)[:, None, None]), "R-hat"),
        (lambda chains: chains._replace(u=chains.u[[0] * 4].repeat(25, axis=1)[:, :500]), "theta"),
    ],
)
def test_a_bad_run_is_repeated_more_carefully_and_then_refused(monkeypatch, spoil, message):
    real, plans = sampling.sample, []

    def spoilt(problem, plan, *rest):
        plans.append(plan)
        return spoil(real(problem, plans[0], *rest))

    monkeypatch.setattr(sampling, "sample", spoilt)
    with pytest.raises(sfa.ConvergenceError, match=message):
        sfa.binom_test(9, 10, draws=2000)
    fixed, *care = [plan.adapt_delta for plan in plans]
    assert fixed is None and len(care) == 3 and care == sorted(set(care))


@pytest.mark.parametrize(
    ("reckless", "variance", "careful"),
    [(Plan(30, None), 1e4, Plan(30, None)), (Plan(200, 0.15), 1.0, Plan(200, 0.95))],
)
def test_either_kind_of_path_reports_its_divergences(reckless, variance, careful):
    problem, starts = sfa.poisson_test(20).model.problem(False), np.zeros((4, 1))

    def divergences(plan, variance):
        return sample(problem, plan, starts, np.array([[variance]]), 500, 1, print).divergent.sum()

    assert divergences(reckless, variance) > 0 and divergences(careful, 1.0) == 0


def test_fixed_paths_start_each_chain_from_its_own_place():
    problem, starts = sfa.binom_test(9, 10).model.problem(False), np.arange(4.0)[:, None]
    chains = sample(problem, Plan(0, None), starts, np.array([[1e-7]]), 10, 1, print)
    np.testing.assert_allclose(chains.u[:, 0], starts, atol=0.01)


def test_a_dropped_fit_is_freed_at_once():
    gc.disable()
    try:
        model = weakref.ref(sfa.binom_test(9, 10).model)
        assert model() is None
    finally:
        gc.enable()
