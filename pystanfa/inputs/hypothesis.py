"""Hypotheses such as "a - b > 0.1": parsed against a whitelist, and never run."""

import ast
import difflib
import itertools
import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pystanfa.inputs.values import listing
from pystanfa.records import Bools, Floats

_LONGEST = 2000
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_SYMBOL = re.compile(r"[<>=]=?|\*\*|[-+*/^()&≤≥−]|and\b")
_WORD = re.compile(r"[\w.:]+(\[[^\]]*\])?")
_SPELLINGS = {"=": "==", "^": "**", "&": "and", "≤": "<=", "≥": ">=", "−": "-"}
_ARITHMETIC: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.Pow: ("^", operator.pow),
    ast.USub: ("-", operator.neg),
    ast.UAdd: ("+", operator.pos),
}
_RULE = "It may hold parameter names, numbers, + - * / ^, brackets, <, > or =, and 'and'."


@dataclass(frozen=True)
class Linear:
    """The sum of `constant` and each named parameter times its weight."""

    weights: Mapping[str, float]
    constant: float = 0.0

    def plus(self, other: "Linear", times: float = 1.0) -> "Linear":
        """This form plus a multiple of another."""
        names = dict.fromkeys([*self.weights, *other.weights])
        sums = {n: self.weights.get(n, 0) + times * other.weights.get(n, 0) for n in names}
        return Linear({n: w for n, w in sums.items() if w}, self.constant + times * other.constant)


@dataclass(frozen=True)
class Expression:
    """Arithmetic on parameters. In `tree`, the name `p3` stands for `names[3]`."""

    tree: ast.expr
    names: tuple[str, ...]

    def __call__(self, values: Mapping[str, Floats]) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self._evaluate(self.tree, values), dtype=float)

    def __str__(self) -> str:
        text = ast.unparse(self.tree).replace("**", "^")
        return re.sub(r"\bp(\d+)", lambda m: self.names[int(m[1])], re.sub(r"\.0\b", "", text))

    def minus(self, other: "Expression") -> "Expression":
        """The difference of two sides of one hypothesis."""
        return Expression(ast.BinOp(self.tree, ast.Sub(), other.tree), self.names)

    @property
    def is_constant(self) -> bool:
        """Whether it names no parameter."""
        return not any(isinstance(node, ast.Name) for node in ast.walk(self.tree))

    def linear(self) -> Linear | None:
        """The expression as a linear form, if it is one."""
        return self._linear(self.tree)

    def _evaluate(self, node: ast.expr, values: Mapping[str, Floats]) -> Any:
        match node:
            case ast.Constant(float() as value):
                return np.float64(value)
            case ast.Name(name):
                return values[self.names[int(name[1:])]]
            case ast.UnaryOp(op, inner):
                return _ARITHMETIC[type(op)][1](self._evaluate(inner, values))
            case ast.BinOp(left, op, right):
                return _ARITHMETIC[type(op)][1](
                    self._evaluate(left, values), self._evaluate(right, values)
                )
        raise AssertionError(ast.dump(node))

    def _linear(self, node: ast.expr) -> Linear | None:
        part = Expression(node, self.names)
        if part.is_constant:
            return Linear({}, float(part({})))
        if isinstance(node, ast.Name):
            return Linear({str(part): 1.0})
        zero = Linear({})
        if isinstance(node, ast.UnaryOp):
            inner = self._linear(node.operand)
            return inner and zero.plus(inner, -1 if isinstance(node.op, ast.USub) else 1)
        assert isinstance(node, ast.BinOp)
        match self._linear(node.left), node.op, self._linear(node.right):
            case Linear() as a, ast.Add() | ast.Sub(), Linear() as b:
                return a.plus(b, -1 if isinstance(node.op, ast.Sub) else 1)
            case Linear() as a, ast.Mult(), Linear() as b if not (a.weights and b.weights):
                return zero.plus(a, b.constant) if a.weights else zero.plus(b, a.constant)
            case Linear() as a, ast.Div(), Linear() as b if b.constant and not b.weights:
                return zero.plus(a, 1 / b.constant)
        return None


@dataclass(frozen=True)
class Hypothesis:
    """One equality, or inequalities that must all hold: `orders` lists (lower, higher) sides."""

    text: str
    names: tuple[str, ...]
    orders: tuple[tuple[Expression, Expression], ...]
    is_equality: bool

    def holds(self, values: Mapping[str, Floats]) -> Bools:
        """Where all the inequalities hold, strictly."""
        return np.asarray(
            np.logical_and.reduce([low(values) < high(values) for low, high in self.orders])
        )

    def interval(self) -> tuple[Expression, float, float] | None:
        """The hypothesis as one expression between two numbers, which an equality makes equal."""
        found: dict[str, Expression] = {}
        low, high = -math.inf, math.inf
        for lower, higher in self.orders:
            if lower.is_constant:
                expression, low = higher, max(low, float(lower({})))
            elif higher.is_constant:
                expression, high = lower, min(high, float(higher({})))
            else:
                expression, low = higher.minus(lower), max(low, 0.0)
            found[str(expression)] = expression
        if self.is_equality:
            low = high = low if math.isfinite(low) else high
        return (expression, low, high) if len(found) == 1 else None

    def margin(self, values: Mapping[str, Floats]) -> Floats:
        """The least amount by which the inequalities hold: above 0 where all do."""
        return np.asarray(
            np.minimum.reduce([high(values) - low(values) for low, high in self.orders])
        )


def parse_hypothesis(text: str, known: Collection[str]) -> Hypothesis:
    """Read `text`, in which the names in `known` may stand as they are or in backticks."""
    if not isinstance(text, str):
        raise TypeError(f'a hypothesis is text such as "theta > 0.5", not {text!r}.')
    if len(text) > _LONGEST:
        raise ValueError(f"a hypothesis may have {_LONGEST:,} characters, not {len(text):,}.")
    names: list[str] = []
    safe = " ".join(_tokens(text, known, names))
    try:
        tree = ast.parse(safe, mode="eval").body
        claims = tree.values if isinstance(tree, ast.BoolOp) else [tree]
        orders, equalities = [], 0
        for claim in claims:
            if not isinstance(claim, ast.Compare):
                raise ValueError(f"the hypothesis {text!r} must compare things with <, > or =.")
            sides = [
                _expression(side, tuple(names), text) for side in (claim.left, *claim.comparators)
            ]
            for op, pair in zip(claim.ops, itertools.pairwise(sides), strict=True):
                orders.append(pair if isinstance(op, ast.Lt | ast.LtE) else (pair[1], pair[0]))
                equalities += isinstance(op, ast.Eq)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"cannot read the hypothesis {text!r}. {_RULE}") from None
    if equalities and len(orders) > 1:
        raise ValueError(
            f"the hypothesis {text!r} joins an equality to more. Test one equality at a time."
        )
    for low, high in orders:
        if (form := high.minus(low).linear()) and not form.weights:
            raise ValueError(
                f"in the hypothesis {text!r}, {low} against {high} depends on no parameter."
            )
    return Hypothesis(" ".join(text.split()), tuple(names), tuple(orders), bool(equalities))


def _expression(tree: ast.expr, names: tuple[str, ...], text: str) -> Expression:
    allowed = (ast.BinOp, ast.UnaryOp, ast.Name, ast.Load, ast.Constant, *_ARITHMETIC)
    nodes = list(ast.walk(tree))
    if len(nodes) > 500 or not all(isinstance(node, allowed) for node in nodes):
        raise SyntaxError
    expression = Expression(tree, names)
    if expression.is_constant and not np.isfinite(expression({})):
        raise ValueError(f"in the hypothesis {text!r}, {expression} is not a finite number.")
    return expression


def _tokens(text: str, known: Collection[str], names: list[str]) -> list[str]:
    """Python's tokens for `text`, with `p0`, `p1`, ... for the parameters, which go in `names`."""
    tokens, rest = [], text.strip()
    while rest:
        number = _NUMBER.match(rest)
        name, length = _leading_name(rest, known)
        if length > (number.end() if number else 0):
            names += [name] * (name not in names)
            token = f"p{names.index(name)}"
        elif number:
            token, length = repr(min(float(number[0]), 1e308)), number.end()
        elif symbol := _SYMBOL.match(rest):
            token, length = _SPELLINGS.get(symbol[0], symbol[0]), symbol.end()
        elif word := _WORD.match(rest.lstrip("`")):
            close = difflib.get_close_matches(word[0], list(itertools.islice(known, 2000)), n=1)
            raise ValueError(
                f"the hypothesis names {word[0]!r}, which is not a parameter. "
                + (f"Did you mean {close[0]!r}? " if close else "")
                + f"The parameters are {listing(itertools.islice(known, 21), 20)}."
            )
        else:
            raise ValueError(f"cannot read {rest[0]!r} in the hypothesis {text!r}. {_RULE}")
        tokens.append(token)
        rest = rest[length:].lstrip()
    return tokens


def _leading_name(text: str, known: Collection[str]) -> tuple[str, int]:
    """The longest known name that `text` starts with, and its length there."""
    if (quoted := re.match(r"`([^`]*)`", text)) and quoted[1] in known:
        return quoted[1], quoted.end()
    for end in range(min(len(text), 300), 0, -1):
        if not re.match(r"\w[\w.\[]", text[end - 1 : end + 1]):
            for name in (text[:end], text[:end].replace(", ", ",")):
                if name in known:
                    return name, end
    return "", 0
