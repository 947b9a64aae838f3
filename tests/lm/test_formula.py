"""The formula parser. Expected terms and their order are those of R's terms()."""

import random

import pytest

from pystanfa.inputs.formula import Variable, parse_formula, parse_terms, split_simple, term_label


def labels(side):
    return [term_label(term) for term in side.terms]


@pytest.mark.parametrize(
    ("right", "intercept", "terms"),
    [
        ("1", True, []),
        ("a * b + c", True, ["a", "b", "c", "a:b"]),
        ("b + a:b", True, ["b", "b:a"]),
        ("0 + a", False, ["a"]),
        ("a - 1", False, ["a"]),
        ("-1 + a", False, ["a"]),
        ("a * b - a:b", True, ["a", "b"]),
        ("a / b", True, ["a", "a:b"]),
        ("a * b * c", True, ["a", "b", "c", "a:b", "a:c", "b:c", "a:b:c"]),
        ("(a + b + c)^2", True, ["a", "b", "c", "a:b", "a:c", "b:c"]),
        ("(1 | id)", True, []),
        ("0 + (1 | id) + a", False, ["a"]),
        ("log.dose + Größe + `a + b (c)`", True, ["log.dose", "Größe", "a + b (c)"]),
        ("scale(log(`x y`)):C(g)", True, ["scale(log(x y)):C(g)"]),
        ("log + C + v1 + in", True, ["log", "C", "v1", "in"]),
    ],
)
def test_terms(right, intercept, terms):
    for side in (parse_formula(f"y ~ {right}"), parse_terms(right)):
        assert (side.intercept, labels(side)) == (intercept, terms)


def test_grouping_terms():
    formula = parse_formula("sqrt(y) ~ x + (0 + x * z || id) + (x | school/room)")
    assert formula.outcome == Variable("y", ("sqrt",))
    assert [(g.label, g.intercept, labels(g), g.correlated) for g in formula.groups] == [
        ("id", False, ["x", "z", "x:z"], False),
        ("school", True, ["x"], True),
        ("school:room", True, ["x"], True),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("y ~ I(x + 1)", r"I\(\)"),
        ("y ~ log(x + 1)", "no arithmetic"),
        ("y ~ {x}", "'{'"),
        ("y ~ .", "name each column"),
        ("y ~ x^2", "power"),
        ("y ~ 2 * x", "number 2"),
        ("y ~ x | id", "parentheses"),
        ("y ~ x * (1 | id)", "parentheses"),
        ("y ~ (1 | p | id)", "parentheses"),
        ("y ~ (0 | id)", "intercept or a slope"),
        ("y ~ (1 | log(id))", "grouping columns"),
        ("y ~ (x", "do not match"),
        ("y ~ x +", "missing"),
        ("y ~ x * ", "misplaced"),
        ("y ~ my column", "`my column`"),
        ("y + z ~ x", "left of"),
        ("x", "one '~'"),
        ("y ~ log(y)", "also on the right"),
    ],
)
def test_unsupported_syntax_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_formula(text)


def test_any_text_parses_or_raises_value_error():
    rng = random.Random(1)
    pieces = [*"ab01+-*:/^()|~`.2 ", "log(", "||", " + ", "(1 | g)"]
    parsed = 0
    for _ in range(5000):
        try:
            formula = parse_formula("y ~ " + "".join(rng.choices(pieces, k=rng.randint(0, 7))))
        except ValueError as error:
            assert str(error).startswith("formula ")
        else:
            parsed += 1
            assert len(set(formula.terms)) == len(formula.terms)
    assert parsed > 100


def test_simple_formula():
    assert split_simple(" `my score`~größe.1 ") == ("my score", "größe.1")
    for text in ("y ~ a + b", "log(y) ~ g", "y ~ y", "y ~ 1", "y"):
        with pytest.raises(ValueError, match="outcome ~ group"):
            split_simple(text)
