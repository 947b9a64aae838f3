"""Workers, clusters, the cache, and runs that are cut short."""

import functools
import os
import pickle
import signal
import subprocess
import sys
import time

import diskcache
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

import pystanfa as sfa
from pystanfa.batch import tasks


def genes(count):
    values = np.random.default_rng(0).normal(size=20 * count)
    gene = np.repeat(np.arange(count), 20)
    return pd.DataFrame({"gene": gene, "g": ["a", "b"] * 10 * count, "y": values})


def run(data, analysis=sfa.t_test_bf, n_jobs=1, **options):
    return sfa.batch(analysis, "y ~ g", data=data, by="gene", n_jobs=n_jobs, **options)


@pytest.fixture
def computed(monkeypatch):
    """The results that were computed in this process, not taken from a cache."""
    results, rows_of = [], tasks.rows_of
    monkeypatch.setattr(tasks, "rows_of", lambda result: results.append(result) or rows_of(result))
    return results


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_change_no_number(backend):
    data = genes(4)
    with joblib.parallel_config(backend=backend):
        spread = run(data, sfa.t_test, n_jobs=2)
    assert_frame_equal(spread, run(data, sfa.t_test), check_exact=True)


def test_a_dask_cluster_does_the_work(tmp_path):
    from distributed import Client, LocalCluster

    data = genes(4)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        spread = run(data, sfa.t_test, n_jobs=-1, cache=tmp_path)
        where = sfa.batch(lambda data: {"pid": os.getpid()}, data=data, by="gene")
        assert set(where.pid) <= set(client.run(os.getpid).values())
    assert_frame_equal(spread, run(data, sfa.t_test), check_exact=True)


def test_a_worker_is_sent_only_its_rows_of_the_columns_named(monkeypatch):
    sizes, call = [], tasks._Task.__call__
    monkeypatch.setattr(
        tasks._Task, "__call__", lambda task: sizes.append(len(pickle.dumps(task))) or call(task)
    )
    run(genes(100).assign(essay="words " * 1000))
    assert len(sizes) == 100 and max(sizes) < 2000


def test_a_fit_in_a_batch_takes_one_core(monkeypatch):
    from cmdstanpy import CmdStanModel

    asked, sample = set(), CmdStanModel.sample

    def watched(model, **options):
        asked.add(options["parallel_chains"])
        return sample(model, **options)

    monkeypatch.setattr(CmdStanModel, "sample", watched)
    run(genes(1), sfa.t_test)
    assert asked == {1}


def test_only_changed_groups_are_computed_again(tmp_path, computed):
    run(genes(3), cache=tmp_path)
    data = genes(4).assign(unused=1)
    data.loc[25, "y"] = np.nextafter(data.y[25], 9)
    table = run(data, cache=tmp_path)
    assert len(computed) == 3 + 2
    assert_frame_equal(table, run(data), check_exact=True)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda d: d.assign(g=pd.Categorical(d.g, ["b", "a"])), {}),
        (lambda d: d.assign(g=d.g.replace("a", "c")), {}),
        (lambda d: d.rename(columns={"y": "z"}).assign(y=d.y + d.index % 2), {}),
        (lambda d: d, {"mu": 0.1}),
        (lambda d: d, {"prior": sfa.Cauchy(0, 1)}),
        (lambda d: d, {"null_interval": [-0.1, 0.1]}),
    ],
)
def test_the_cache_is_never_stale(tmp_path, change, options):
    data = genes(2).astype({"g": object})
    first = run(data.astype({"g": "category"}), cache=tmp_path, alternative="less")
    run(data, cache=tmp_path, alternative="less")
    table = run(change(data), cache=tmp_path, alternative="less", **options)
    assert_frame_equal(table, run(change(data), alternative="less", **options))
    assert (table.bf10 != first.bf10).all()


def test_a_users_function_is_handed_the_cache(tmp_path):
    def sign(formula, data, cache):
        return sfa.t_test(formula, data=data, cache=cache).hypothesis("mu_diff > 0")

    assert run(genes(2), sign, cache=tmp_path).bf10.notna().all()
    assert entries(tmp_path) == 2
    with pytest.raises(TypeError, match="must take cache="):
        run(genes(2), lambda formula, data: {}, cache=tmp_path)


def entries(folder):
    with diskcache.Cache(folder) as store:
        return len(store)


def start(folder, count, n_jobs):
    """A batch of fits in a process group of its own, once it has cached its first results."""
    genes(count).to_pickle(folder / "data")
    (folder / "tmp").mkdir()
    code = (
        "import pandas as pd, pystanfa as sfa, signal;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "sfa.batch(sfa.t_test, 'y ~ g', data=pd.read_pickle('data'), by='gene', cache='cache',"
        f"n_jobs={n_jobs})"
    )
    options = {"cwd": folder, "env": {**os.environ, "TMPDIR": str(folder / "tmp")}}
    child = subprocess.Popen([sys.executable, "-c", code], start_new_session=True, **options)
    while entries(folder / "cache") < 2:
        assert child.poll() is None
        time.sleep(0.02)
    return child


def test_a_killed_run_resumes(tmp_path, computed):
    with start(tmp_path, 10, n_jobs=1) as child:
        os.killpg(child.pid, signal.SIGKILL)
    kept = entries(tmp_path / "cache")
    table = run(genes(10), sfa.t_test, cache=tmp_path / "cache")
    assert 2 <= kept < 10 and len(computed) == 10 - kept
    assert_frame_equal(table, run(genes(10), sfa.t_test), check_exact=True)


def test_two_runs_share_a_folder(tmp_path):
    with start(tmp_path, 8, n_jobs=1) as child:
        table = run(genes(8), sfa.t_test, cache=tmp_path / "cache")
    assert child.returncode == 0 and table.failure.isna().all()
    assert entries(tmp_path / "cache") == 8


def test_ctrl_c_leaves_no_process_and_no_file(tmp_path):
    with start(tmp_path, 100, n_jobs=2) as child:
        family = psutil.Process(child.pid).children(recursive=True)
        child.send_signal(signal.SIGINT)
    assert child.returncode != 0 and entries(tmp_path / "cache") < 100
    _, alive = psutil.wait_procs(family, timeout=5)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert [path for path in (tmp_path / "tmp").rglob("*") if path.is_file()] == []


def test_a_wrapper_is_not_mistaken_for_the_analysis_that_it_wraps(tmp_path):
    @functools.wraps(sfa.t_test_bf)
    def shifted(formula, **options):
        return sfa.t_test_bf(formula, mu=1, **options)

    run(genes(1), cache=tmp_path)
    assert_frame_equal(run(genes(1), shifted, cache=tmp_path), run(genes(1), mu=1))
