"""The worked example, end to end."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

import pystanfa as sfa


def test_the_example_finds_the_effects_that_it_simulated(tmp_path, capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples/many_outcomes.py")["main"](tmp_path)
    table = pd.read_csv(tmp_path / "differences.csv", index_col="outcome")
    # Simulated: 390 ms shortened by 11% on the log scale, about -42 ms; none in the first fixation.
    assert table.hdi_low["Total time"] < -42 < table.hdi_high["Total time"] < 0
    assert table.hdi_low["First fixation"] < 0 < table.hdi_high["First fixation"]
    median = sfa.load(tmp_path / "total_time.nc")["mu_diff"].median()
    assert median == pytest.approx(table["median"]["Total time"], rel=1e-12)
    assert f"total time, {median:.1f} ms" in (tmp_path / "results.txt").read_text()
    assert len(list(tmp_path.glob("*.png"))) == 2
    assert "could not be analysed" not in capsys.readouterr().out
