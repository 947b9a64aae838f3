"""The adapter, through the real bridgestan, against derivatives worked out by hand.

With u = log b and centre 1, the probe's log density is -(a - 1)^2 / 2 - 2 e^u + u, plus the
constant log 2 - log(2 pi) / 2.
"""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bridgestan
import numpy as np
import pytest
from numpy.testing import assert_allclose

from toolchain.cmdstan import CmdStan
from toolchain.programs import compile_program
from toolchain.store import ROOT

POINT = np.array([3.0, np.log(0.25)])
KERNEL = -2 - 0.5 + np.log(0.25)
CONSTANT = np.log(2) - np.log(2 * np.pi) / 2


@pytest.fixture(scope="module")
def files():
    return compile_program(CmdStan.find(), Path(__file__).with_name("adapter_probe.stan"))


@pytest.fixture(scope="module")
def model(files):
    return bridgestan.StanModel(files[1], {"centre": 1})


def test_densities(model):
    assert model.log_density(POINT) == pytest.approx(KERNEL)
    assert model.log_density(POINT, propto=False) == pytest.approx(KERNEL + CONSTANT)
    assert model.log_density(POINT, jacobian=False) == pytest.approx(-2.5)
    assert model.log_density(POINT, propto=False, jacobian=False) == pytest.approx(CONSTANT - 2.5)


def test_derivatives(model):
    assert_allclose(model.log_density_gradient(POINT)[1], [-2, 0.5])
    assert_allclose(model.log_density_hessian(POINT)[2], [[-1, 0], [0, -0.5]], atol=1e-6)
    product = model.log_density_hessian_vector_product(POINT, np.array([1.0, 4.0]))[1]
    assert_allclose(product, [-1, -2], atol=1e-5)


def test_names_and_transforms(model):
    assert model.param_unc_names() == ["a", "b"]
    assert model.param_names(include_tp=True, include_gq=True) == ["a", "b", "product", "noise"]
    assert_allclose(model.param_constrain(POINT, include_tp=True), [3, 0.25, 0.75])
    assert_allclose(model.param_unconstrain(np.array([3, 0.25])), POINT)
    assert_allclose(model.param_unconstrain_json({"a": 3, "b": 0.25}), POINT)
    start = model.param_initialize(model.new_rng(1), {"a": 3})
    assert start[0] == 3 and 0 < abs(start[1]) < 2
    noise = [
        model.param_constrain(POINT, include_gq=True, rng=model.new_rng(s))[2] for s in (1, 1, 2)
    ]
    assert noise[0] == noise[1] != noise[2]


def test_stans_errors_become_exceptions(files, model):
    with pytest.raises(RuntimeError, match="too far out"):
        model.log_density(np.array([200.0, 0]))
    with pytest.raises(RuntimeError, match="no starting point"):
        model.param_initialize(model.new_rng(1), {"a": 200})
    with pytest.raises(RuntimeError, match="centre"):
        bridgestan.StanModel(files[1], {}, warn=False)


def test_the_loops_mark_rejected_rows(model):
    rows = np.array([[200, 0], POINT, [-200, 0]])
    densities, values = np.empty(3), np.empty((3, 3))
    arguments = ctypes.c_void_p(model.model), ctypes.c_size_t(3), rows.ctypes
    model.stanlib.sfa_log_density_many(*arguments, densities.ctypes)
    model.stanlib.sfa_constrain_many(*arguments, values.ctypes)
    assert_allclose(densities, [-np.inf, KERNEL + CONSTANT, -np.inf])
    assert_allclose(values, [[np.nan] * 3, [3, 0.25, 0.75], [-200, 1, -200]])


def test_gradients_from_many_threads(model):
    grid = np.linspace(-5, 5, 2000)
    with ThreadPoolExecutor(4) as pool:
        slopes = list(pool.map(lambda a: model.log_density_gradient(np.array([a, 0]))[1][0], grid))
    assert_allclose(slopes, 1 - grid, atol=1e-12)


def test_the_binaries_need_nothing_of_the_toolchain(files):
    for file in files[:2]:
        content = file.read_bytes()
        assert not re.search(rb"lib(stdc\+\+|gcc_s|tbb)\.so", content)
        assert not re.search(re.escape(bytes(ROOT)) + rb"[^\0]*/lib\0", content)  # an rpath
