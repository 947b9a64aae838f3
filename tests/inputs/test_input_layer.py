"""Data as people save and type it gives the clean result, or a message that names the cure."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pystanfa as sfa
from pystanfa.inputs.counts import read_binomial, read_proportions
from pystanfa.inputs.samples import read_samples
from pystanfa.inputs.ties import heavy_tie, mostly_on_a_line
from pystanfa.inputs.values import read_factor, read_numbers

CSV = "Größe,g\n1.5,a\n2.5,a\n3.1,a\n1.1,b\n2.2,b\n4,b\n"


def samples(data, formula="Größe ~ g"):
    found = read_samples(formula, None, data, paired=False, subject=None, at_least=3)
    return [column.tolist() for column in found.columns], found.names


def csv(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "values",
    [
        [1.1, None, 3],
        (1.1, pd.NA, 3),
        np.array([1.1, np.nan, 3], dtype=np.float32),
        np.ma.masked_equal([1.1, -99, 3], -99),
        np.array([[1.1], [np.nan], [3]]),
        pd.Series([1.1, None, 3], dtype="Float32"),
        pd.Series([" 1.1", " ", "3\xa0"]),
        pd.Series([1.1, None, 3], dtype="category"),
        pl.Series([1.1, None, 3.0]),
        [Decimal("1.1"), None, 3],
    ],
)
def test_numbers_in_any_container(values):
    np.testing.assert_array_equal(read_numbers(values, "x"), [1.1, np.nan, 3])


@pytest.mark.parametrize(
    "data",
    [
        csv(CSV.replace(",", " , ")),
        csv(CSV.replace("\n1.1", "\n,\n,\n1.1")),
        csv("\ufeff" + CSV.replace("ö", "o\u0308").replace("\n", "\r\n")),
        csv(CSV, dtype=str),
        csv(CSV).convert_dtypes(),
        csv(CSV).to_dict("list"),
        pl.read_csv(CSV.encode()),
        pl.read_csv(CSV.encode()).cast({"g": pl.Categorical, "Größe": pl.Float32}),
    ],
)
def test_untidy_tables_read_clean(data):
    assert samples(data) == ([[1.5, 2.5, 3.1], [1.1, 2.2, 4]], ("a", "b"))


@pytest.mark.parametrize(
    ("text", "read", "cure"),
    [
        (CSV.replace(",", ";"), {}, {"sep": ";"}),
        (CSV.replace(",", "\t"), {}, {"sep": "\t"}),
        (CSV.replace(",", ";").replace(".", ","), {"sep": ";"}, {"decimal": ","}),
        ("Study 1,\n\n" + CSV, {}, {"header": 1}),
        ("Study 1\n" + CSV, {}, {"header": 1}),
        ("Study 1;\n" + CSV.replace(",", ";"), {}, {"header": 1, "sep": ";"}),
        (CSV + "-,b\n", {}, {"na_values": ["-"]}),
    ],
)
def test_the_message_names_the_option_that_cures_it(text, read, cure):
    with pytest.raises(ValueError) as error:
        samples(csv(text, **read))
    assert all(f"{option}={value!r}" in str(error.value) for option, value in cure.items())
    assert samples(csv(text, **read, **cure)) == samples(csv(CSV))


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([10, 2, np.nan], ("2", "10")),
        (["10 ", "2", ""], ("2", "10")),
        (["Treated", "control", "Ärzte"], ("Ärzte", "control", "Treated")),
        ([True, None, False], ("False", "True")),
        (pd.Categorical(["pre", "post"], ["Pre", "pre", "unused", "post"]), ("pre", "post")),
        (pl.Series(["pre", "post"], dtype=pl.Enum(["pre", "post"])), ("pre", "post")),
    ],
)
def test_level_order(values, levels):
    assert read_factor(values, "g").levels == levels


@pytest.mark.parametrize(
    ("outcomes", "success", "count"),
    [
        ([True, False, None, True], None, 2),
        ([1.0, 0, np.nan, 1], None, 2),
        (["TRUE", "FALSE", "", "TRUE"], None, 2),
        ([1, 0, None, 1], False, 1),
        (["yes ", "no", None, "yes"], "yes", 2),
        (["no", "no", None, "no"], "yes", 0),
    ],
)
def test_outcomes(outcomes, success, count):
    counts = read_binomial(outcomes, None, None, success)
    assert (counts.counts[0], counts.totals[0], counts.n_dropped) == (count, 3, 1)


def test_a_table_with_its_labels_in_a_column():
    table = pl.DataFrame({"arm": ["drug", "placebo"], "ill": [3, 9], "well": [17, 11]})
    counts = read_proportions(table, None, None, "well")
    assert (counts.names, counts.counts.tolist()) == (("drug", "placebo"), [17, 11])


def test_incomplete_subjects_are_dropped_and_counted():
    sleep = sfa.load_example("sleep").iloc[1:]
    found = read_samples("extra ~ group", None, sleep, paired=True, subject="ID", at_least=3)
    assert (len(found.groups[0]), found.n_dropped) == (9, 1)


SLEEP, FOUR = sfa.load_example("sleep"), pd.Series([1.0, 2, 4, 8], list("abcd"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sfa.t_test([1, 2, np.inf, 4]), "inf at position 2"),
        (lambda: sfa.t_test([1, 2, None]), "at least 3.*has 2"),
        (lambda: sfa.t_test([0.3, 0.1 + 0.2, 0.3]), "constant"),
        (lambda: sfa.t_test([1.1, 2.2, 303.3], [1, 2.1, 303.2], paired=True), "constant"),
        (lambda: sfa.t_test(FOUR, FOUR[::-1] ** 2, paired=True), "another order"),
        (lambda: sfa.cor_test(FOUR, [1, 2, 3]), "x has 4 and y has 3"),
        (lambda: sfa.t_test(np.ones((3, 2))), r"\(3, 2\)"),
        (lambda: sfa.t_test(["1,234", "2", "3"]), "decimal=','.*thousands=','"),
        (lambda: sfa.t_test("Extra ~ group", data=SLEEP), "Did you mean 'extra'"),
        (lambda: sfa.t_test("extra ~ ID", data=SLEEP), "has 10.*anova"),
        (lambda: sfa.t_test("extra ~ group", data=SLEEP.set_index("group")), "reset_index"),
        (lambda: sfa.t_test("extra ~ group", data=SLEEP, subject="ID"), "paired=True"),
        (
            lambda: sfa.t_test(
                "extra ~ group", data=pd.concat([SLEEP] * 2), paired=True, subject="ID"
            ),
            "2 rows",
        ),
        (lambda: samples(csv(CSV + "3,B\n")), "'b' and 'B'"),
        (lambda: samples(pd.read_csv(io.BytesIO(CSV.encode()), encoding="latin1")), "encoding="),
        (lambda: sfa.binom_test(7), "needs n"),
        (lambda: sfa.binom_test(-1, 5), "at least 0"),
        (lambda: sfa.binom_test(0, 0), "at least 1"),
        (lambda: sfa.binom_test(["yes", "no"]), "success='yes'"),
        (lambda: sfa.binom_test(["yes", "yes"], success="Yes"), "not among"),
        (lambda: sfa.binom_test(["yes", "no", "?"], success="yes"), "na_values"),
        (lambda: sfa.prop_test([3, 12], [10, 10]), "at most n.*12 in group '2'"),
        (lambda: sfa.prop_test([[1, 2], [0, 0]]), "row total"),
        (
            lambda: sfa.prop_test(pd.DataFrame([[1, 2], [3, 4], [4, 6]], ["a", "b", "All"])),
            "margins",
        ),
        (lambda: sfa.poisson_test(2.5), "whole number"),
        (lambda: sfa.poisson_test(2, 0), "above 0"),
        (lambda: sfa.poisson_test([1, 2, 3]), "one or two"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: sfa.t_test("extra"),
        lambda: sfa.t_test("extra ~ group"),
        lambda: sfa.t_test("extra ~ group", SLEEP),
        lambda: sfa.t_test(FOUR, data=SLEEP),
        lambda: sfa.t_test(pd.to_timedelta(FOUR, "s")),
        lambda: sfa.t_test(FOUR, FOUR, paired="False"),
        lambda: sfa.binom_test(1, 2, prior="beta(1, 1)"),
    ],
)
def test_wrong_types(call):
    with pytest.raises(TypeError):
        call()


def test_the_tie_rule_s_edges():
    assert heavy_tie(np.array([5.0] * 4 + list(range(10, 17)))) == 5
    assert heavy_tie(np.array([5.0] * 4 + list(range(10, 18)))) is None
    assert heavy_tie(np.array([5.0, 5, 6])) is None


@pytest.mark.parametrize("n", [8, 30, 5000])
def test_the_line_rule_s_edges(n):
    x, y = np.round(np.random.default_rng(n).uniform(0, 1e5, (2, n)), 1)
    for on_line, expected in ((n // 2, False), (n // 2 + 1, True)):
        y[:on_line] = np.round(3 * x[:on_line] - 0.7, 1)
        assert mostly_on_a_line(x, y) == expected
