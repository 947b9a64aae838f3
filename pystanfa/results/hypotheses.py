"""From a hypothesis's text to its Bayes factor."""

from pystanfa.inputs.hypothesis import parse_hypothesis
from pystanfa.inputs.options import check_choice
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.results.equalities import weigh_equality
from pystanfa.results.fit import Fit
from pystanfa.results.inequalities import weigh_inequality


def weigh_hypothesis(fit: Fit, text: str, method: str) -> BayesFactor:
    """The evidence on an equality or an inequality, by the route that `method` allows."""
    check_choice("method", method, ("auto", "savage-dickey", "bridge"))
    hypothesis = parse_hypothesis(text, fit.model.quantities)
    if fit.prior_only:
        raise ValueError("a run of the prior alone has not seen the data, so it gives no evidence.")
    return (weigh_equality if hypothesis.is_equality else weigh_inequality)(fit, hypothesis, method)
