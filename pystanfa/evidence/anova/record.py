"""What an ANOVA keeps: its data under the user's names, and the evidence for each model."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pystanfa.evidence.anova import model_space
from pystanfa.evidence.anova.layout import Layout, Scales
from pystanfa.evidence.anova.strata import Strata, reduce_data
from pystanfa.records import Bools, Floats, Ints, fingerprint, record

NULL = "null"
"""The label of the model without terms."""


@record("anova_study")
class Study:
    """A layout and its labels. A covariate has no levels."""

    layout: Layout
    outcome: str
    predictors: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    subject: str | None
    n_dropped: int
    notes: tuple[str, ...]

    def names(self, chosen: Bools) -> list[str]:
        """The predictors that `chosen` marks."""
        return [self.predictors[i] for i in np.flatnonzero(chosen)]

    @cached_property
    def terms(self) -> list[str]:
        """Each term's label, such as ``supp:dose``."""
        return [":".join(self.names(term)) for term in self.layout.terms]

    @property
    def random_terms(self) -> list[str]:
        """The labels of the subject term and of the random slopes."""
        if self.subject is None:
            return []
        slopes = (":".join([self.subject, *self.names(term)]) for term in self.layout.slopes)
        return [self.subject, *slopes]

    @cached_property
    def strata(self) -> Strata:
        """The reduced data."""
        return reduce_data(self.layout)

    @cached_property
    def data_id(self) -> str:
        """Tells whether two results rest on the same observations."""
        return fingerprint(np.sort(self.layout.y))

    def model_label(self, model: Bools) -> str:
        """A model's terms, joined by plus signs."""
        return " + ".join(self.terms[i] for i in np.flatnonzero(model)) or NULL


class Inclusion(NamedTuple):
    """By term: the probability of the models that hold it, and their log Bayes factor."""

    prior: Floats
    posterior: Floats
    log_bf: Floats
    error: Floats


@record("anova_evidence")
class ModelEvidence:
    """Each model's log Bayes factor against the mean alone, with its error.

    A row of `included` marks a model's terms, and the first is the null model's.
    """

    study: Study
    scales: Scales
    seed: int
    included: Bools
    log_marginals: Floats
    errors: Floats
    method: str

    @cached_property
    def ranking(self) -> Ints:
        """The models' positions, best first."""
        return np.argsort(-self.log_marginals, kind="stable")

    @property
    def probabilities(self) -> Floats:
        """Each model's posterior probability."""
        return np.asarray(softmax(self.log_marginals))

    def against(self, reference: int) -> tuple[Floats, Floats]:
        """Each model's log Bayes factor against one of them, and its error."""
        errors = np.hypot(self.errors, self.errors[reference])
        errors[reference] = 0
        return self.log_marginals - self.log_marginals[reference], errors

    def identity(self, positions: Iterable[int]) -> str:
        """Tells these models from all others, so that Bayes factors can be chained."""
        layout = self.study.layout
        subject = np.zeros(0) if layout.subject is None else layout.subject
        design = (layout.y, layout.values, layout.n_levels, layout.terms, subject, layout.slopes)
        return f"anova {fingerprint(*design, list(positions))} {self.scales}"

    def inclusion(self, matched: bool) -> Inclusion:
        """The models with each term against those without: all of them, or the matched ones."""
        sets = np.array(model_space.inclusion_sets(self.study.layout.terms, self.included, matched))
        log_sums = model_space.log_sums(self.log_marginals, sets)
        log_means = log_sums - np.log(sets.sum(axis=2))
        errors = model_space.log_sum_errors(self.log_marginals, self.errors, sets)
        posterior = np.minimum(sets[0] @ self.probabilities, 1)
        return Inclusion(
            sets[0].mean(axis=1), posterior, log_means[0] - log_means[1], np.hypot(*errors)
        )
