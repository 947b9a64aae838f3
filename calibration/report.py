"""The studies' results as tables, and the ranks as a figure."""

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.views import style

TITLES = {
    "ranks": "Simulation-based calibration",
    "evidence": "Bayes factors",
    "defaults": "Default settings on realistic data",
}


def table(studies):
    columns = [name for name in next(iter(studies.values())) if name not in ("ranks", "faults")]
    lines = [["study", *columns], ["---"] * (len(columns) + 1)]
    lines += [
        [name, *(cell(found[column]) for column in columns)] for name, found in studies.items()
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(value):
    if isinstance(value, bool):
        return "yes" if value else "**no**"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def rank_figure(studies):
    """Each parameter's distribution of ranks less the uniform one, in a 99% band for one curve."""
    x = np.linspace(0, 1, 101)
    curves = [
        pd.concat(
            pd.DataFrame(
                {"x": x, "y": (np.array(ranks)[:, None] <= x).mean(axis=0) - x, "line": name}
            )
            for name, ranks in found["ranks"].items()
        )
        for found in studies.values()
    ]
    band = 1.63 / np.sqrt(min(found["runs"] for found in studies.values()))
    return (
        p9.ggplot(style.by_panel(curves), p9.aes("x", "y", group="line"))
        + p9.annotate("rect", xmin=0, xmax=1, ymin=-band, ymax=band, fill="#EEEEEE")
        + p9.geom_line(color=style.BLUE, size=0.4)
        + style.panels([style.literal(name, 30) for name in studies], 4, "fixed")
        + p9.scale_x_continuous(breaks=[0, 0.5, 1])
        + p9.labs(
            x="Share of the posterior below the true value",
            y="Distribution function, less the uniform's",
        )
        + style.theme(9, 7.5)
    )


def write(results, names, folder):
    """Write the page and the figure. `names` lists every study of each part, run or not."""
    parts = [
        "# Calibration results",
        "`make calibrate` writes this page. [The method](../../docs/calibration.md).",
    ]
    for part, studies in results.items():
        parts += [f"## {TITLES[part]}", *([table(studies)] if studies else [])]
        if missing := [name for name in names[part] if name not in studies]:
            parts.append(f"No result on record: {'; '.join(missing)}.")
        if part == "ranks" and studies:
            rank_figure(studies).save(folder / "ranks.png", dpi=110, verbose=False)
            parts.append("![Ranks of the true values](ranks.png)")
    (folder / "README.md").write_text("\n\n".join(parts) + "\n")
