"""Batches against the loops that they replace."""

import tempfile

import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor

import pystanfa as sfa
from benchmarks import peers
from benchmarks.harness import Run, timed, versus

FITS, PEER_FITS, BAYES_FACTORS = 1000, 100, 20_000


def genes(count, per_group):
    rng = np.random.default_rng(6)
    return pd.DataFrame(
        {
            "gene": np.repeat(np.arange(count), 2 * per_group),
            "g": np.tile(["a", "b"], count * per_group),
            "y": rng.standard_t(8, 2 * count * per_group),
        }
    )


def cold_batch(analysis, data):
    """A timed batch on two cores that has to start its workers, as a script's first one does."""
    run = timed(
        lambda: sfa.batch(analysis, "y ~ g", data=data, by="gene", n_jobs=2, progress=False)
    )
    get_reusable_executor(reuse=True).shutdown(wait=True)
    if run.answer.failure.notna().any():
        raise RuntimeError(run.answer.failure.dropna().iloc[0])
    return run


def plain_loop(data, length):
    """The row of `mu_diff` from ArviZ's summary of a plain Stan fit, for each gene."""
    import arviz_stats
    from arviz_base import from_dict

    peers.module("xarray_einstats")  # ArviZ's summary needs it.
    model, rows = peers.plain_stan("t_test"), []
    for gene, rows_of_gene in data.groupby("gene"):
        x, y = (values.to_numpy() for _, values in rows_of_gene.groupby("g").y)
        inputs = {"n_x": len(x), "n_y": len(y), "x": x, "y": y}
        inputs |= {"centre": rows_of_gene.y.median(), "spread": rows_of_gene.y.std()}
        with tempfile.TemporaryDirectory() as folder:
            options = {"chains": 4, "parallel_chains": 2, "seed": gene, "output_dir": folder}
            fit = model.sample(inputs, iter_sampling=length, show_progress=False, **options)
            draws = {name: v.reshape(4, length) for name, v in fit.stan_variables().items()}
        summary = arviz_stats.summary(from_dict({"posterior": draws}), round_to="none")
        rows.append(summary.loc["mu_diff"])
    return pd.DataFrame(rows).astype(float)


def t_tests():
    data = genes(FITS, 100)
    our_ess = []

    def ours():
        run = cold_batch(sfa.t_test, data)
        rows = run.answer[run.answer.parameter == "mu_diff"]
        our_ess.append(rows.ess_bulk.mean())
        return Run(rows.head(PEER_FITS), rows.ess_bulk.sum(), run.seconds)

    def theirs():
        pilot = plain_loop(data[data.gene < 5], 2500)
        length = round(2500 * our_ess[0] / pilot.ess_bulk.mean())
        run = timed(lambda: plain_loop(data[data.gene < PEER_FITS], length))
        return Run(run.answer, run.answer.ess_bulk.sum(), run.seconds)

    def agree(a, b):
        errors = np.hypot(a.mcse.to_numpy(), b.mcse_mean.to_numpy())
        return np.all(np.abs(a["mean"].to_numpy() - b["mean"].to_numpy()) < 5 * errors)

    def note(a, b):
        return (
            f"{a.ess_bulk.mean():,.0f} and {b.ess_bulk.mean():,.0f} effective draws of mu_diff a "
            f"fit; the loop's rate is taken on the first {PEER_FITS} genes"
        )

    case, peer = f"batch of {FITS:,} t tests, 100 per group", "loop of plain Stan and ArviZ"
    options = {"repeats": 1, "peer_repeats": 2, "warm_peer": False}
    return versus(case, peer, ours, theirs, tolerance=agree, target=3, note=note, **options)


def bayes_factors():
    data = genes(BAYES_FACTORS, 20)

    def ours():
        run = cold_batch(sfa.t_test_bf, data)
        return Run(run.answer.bf10.to_numpy(), seconds=run.seconds)

    def theirs():
        ttest = peers.module("pingouin").ttest

        def one(rows):
            y, first = rows.y.to_numpy(), rows.g.to_numpy() == "a"
            return float(ttest(y[first], y[~first]).BF10.iloc[0])

        return data.groupby("gene")[["g", "y"]].apply(one).to_numpy()

    def agree(a, b):  # pingouin rounds to three decimals, and its prior's scale is 0.707.
        return np.allclose(a, b, rtol=1e-3, atol=6e-4)

    case = f"batch of {BAYES_FACTORS:,} t Bayes factors, 20 per group"
    options = {"repeats": 3, "peer_repeats": 1, "warm_peer": False}
    return versus(case, "groupby over pingouin", ours, theirs, tolerance=agree, target=5, **options)


def rows():
    yield bayes_factors()
    yield t_tests()
