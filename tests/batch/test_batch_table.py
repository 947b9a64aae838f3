"""What a batch returns, for every analysis and for awkward tables."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import pystanfa as sfa

batch = functools.partial(sfa.batch, n_jobs=1)


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(5)
    return pd.DataFrame(
        {
            "site": np.tile(["north", "south"], 24),
            "id": np.repeat(np.arange(12), 4),
            "g": pd.Categorical(np.tile(["x", "x", "w", "w"], 12), ["x", "w"]),
            "y": rng.normal(size=48),
            "z 2": rng.normal(size=48),
            "hit": rng.choice(["yes", "no"], 48),
        }
    )


def bayes_factors(data, formula="y ~ g", by="site", **options):
    return batch(sfa.t_test_bf, formula, data=data, by=by, **options)


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("t_test", ["y ~ g"], {"paired": True, "subject": "id", "draws": 2000}),
        ("cor_test", ["y", "z 2"], {"draws": 2000, "seed": 3}),
        ("binom_test", ["hit"], {"success": "yes", "prior": sfa.Beta(2, 2)}),
        ("prop_test", ["hit ~ g"], {"success": "no"}),
        ("lm", ["y ~ g + scale(`z 2`) + (1 | id)"], {"draws": 2000}),
        ("anova", ["y ~ g"], {"subject": "id", "covariates": []}),
        ("anova", ["y ~ g + `z 2`"], {"covariates": ["z 2"]}),
        ("t_test_bf", ["y"], {"mu": 0.5, "alternative": "less"}),
        ("cor_test_bf", [], {"x": "y", "y": "z 2"}),
        ("binom_test_bf", ["hit"], {"success": "yes"}),
        ("contingency_bf", ["hit ~ g"], {}),
    ],
)
def test_a_group_gets_exactly_the_single_calls_numbers(study, tmp_path, name, args, options):
    analysis = getattr(sfa, name)
    table = batch(analysis, *args, data=study, by="site", cache=tmp_path, **options)
    assert table.failure.isna().all()
    single = analysis(*args, data=study[study.site == "south"], **options)
    if isinstance(single, sfa.BayesFactor):
        wanted = pd.DataFrame({c: [getattr(single, c)] for c in ("log_bf10", "bf10", "error")})
    else:
        wanted = (single.effects() if name == "anova" else single.summary()).reset_index()
    assert list(table) == ["site", *wanted, "failure"]
    south = table[table.site == "south"].reset_index(drop=True)
    assert_frame_equal(south[list(wanted)], wanted, check_exact=True, check_dtype=False)
    again = batch(analysis, *args, data=study, by="site", cache=tmp_path, **options)
    assert_frame_equal(again, table, check_exact=True)


def test_counts_with_a_row_for_each_group():
    counts = {"town": ["a", "b"], "events": [10, 40], "years": [2.0, 4.0]}
    table = batch(sfa.poisson_test, "events", t="years", data=counts, by="town")
    # The posterior is Gamma(events + 0.5, years + 1e-5).
    assert (abs(table["mean"] - [10.5 / 2, 40.5 / 4]) < 4 * table.mcse).all()


def test_lists_of_outcomes(study):
    formulas = ["y ~ g", "`z 2` ~ g"]
    table = bayes_factors(study, formulas)
    assert list(table.site + table.outcome) == [s + f for s in ("north", "south") for f in formulas]
    assert list(table.bf10[1::2]) == list(bayes_factors(study, formulas[1]).bf10)
    table = batch(sfa.cor_test_bf, "id", study.columns[3:5], data=study)
    assert list(table) == ["outcome", "log_bf10", "bf10", "error", "failure"]
    assert table.bf10[1] == sfa.cor_test_bf(study.id, study["z 2"]).bf10
    table = batch(sfa.cor_test_bf, ["y", "id"], ["z 2", "y"], data=study)
    assert list(table.outcome) == ["y, z 2", "id, y"]


def test_several_by_columns_keep_their_types_and_order(study):
    day = pd.to_datetime(np.where(study.id < 6, "2020-03-01", "2019-12-31"))
    table = batch(sfa.t_test_bf, "y", data=study.assign(day=day), by=["g", "day"])
    assert list(table.g) == ["x", "x", "w", "w"] and table.g.dtype == study.g.dtype
    assert list(table.day.dt.year) == [2019, 2020] * 2
    assert table.bf10[2] == sfa.t_test_bf(study.y[(study.g == "w") & (study.id >= 6)]).bf10


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.assign(site=d.site.where(d.id % 2 == 0, d.site + " ")),
        lambda d: d.rename(columns={"site": "site ", "y": " y"}),
        lambda d: d.reindex(range(len(d) + 3)),
        lambda d: d.set_axis([0] * len(d)),
        lambda d: {name: d[name].array for name in d},
        lambda d: pl.DataFrame(d.to_dict("list"), schema_overrides={"g": pl.Enum(["x", "w"])}),
    ],
)
def test_untidy_tables_give_the_clean_result(study, tmp_path, change):
    table = bayes_factors(change(study), alternative="less", cache=tmp_path)
    assert_frame_equal(table, bayes_factors(study, alternative="less"))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.permutations(["north", "south"] * 24))
def test_interleaving_the_groups_changes_nothing(study, sites):
    rows = {site: iter(np.flatnonzero(study.site == site)) for site in set(sites)}
    mixed = study.iloc[[next(rows[site]) for site in sites]]
    assert_frame_equal(bayes_factors(mixed), bayes_factors(study), check_exact=True)


def test_a_bad_group_takes_one_row(study):
    data = study.assign(y=study.y.where(study.site == "south", 1.0))
    table = batch(sfa.t_test, "y", data=data, by="site")
    assert "constant" in table.failure[0] and table.iloc[0, 1:-1].isna().all()
    assert list(table.site[1:]) == ["south"] * 4 and table.failure[1:].isna().all()


@pytest.mark.parametrize("name", ["t_test", "t_test_bf", "lm", "anova"])
def test_the_columns_are_there_when_nothing_works(study, name):
    run = functools.partial(batch, getattr(sfa, name), "y ~ g", by="site")
    failed, empty = run(data=study.assign(y=1.0)), run(data=study.head(0))
    assert failed.failure.notna().sum() == 2 and len(empty) == 0
    assert list(failed) == list(empty) == list(run(data=study))


def test_rows_without_a_group_are_reported(study):
    table = bayes_factors(study.assign(site=study.site.where(study.id > 0)))
    assert list(table.site.isna()) == list(table.failure.notna()) == [False, False, True]
    assert "missing 'site'" in table.failure[2] and "4 left out" in table.failure[2]


def test_notes_on_request(study):
    table = bayes_factors(study.assign(y=study.y.where(study.index != 1)), notes=True)
    assert pd.isna(table.notes[0]) and "missing" in table.notes[1]


def test_a_function_of_the_users_gets_its_own_rows(study):
    def describe(column, data):
        return {
            "rows": len(data),
            "sites": data.site.nunique(),
            "inverse": 1 / int(data[column].min()),
        }

    table = batch(describe, "id", data=study[1::2].iloc[2:], by="g")
    assert table.loc[0, ["rows", "sites", "inverse"]].tolist() == [11, 1, 1]
    assert "ZeroDivisionError" in batch(describe, "id", data=study, by="site").failure[0]
    assert "must return" in batch(lambda data: None, data=study).failure[0]


def test_a_partial_is_the_analysis_with_its_arguments(study, tmp_path):
    table = batch(
        functools.partial(sfa.t_test_bf, "y ~ g", mu=1), data=study, by="site", cache=tmp_path
    )
    assert_frame_equal(table, bayes_factors(study, mu=1))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"formula": "yy ~ g"}, ValueError, "no column 'yy'"),
        ({"formula": ["y ~ g", "y ~ gg"]}, ValueError, "no column 'gg'"),
        ({"formula": []}, ValueError, "not be empty"),
        ({"formula": [1.5, 2.5]}, TypeError, "x must be a formula"),
        ({"by": "place"}, ValueError, "no column 'place'"),
        ({"by": "error"}, ValueError, "column of the result"),
        ({"by": len}, TypeError, "by must be"),
        ({"subject": "who", "paired": True}, ValueError, "no column 'who'"),
        ({"alternative": "up"}, ValueError, "alternative must be"),
        ({"colour": "red"}, TypeError, "colour"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"cache": True}, TypeError, "cache must be a path"),
    ],
)
def test_a_wrong_call_raises_instead_of_failing_every_group(study, change, error, words):
    with pytest.raises(error, match=words):
        bayes_factors(study, **change)


def test_what_is_not_an_analysis_of_a_table(study):
    with pytest.raises(TypeError, match="must be a function"):
        batch("t_test", "y", data=study)
    with pytest.raises(TypeError, match="takes data="):
        batch(sfa.t_stat_bf, "y", "id", data=study)


def test_only_the_bar_is_printed(study, capsys):
    bayes_factors(study, progress=False)
    assert capsys.readouterr() == ("", "")
    bayes_factors(study, progress=True)
    assert "/2" in capsys.readouterr().err


def test_numbered_columns(study):
    table = batch(sfa.t_test_bf, [0, 1], data=pd.DataFrame(study[["y", "z 2"]].to_numpy()))
    assert list(table.outcome) == ["0", "1"] and table.bf10[0] == sfa.t_test_bf(study.y).bf10


def test_a_label_that_a_function_returns_is_given_once(study):
    table = batch(lambda data: data[["site", "y"]].head(1), data=study, by="site")
    assert list(table) == ["site", "y", "failure"] and list(table.y) == list(study.y[:2])
