"""From a CSV of trials to tables, figures and a results paragraph, for several outcomes.

    python examples/many_outcomes.py [folder]

The trials are simulated: 32 people read related and unrelated word pairs, and five reading times
are taken on each trial. To analyse your own, replace `simulate_export` and the names below.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import plotnine as p9

import pystanfa as sfa

OUTCOMES = ["First fixation", "Gaze duration", "Go-past time", "Total time", "Spillover"]


def simulate_export(path):
    """Write trials as a spreadsheet in much of Europe would: semicolons and decimal commas."""
    rng = np.random.default_rng(1)
    person = np.repeat(np.arange(32), 60)
    related = np.tile([True, False], 32 * 30)
    trials = pd.DataFrame({"person": person, "pair": np.where(related, "related", "unrelated")})
    means, effects = [210, 260, 330, 390, 230], [0, -0.04, -0.07, -0.11, 0]
    for outcome, mean, effect in zip(OUTCOMES, means, effects, strict=True):
        level, slope = rng.normal([0, effect], [0.15, 0.03], (32, 2))[person].T
        times = mean * rng.lognormal(level + slope * related, 0.25)
        trials[outcome] = np.where(rng.random(len(times)) < 0.03, np.nan, times.round(1))
    trials.to_csv(path, sep=";", decimal=",", index=False)


def forest_plot(table):
    """Each outcome's difference with its 95% HDI."""
    return (
        p9.ggplot(table, p9.aes("median", "outcome"))
        + p9.geom_vline(xintercept=0, color="grey", linetype="dashed")
        + p9.geom_segment(p9.aes(x="hdi_low", xend="hdi_high", yend="outcome"), color="#0072B2")
        + p9.geom_point(color="#0072B2", size=3)
        + p9.scale_y_discrete(limits=OUTCOMES[::-1])
        + p9.labs(x="Related - unrelated (ms): median and 95% HDI", y="")
        + p9.theme_bw()
        + p9.theme(figure_size=(6, 3), dpi=150)
    )


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    simulate_export(folder / "trials.csv")
    trials = pd.read_csv(folder / "trials.csv", sep=";", decimal=",")

    # A paired test takes one value for each person and condition.
    means = trials.groupby(["person", "pair"], as_index=False)[OUTCOMES].mean()
    formulas = {f"`{outcome}` ~ pair": outcome for outcome in OUTCOMES}
    design = {"data": means, "paired": True, "subject": "person", "cache": folder / "cache"}

    estimates = sfa.batch(sfa.t_test, list(formulas), notes=True, **design)
    evidence = sfa.batch(sfa.t_test_bf, list(formulas), **design)
    for failure in pd.concat([estimates, evidence]).dropna(subset="failure").itertuples():
        print(f"{failure.outcome} could not be analysed: {failure.failure}")

    differences = estimates[estimates.parameter == "mu_diff"]
    table = differences[["outcome", "median", "hdi_low", "hdi_high", "p_below"]].merge(
        evidence[["outcome", "bf10"]]
    )
    table["outcome"] = table.outcome.map(formulas)
    estimates.to_csv(folder / "all_parameters.csv", index=False)
    table.to_csv(folder / "differences.csv", index=False)
    forest_plot(table).save(folder / "differences.png", verbose=False)
    print(table.to_string(index=False, float_format="{:.3g}".format))

    # The outcome that the study was planned around, in full. Its numbers are those of the table.
    fit = sfa.t_test("`Total time` ~ pair", **design)
    fit.save(folder / "total_time.nc")
    fit.plot().save(folder / "total_time.png", verbose=False)
    others = "; ".join(
        f"{row.outcome.lower()}, {row.median:.1f} ms [{row.hdi_low:.1f}, {row.hdi_high:.1f}], "
        f"BF10 = {row.bf10:.3g}"
        for row in table.itertuples()
    )
    paragraph = (
        f"{fit.report()} The same model gave these medians and 95% HDIs, each shown with the Bayes "
        f"factor of a default paired t test (Cauchy scale 0.707): {others}."
    )
    (folder / "results.txt").write_text(paragraph + "\n", encoding="utf-8")
    print(f"\n{paragraph}\n\nTables and figures are in {folder}/")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "output/many_outcomes"))
