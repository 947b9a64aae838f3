"""The table and the figure of the measurements in `results/`."""

import datetime
import json
import os
import platform
import re
import subprocess
import textwrap
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import plotnine as p9
import psutil

from benchmarks import peers
from benchmarks.harness import Row

_PACKAGES = ("pystanfa", "numpy", "scipy", "pandas", "cmdstanpy", "arviz-stats", "pingouin")
_HEADER = ("case", "against", "ours", "theirs", "ratio (spread)", "target", "", "note")


def setting():
    """The machine, the versions and the code that a run is about to measure."""
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    cores, memory = len(os.sched_getaffinity(0)), psutil.virtual_memory().total / 2**30
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in _PACKAGES if name in installed]
    commit = subprocess.getoutput("git describe --always --dirty")
    return {
        "machine": f"{processor}, {cores} cores, {memory:.0f} GiB, {platform.system()}",
        "versions": ", ".join([f"Python {platform.python_version()}", *versions]),
        "run": f"{datetime.date.today()} at commit {commit}, load {os.getloadavg()[0]:.1f} before",
    }


def store(folder, name, rows, where):
    """Keep one benchmark's rows, in place of its earlier ones."""
    folder.mkdir(exist_ok=True)
    text = json.dumps({**where, "rows": [asdict(row) for row in rows]})
    (folder / f"{name}.json").write_text(text + "\n")


def _number(value):
    return f"{float(f'{value:.3g}'):,.10g}"


def _amount(values, unit):
    if not values:
        return ""
    middle = np.median(values)
    if unit == "s" and middle < 1:
        middle, unit = 1000 * middle, "ms"
    return f"{_number(middle)} {unit}" + f" (n={len(values)})" * (len(values) > 1)


def line(row):
    """A row of the Markdown table."""
    ratio = target = ""
    if row.theirs:
        low, high = map(_number, row.spread)
        ratio = f"{_number(row.figure)}x" + f" ({low} to {high})" * (low != high)
    if row.target is not None:
        bound = "at least" if row.kind == "speed" else "at most"
        target = f"{bound} {row.target:,g}" + (f" {row.unit}" if row.kind == "limit" else "x")
    amounts = (_amount(side, row.unit) for side in (row.ours, row.theirs))
    cells = (row.case, row.peer, *amounts, ratio, target, row.verdict, row.note)
    return "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"


def write(folder):
    """Write `table.md` and `speed.png` from every stored run."""
    pins = ", ".join([*peers.R_PACKAGES, peers.NUTPIE])
    lines = [
        "# Benchmark results\n",
        "Written by `make bench`. Each figure is the median of n runs, or a single run. The spread",
        "of a ratio sets the quartiles of one side against the opposite ones of the other.\n",
        f"Pinned peers: {pins}.",
    ]
    rows, machines = [], set()
    for path in sorted(folder.glob("*.json")):
        run = json.loads(path.read_text())
        own = [Row(**row) for row in run["rows"]]
        lines += [f"\n## {path.stem}\n", f"{run['machine']}. {run['versions']}. {run['run']}.\n"]
        lines += [f"| {' | '.join(_HEADER)} |", "|---" * len(_HEADER) + "|", *map(line, own)]
        rows += [row for row in own if row.kind == "speed" and row.theirs]
        machines.add(run["machine"])
    (folder / "table.md").write_text("\n".join(lines) + "\n")
    if rows:
        _figure(rows, "\n".join(sorted(machines))).save(folder / "speed.png", verbose=False)


def _figure(rows, machines):
    names = [textwrap.fill(f"{row.case}, against {row.peer}", 70) for row in rows]
    table = pd.DataFrame(
        [(row.figure, *row.spread, row.target, f"{_number(row.figure)}x") for row in rows],
        columns=["ratio", "low", "high", "target", "text"],
    ).assign(place=range(len(rows), 0, -1), end=lambda t: t[["high", "target"]].max(axis=1) * 1.15)
    return (
        p9.ggplot(table, p9.aes("ratio", "place"))
        + p9.geom_vline(xintercept=1, color="grey")
        + p9.geom_segment(p9.aes(x="low", xend="high", yend="place"), color="#0072B2", size=1)
        + p9.geom_point(color="#0072B2", size=2.5)
        + p9.geom_point(p9.aes(x="target"), table.dropna(), shape="|", size=6, color="#D55E00")
        + p9.geom_text(p9.aes(x="end", label="text"), ha="left", size=8)
        + p9.scale_x_log10(labels=lambda at: [*map(_number, at)], expand=(0.03, 0, 0.15, 0))
        + p9.scale_y_continuous(breaks=list(table.place), labels=names, expand=(0, 0.7))
        + p9.labs(x="Times as fast as the peer (orange mark: target)", y="", caption=machines)
        + p9.theme_minimal()
        + p9.theme(figure_size=(10, 1.2 + 0.36 * len(rows)), dpi=110)
        + p9.theme(
            panel_grid_minor=p9.element_blank(), plot_background=p9.element_rect("white", "white")
        )
    )
