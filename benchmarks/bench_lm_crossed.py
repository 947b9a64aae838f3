"""`sfa.lm` against brms on subjects crossed with items. brms takes many minutes."""

import functools

import joblib
import numpy as np
import pandas as pd

from benchmarks.bench_lm import agree, brms, ours
from benchmarks.harness import versus

CROSSED = "rt ~ condition + (1 + condition | subject) + (1 + condition | item)"


def reaction_times(subjects, items):
    """Every subject sees every item once, in one of two conditions."""
    rng = np.random.default_rng(2008)
    subject, item = np.divmod(np.arange(subjects * items), items)
    condition = (subject + item) % 2 - 0.5
    effects = (
        rng.normal(0, [50, 20], (subjects, 2))[subject] + rng.normal(0, [30, 10], (items, 2))[item]
    )
    rt = 500 + effects[:, 0] + (25 + effects[:, 1]) * condition + rng.normal(0, 60, len(item))
    return pd.DataFrame({"rt": rt, "condition": condition, "subject": subject, "item": item})


def rows():
    data = reaction_times(100, 100)
    # More chains than cores would take longer at the same rate.
    chains = min(4, joblib.cpu_count())
    options = {"repeats": 1, "draws": 1000 * chains, "chains": chains, "first_iter": 20}
    _, compiled = brms(CROSSED, data, "condition", **options)
    yield versus(
        "100 subjects by 100 items with varying slopes",
        "brms, compiled",
        functools.partial(ours, CROSSED, data, "condition"),
        compiled,
        target=5,
        repeats=1,
        note=f"brms runs {chains} chains of its default length, one a core",
        tolerance=agree,
        warm_peer=False,
    )
