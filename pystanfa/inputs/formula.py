"""Model formulas, parsed into plain data and never run.

Every variable is swapped for a placeholder before formulaic expands the operators, so formulaic
sees no text of the user's.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from pystanfa.records import record

TRANSFORMS = ("log", "sqrt", "center", "scale", "C")
MAX_ORDER = 5  # of `(a + b + c)^n`, whose expansion grows exponentially with n

_WORD = r"(?:[\w.]|[^\x00-\x7f\s])+"
_TOKEN = re.compile(rf"`[^`]+`|{_WORD}|\|\||\*\*|%\w*%|\S")
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+\.?")
_OPERATORS = {"+", "-", "*", ":", "/", "^"}
_BARS = {"|", "||"}


@record("formula_variable", eq=True)
class Variable:
    """A column and the transforms applied to it, innermost first."""

    column: str
    transforms: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """The variable as written, without backticks: ``scale(log(rt))``."""
        label = self.column
        for transform in self.transforms:
            label = f"{transform}({label})"
        return label


Term = tuple[Variable, ...]


@record("formula_grouping", eq=True)
class Grouping:
    """A grouping term ``(intercept + terms | columns)``; ``||`` makes it uncorrelated."""

    intercept: bool
    terms: tuple[Term, ...]
    columns: tuple[str, ...]
    correlated: bool = True

    @property
    def label(self) -> str:
        """The grouping factor's name: ``school:class``."""
        return ":".join(self.columns)


@dataclass(frozen=True)
class Terms:
    """A right-hand side. Terms are in R's order: by degree, then as written."""

    intercept: bool
    terms: tuple[Term, ...]
    groups: tuple[Grouping, ...]

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The distinct predictors, those of grouping terms included."""
        terms = self.terms + tuple(term for group in self.groups for term in group.terms)
        return tuple(dict.fromkeys(variable for term in terms for variable in term))


@dataclass(frozen=True)
class Formula(Terms):
    """A right-hand side with its outcome."""

    outcome: Variable


Token = str | Variable


def parse_formula(text: str) -> Formula:
    """Parse ``outcome ~ terms``.

    >>> formula = parse_formula("log(rt) ~ a * b + (1 + a | id)")
    >>> formula.outcome.label, [term_label(term) for term in formula.terms]
    ('log(rt)', ['a', 'b', 'a:b'])
    """
    return _formula(_checked(text))


def parse_terms(text: str) -> Terms:
    """Parse a right-hand side alone.

    >>> [term_label(term) for term in parse_terms("dose * supp").terms]
    ['dose', 'supp', 'dose:supp']
    """
    tokens = _tokens(_checked(text))
    return _right_side(tokens[1:] if tokens[:1] == ["~"] else tokens, text)


def split_simple(text: str) -> tuple[str, str]:
    """The outcome's and the group's column in ``"outcome ~ group"``.

    >>> split_simple("`reaction time` ~ group")
    ('reaction time', 'group')
    """
    match _tokens(_checked(text)):
        case [Variable(outcome, ()), "~", Variable(group, ())] if outcome != group:
            return outcome, group
    raise ValueError(
        f"formula {text!r} must have the form 'outcome ~ group', with two different columns and "
        "nothing else. Put a name with spaces or signs in backticks. For more, use lm or anova."
    )


def term_label(term: Term) -> str:
    """A term as written: ``a:b``."""
    return ":".join(variable.label for variable in term)


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"formula must be text such as 'y ~ x', not {type(text).__name__}.")
    return text


def _error(text: str, reason: str) -> ValueError:
    return ValueError(f"formula {text!r}: {reason}")


@lru_cache(maxsize=256)
def _formula(text: str) -> Formula:
    tokens = _tokens(text)
    if tokens.count("~") != 1:
        raise _error(text, "it needs exactly one '~', as in 'outcome ~ predictor'.")
    outcome = tokens[0]
    if tokens.index("~") != 1 or not isinstance(outcome, Variable) or "C" in outcome.transforms:
        raise _error(text, "the left of '~' must be one numeric column, such as 'y' or 'log(y)'.")
    right = _right_side(tokens[2:], text)
    predictors = [variable.column for variable in right.variables]
    if outcome.column in predictors + [name for group in right.groups for name in group.columns]:
        raise _error(text, f"the outcome {outcome.column!r} is also on the right of '~'.")
    return Formula(right.intercept, right.terms, right.groups, outcome)


def _tokens(text: str) -> list[Token]:
    """Variables, numbers and operators; anything else is refused here."""
    pending = _TOKEN.findall(text)[::-1]
    tokens: list[Token] = []
    while pending:
        word = pending[-1]
        if word in _OPERATORS | _BARS | set("~()") or _NUMBER.fullmatch(word):
            tokens.append(pending.pop())
            continue
        variable = _variable(pending, text)
        if tokens and isinstance(tokens[-1], Variable):
            pair = f"{tokens[-1].label} {variable.label}"
            raise _error(text, f"{pair!r} lacks an operator. If it is one name, write `{pair}`.")
        tokens.append(variable)
    return tokens


def _variable(pending: list[str], text: str) -> Variable:
    """Take one variable, with its transforms, off the end of `pending`."""
    transforms: list[str] = []
    word = pending.pop()
    while pending[-1:] == ["("] and re.fullmatch(_WORD, word):
        if word not in TRANSFORMS:
            raise _error(
                text,
                f"{word}() is not supported. The functions are {', '.join(TRANSFORMS)}; "
                "compute anything else as a column of the data.",
            )
        transforms.insert(0, word)
        pending.pop()
        word = pending.pop() if pending else ")"
    if word == ".":
        raise _error(text, "'.' is not supported: name each column.")
    if not re.fullmatch(rf"`[^`]+`|{_WORD}", word):
        raise _error(text, f"{word!r} is not supported there. Put an unusual name in backticks.")
    for transform in transforms:
        if not pending or pending.pop() != ")":
            raise _error(text, f"{transform}() takes one column, with no arithmetic or options.")
    if "C" in transforms[:-1]:
        raise _error(text, "C() makes a factor, which cannot be transformed further.")
    return Variable(word.strip("`").strip(), tuple(transforms))


def _right_side(tokens: list[Token], text: str) -> Terms:
    fixed: list[Token] = []
    groups: list[Grouping] = []
    for sign, summand in _summands(tokens, text):
        if not _BARS.intersection(summand):
            fixed += [sign, *summand]
            continue
        bars = [i for i, token in enumerate(summand) if token in _BARS]
        if (
            sign == "-"
            or len(bars) > 1
            or _depths(summand, text).count(0) != 1
            or summand[0] != "("
        ):
            raise _error(text, "a grouping term is added in parentheses, as in '+ (1 + x | id)'.")
        groups += _groupings(summand[1 : bars[0]], summand[bars[0] :], text)
    intercept, terms = _expand(fixed or ["1"], text)
    return Terms(intercept, terms, tuple(groups))


def _groupings(effects: list[Token], rest: list[Token], text: str) -> list[Grouping]:
    bar, factors = rest[0], rest[1:-1]
    intercept, terms = _expand(effects, text)
    if not intercept and not terms:
        raise _error(text, "a grouping term needs an intercept or a slope before its '|'.")
    _, nests = _expand(factors, text)
    if not nests or any(v.transforms not in ((), ("C",)) for nest in nests for v in nest):
        raise _error(text, "after '|' come grouping columns: 'id', 'school/class' or 'a:b'.")
    return [Grouping(intercept, terms, tuple(v.column for v in nest), bar == "|") for nest in nests]


def _depths(tokens: list[Token], text: str) -> list[int]:
    """How many parentheses are open after each token."""
    depths = [0]
    for token in tokens:
        depths.append(depths[-1] + (token == "(") - (token == ")"))
    if min(depths) < 0 or depths[-1] > 0:
        raise _error(text, "its parentheses do not match.")
    return depths[1:]


def _summands(tokens: list[Token], text: str) -> list[tuple[Token, list[Token]]]:
    """Split at each + and - outside parentheses."""
    if tokens[:1] not in (["+"], ["-"]):
        tokens = ["+", *tokens]
    summands: list[tuple[Token, list[Token]]] = []
    for token, depth in zip(tokens, _depths(tokens, text), strict=True):
        if depth == 0 and token in ("+", "-"):
            summands.append((token, []))
        else:
            summands[-1][1].append(token)
    if not all(summand for _, summand in summands):
        raise _error(text, "a term is missing. Write 1 for an intercept alone.")
    return summands


def _check_numbers(tokens: list[Token], text: str) -> None:
    for before, token, after in zip(["+", *tokens], tokens, [*tokens[1:], "+"], strict=False):
        if token == "^":
            if before != ")" or after not in [str(n) for n in range(1, MAX_ORDER + 1)]:
                raise _error(
                    text,
                    f"'^' only expands interactions, as in '(a + b + c)^2', up to {MAX_ORDER}. "
                    "For a power of a predictor, compute it as a column of the data.",
                )
        elif before == "^" or (token in ("0", "1") and {before, after} <= {"+", "-"}):
            continue
        elif isinstance(token, str) and _NUMBER.fullmatch(token):
            raise _error(text, f"the number {token} is not supported there; use '1 +' or '0 +'.")


def _expand(tokens: list[Token], text: str) -> tuple[bool, tuple[Term, ...]]:
    """Whether there is an intercept, and the terms that the operators spell out."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if not tokens or "~" in tokens:
        raise _error(text, "expected terms such as 'a + b' or '1'.")
    _check_numbers(tokens, text)
    variables = list(dict.fromkeys(token for token in tokens if isinstance(token, Variable)))
    masked = " ".join(f"v{variables.index(t)}" if isinstance(t, Variable) else t for t in tokens)
    misplaced = _error(text, "an operator is misplaced or lacks a term.")
    if re.search(r"[-+*:/^(] [-+*:/^)]|[-+*:/^]$", masked):
        raise misplaced
    try:
        expanded = DefaultFormulaParser().get_terms(masked).root
    except (FormulaicError, TypeError):
        raise misplaced from None
    indices = [sorted(int(f.expr[1:]) for f in term.factors if f.expr != "1") for term in expanded]
    terms = (tuple(variables[i] for i in term) for term in sorted(indices, key=len) if term)
    return [] in indices, tuple(terms)
