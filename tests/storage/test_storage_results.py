"""Every type of result survives saving, and the files of format 1 still open."""

import inspect
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from make_format_1 import FOLDER, MAKERS, numbers

import pystanfa as sfa
from pystanfa.records import RECORDS
from pystanfa.results.base import Result

# These sample again, and are tried on a loaded result in their own test.
SLOW = {"prior", "plot_prior", "robustness", "sequential", "plot_robustness", "plot_sequential"}


def members(result):
    """What each public attribute, and each method that needs no argument, gives or refuses."""
    found = {"print": str(result), "html": result._repr_html_()}
    for name in dir(result):
        if name.startswith(("_", "plot")) or name in SLOW | {"rng"}:
            continue
        try:
            value = getattr(result, name)
            if inspect.ismethod(value):
                needed = inspect.signature(value).parameters.values()
                value = None if any(p.default is p.empty for p in needed) else value()
        except ValueError as refusal:
            value = str(refusal)
        if isinstance(value, pd.DataFrame):
            found[name] = value.to_json(double_precision=9, orient="split")
        elif isinstance(value, str | int | float | list | Result):
            found[name] = str(value)
    return found


@pytest.mark.parametrize("name", MAKERS)
def test_a_loaded_result_does_what_the_original_did(name, tmp_path):
    result = MAKERS[name]()
    result.save(tmp_path / "result.nc")
    loaded = sfa.load(tmp_path / "result.nc")
    assert type(loaded) is type(result)
    assert members(loaded) == members(result)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


@pytest.mark.parametrize("name", MAKERS)
def test_format_1_opens(name):
    result = sfa.load(FOLDER / f"{name}.nc")
    kept = json.loads((FOLDER / f"{name}.json").read_text())
    np.testing.assert_allclose(numbers(result), kept, rtol=1e-6)
    assert str(result)
    if hasattr(result, "plot") and name != "t_stat_bf":
        assert hasattr(result.plot(), "save")


def test_format_1_has_a_file_of_each_type():
    kinds = {kind for kind in RECORDS.values() if issubclass(kind, Result)}
    assert kinds == {type(sfa.load(path)) for path in FOLDER.glob("*.nc")}


def test_a_loaded_result_can_compute_more():
    fit = sfa.load(FOLDER / "prop_test.nc")
    assert fit.hypothesis("theta[1] = theta[2]").log_bf10 == pytest.approx(
        sfa.load(FOLDER / "equality.nc").log_bf10
    )
    # Uniform on (0.2, 1).
    prior = sfa.load(FOLDER / "binom_test.nc").prior.summary().loc["theta"]
    assert abs(prior["mean"] - 0.6) < 4 * prior.mcse
    test = sfa.load(FOLDER / "t_test_bf.nc")
    assert test.sequential().log_bf10.iloc[-1] == pytest.approx(test.log_bf10)


def test_the_draws_in_a_saved_fit_open_as_arvizs_groups(tmp_path):
    fit = MAKERS["prop_test"]()
    fit.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        for group in ("posterior", "prior", "observed_data"):
            xr.testing.assert_equal(tree[group], fit.to_arviz()[group])
