"""The cache, on plain values."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import diskcache
import numpy as np
import pytest

from pystanfa.priors import Cauchy, Normal
from pystanfa.storage import cache
from pystanfa.storage.cache import cached, digest


def never():
    raise AssertionError("computed again")


def test_a_second_call_computes_nothing(tmp_path):
    assert cached(tmp_path / "a" / "b", ("t", np.arange(3.0)), lambda: Normal(1, 2)) == Normal(1, 2)
    assert cached(str(tmp_path / "a" / "b"), ("t", np.arange(3.0)), never) == Normal(1, 2)


def test_keys_that_differ_at_all_have_different_entries():
    x = np.arange(6.0)
    keys = [x, np.nextafter(x, 9), x.reshape(2, 3), x[::-1], (x[:2], x[2:]), (x[:3], x[3:])]
    keys += [np.zeros(2), np.zeros(2, int), 1, True, "1", None, (1,), {"a": 1}, {"b": 1}]
    keys += [Normal(0, 1), Cauchy(0, 1), Normal(0, 1, lower=0), Normal(0, 1 + 1e-15)]
    assert len({digest(key) for key in keys}) == len(keys)


@pytest.mark.parametrize("changed", ["priors.py", "engine/bin/t_test"])
def test_changed_code_changes_every_key(tmp_path, monkeypatch, changed):
    (tmp_path / "engine/bin").mkdir(parents=True)
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "storage/cache.py"))
    monkeypatch.setattr(cache, "_code_digest", cache._code_digest.__wrapped__)
    (tmp_path / changed).write_text("one")
    before = digest(1)
    (tmp_path / changed).write_text("two")
    assert digest(1) != before


@pytest.mark.parametrize("kept_bytes", [0, 1000])
def test_a_damaged_entry_is_computed_again(tmp_path, kept_bytes):
    cached(tmp_path, 1, lambda: np.arange(1e4))
    (entry,) = tmp_path.rglob("*.val")
    os.truncate(entry, kept_bytes)
    assert cached(tmp_path, 1, lambda: "fresh") == "fresh"
    assert cached(tmp_path, 1, never) == "fresh"


class Marker:
    """Leaves a file behind when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_in_the_folder_is_not_opened(tmp_path):
    with diskcache.Cache(tmp_path) as store:
        store[digest(1)] = Marker(tmp_path / "opened")
    assert cached(tmp_path, 1, lambda: "fresh") == "fresh"
    assert not (tmp_path / "opened").exists()


def fill(folder):
    return [cached(folder, i, lambda i=i: np.full(5000, i))[-1] for i in range(20)]


@pytest.mark.parametrize(
    "pool",
    [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, multiprocessing.get_context("spawn"))],
)
def test_runs_share_a_new_folder(tmp_path, pool):
    with pool(2) as runs:
        assert list(runs.map(fill, [tmp_path / "new"] * 2)) == [list(range(20))] * 2


def test_unusable_folders_are_refused_before_computing(tmp_path):
    (tmp_path / "cache.db").write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(OSError, match="delete it"):
        cached(tmp_path, 1, never)
    with pytest.raises(ValueError, match="cache must be a folder"):
        cached(tmp_path / "cache.db", 1, never)
    with pytest.raises(TypeError, match="cache must be a path"):
        cached(True, 1, never)
