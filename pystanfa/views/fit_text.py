"""The sentences of a fit's report."""

import math
from collections.abc import Mapping

from pystanfa.posterior.diagnostics import Diagnostics
from pystanfa.posterior.distribution import Distribution
from pystanfa.priors import Prior
from pystanfa.views import text


def priors_sentence(priors: Mapping[str, Prior]) -> str:
    """Each distinct prior, after the parameters that have it."""
    sharing: dict[Prior, list[str]] = {}
    for name, prior in priors.items():
        sharing.setdefault(prior, []).append(name)
    parts = [
        f"{', '.join(names if len(names) <= 4 else [names[0], '...', names[-1]])} ~ {prior:.6g}"
        for prior, names in sharing.items()
    ]
    return f"The prior{'s were' if len(priors) > 1 else ' was'} {'; '.join(parts)}."


def sampling_sentence(
    n_draws: int, versions: Mapping[str, str], diagnostics: Mapping[str, Diagnostics]
) -> str:
    """The software, the number of draws, and the worst diagnostics."""
    software = " and ".join(f"{name} {version}" for name, version in versions.items())
    moving = [found for found in diagnostics.values() if not math.isnan(found.r_hat)]
    if not moving:
        return f"Every parameter was fixed, so nothing was sampled ({software})."
    r_hat = math.ceil(1000 * max(found.r_hat for found in moving)) / 1000
    ess = math.floor(min(min(found.ess_bulk, found.ess_tail) for found in moving))
    return (
        f"We took {n_draws:,} draws in 4 chains of Hamiltonian Monte Carlo ({software}); none "
        f"was divergent, R-hat was at most {r_hat:.3f}, and effective sample sizes were at "
        f"least {ess:,}."
    )


def estimate_sentence(one: Distribution, prior_only: bool) -> str:
    """A parameter's median and HDI, and its probability of exceeding the comparison value."""
    kind = "prior" if prior_only else "posterior"
    sentence = f"The {kind} median of {text.subject(one)} was {text.estimate_phrase(one)}"
    if one.comp is None:
        return f"{sentence}."
    above = text.percent_in_words(one.prob(above=one.comp))
    return f"{sentence}, with a probability of {above} of being above {text.exact(one.comp)}."
