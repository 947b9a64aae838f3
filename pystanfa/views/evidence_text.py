"""Bayes factors in words."""

import math

import numpy as np

from pystanfa.evidence.record import Effect, Evidence, labels
from pystanfa.records import __version__
from pystanfa.views import text

_SHOWN_ROWS = 10
_SIGNS = {None: ("=", "="), "lower": (">", "<"), "upper": ("<", ">")}


def factor(log: float) -> str:
    """The number whose natural log is `log`, to three digits, however large or small it is.

    >>> factor(2.231), factor(-9.0), factor(2660.0)
    ('9.31', '1.23 × 10^-4', '1.67 × 10^1155')
    """
    if not math.isfinite(log):
        return "" if math.isnan(log) else "infinity" if log > 0 else "0"
    exponent, fraction = divmod(log / math.log(10), 1)
    if -3 <= exponent < 5:
        rounded = float(f"{math.exp(log):.3g}")
        return f"{math.exp(log):,.0f}" if rounded >= 100 else text.number(rounded)
    mantissa, carry = f"{10**fraction:.2e}".split("e")
    return f"{mantissa} × 10^{int(exponent) + int(carry)}"


def headline(evidence: Evidence) -> str:
    """Such as "BF10 = 9.31, BF01 = 0.107"."""
    forward, backward = _SIGNS[evidence.bound]
    return f"BF10 {forward} {factor(evidence.log)}, BF01 {backward} {factor(-evidence.log)}"


def hypotheses(evidence: Evidence) -> str:
    """H1 and H0, a line each."""
    return f"H1: {evidence.h1}\nH0: {evidence.h0}"


def probability_sentence(evidence: Evidence) -> str:
    """The posterior probability of H1, and what it rests on."""
    if evidence.h1_mass is not None:
        return f"The posterior probability of H1 is {text.percent(evidence.h1_mass)}."
    if evidence.refusal or evidence.bound:
        return ""
    return f"From even prior odds, the probability of H1 is {text.percent(evidence.prob_h1)}."


def page(evidence: Evidence, effect: Effect | None, title: str, about: str) -> text.Page:
    """What printing a Bayes factor shows. `about` describes the data."""
    blocks: list[str | text.Table] = [about, hypotheses(evidence)]
    if np.ndim(evidence.log):
        blocks += [_table(evidence), f"Method: {evidence.method}."]
    else:
        blocks.append("\n".join(filter(None, _verdict(evidence))))
    if effect is not None:
        blocks.append(text.estimates_table([effect.posterior]))
    return text.Page(title, [*blocks, text.notes_block(evidence.notes)])


def report(evidence: Evidence, effect: Effect | None, opening: str) -> str:
    """A paragraph for a paper. `opening` describes the data and the test."""
    sentences = [opening, f"We compared H1 ({evidence.h1}) with H0 ({evidence.h0})."]
    if evidence.refusal:
        sentences.append("The priors were too vague to give a Bayes factor.")
    else:
        sentences.append(
            f"The Bayes factor was BF10 {_SIGNS[evidence.bound][0]} {factor(evidence.log)} "
            f"({_log_phrase(evidence)}; {_method_phrase(evidence)}), which is {evidence.label}."
        )
    sentences.append(probability_sentence(evidence))
    if effect is not None:
        subject, estimate = text.subject(effect.posterior), text.estimate_phrase(effect.posterior)
        sentences.append(f"The posterior median of {subject} was {estimate}.")
    sentences += [*evidence.notes, f"The analysis used pystanfa {__version__}."]
    return " ".join(filter(None, sentences))


def _verdict(evidence: Evidence) -> list[str]:
    if evidence.refusal:
        return [probability_sentence(evidence), f"No Bayes factor: {evidence.refusal}"]
    return [
        f"{headline(evidence)}: {evidence.label}.",
        probability_sentence(evidence),
        f"{_log_phrase(evidence)} ({_method_phrase(evidence)}).",
    ]


def _log(log: float) -> str:
    return f"{log:z.3f}" if math.isfinite(log) else str(log).replace("inf", "infinity")


def _log_phrase(evidence: Evidence) -> str:
    return f"log BF10 {_SIGNS[evidence.bound][0]} {_log(evidence.log)}"


def _method_phrase(evidence: Evidence) -> str:
    known = 0 < evidence.error < math.inf and not evidence.bound
    return f"{evidence.method}, error {evidence.error:.2g}" if known else evidence.method


def _table(evidence: Evidence) -> text.Table:
    logs = evidence.log
    shown = logs.ravel()[:_SHOWN_ROWS]
    rows = [
        [", ".join(map(str, np.unravel_index(i, logs.shape))), label, factor(log), _log(log)]
        for i, (log, label) in enumerate(zip(shown, labels(shown), strict=True))
    ]
    if logs.size > _SHOWN_ROWS:
        rows.append(["...", f"and {logs.size - _SHOWN_ROWS:,} more", "", ""])
    return text.Table(["", "", "BF10", "log BF10"], rows, labels=2)
