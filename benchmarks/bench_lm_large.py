"""The time and memory of `sfa.lm` on many rows."""

import numpy as np
import pandas as pd

import pystanfa as sfa
from benchmarks.harness import growth, limit, peak_megabytes

_LARGE_LOO = """
import numpy as np, pystanfa as sfa
rng = np.random.default_rng(1)
x, g = rng.normal(size=100_000), rng.integers(2000, size=100_000)
data = {"y": x + rng.normal(size=2000)[g] + rng.normal(size=len(x)), "x": x, "g": g}
assert sfa.lm("y ~ x + (1 | g)", data, progress=False).loo().elpd < 0
"""


def regression(n):
    """A call that fits ten predictors on `n` rows."""
    rng = np.random.default_rng(2017)
    x = rng.normal(size=(n, 10))
    data = pd.DataFrame(x).add_prefix("x").assign(y=x @ np.linspace(-1, 1, 10) + rng.normal(size=n))
    return lambda: sfa.lm(f"y ~ {' + '.join(data.columns[:10])}", data, progress=False).summary()


def rows():
    yield growth(
        "lm, 1,000,000 rows and 10 predictors",
        "100 rows",
        regression(10**6),
        regression(100),
        at_most=10,
    )
    yield limit(
        "LOO on 100,000 rows in 2,000 groups", peak_megabytes(_LARGE_LOO), "MB", at_most=1000
    )
