"""Many seeded simulations, spread over the cores."""

import zlib

import joblib
import numpy as np

from pystanfa.engine.sampler import cores


def simulate(name, study, count, n_jobs=-1):
    """The results of `study(rng)` for `count` generators, which depend only on `name`."""
    jobs = (joblib.delayed(one)(name, study, index) for index in range(count))
    return joblib.Parallel(n_jobs)(jobs)


def one(name, study, index):
    """One of those simulations, for a closer look."""
    with cores(1):
        return study(np.random.default_rng([zlib.crc32(name.encode()), index]))


def draw(priors, rng):
    """A value from each prior."""
    return {name: float(prior.ppf(rng.uniform())) for name, prior in priors.items()}


def quick(rng):
    """Options for a short run with a seed of its own."""
    return {"draws": 2000, "seed": int(rng.integers(2**31)), "progress": False}
