"""The harness's arithmetic and verdicts, on contenders that state their own seconds."""

import pytest

from benchmarks import peers, report
from benchmarks.harness import Run, growth, limit, peak_megabytes, versus


def contender(*seconds, answer=1.0, work=None):
    times = iter(seconds)
    return lambda: Run(answer, work, next(times))


def test_the_warm_up_is_off_the_clock_and_medians_are_compared():
    ours, theirs = contender(99, 1, 2, 3), contender(99, 10, 20, 60)
    row = versus("a", "b", ours, theirs, tolerance=0, target=10, repeats=3)
    assert (row.figure, row.verdict) == (10, "met")
    assert row.spread == pytest.approx([15 / 2.5, 40 / 1.5])


def test_rates_are_compared_where_there_is_work():
    ours, theirs = contender(1, 1, work=100), contender(4, work=200)
    options = {"repeats": 1, "peer_repeats": 1, "warm_peer": False}
    row = versus("a", "b", ours, theirs, tolerance=0, target=3, **options)
    assert (row.figure, row.unit, row.verdict) == (2, "ESS/s", "short")


@pytest.mark.parametrize("answer", [1.2, float("nan"), [1.0, 1.0]])
def test_a_peer_with_another_answer_is_not_timed(answer):
    row = versus("a", "b", contender(1), contender(9, answer=answer), tolerance=0.1, target=2)
    assert (row.verdict, row.theirs) == ("answers differ", [])


def test_ceilings():
    row = growth("a", "small", contender(9, 6), contender(9, 2), at_most=2.5, repeats=1)
    assert (row.figure, row.verdict) == (3, "short")
    assert [limit("a", mb, "MB", at_most=5).verdict for mb in (5, 6)] == ["met", "short"]
    assert 100 < peak_megabytes("b'x' * 100_000_000") < 140


def test_the_report_names_a_missing_peer_and_keeps_other_runs(tmp_path):
    options = {"tolerance": 0, "target": 2, "repeats": 1}
    missing = versus("one", "ghost", contender(1, 1), lambda: peers.module("no_such"), **options)
    timed = versus("y ~ (1 | id)", "R", contender(1, 0.002), contender(1, 3), **options)
    for name, row in [("first", missing), ("second", timed)]:
        report.store(tmp_path, name, [row], report.setting())
    report.write(tmp_path)
    table = (tmp_path / "table.md").read_text()
    assert "| one | ghost | 1 s |  |  | at least 2x | peer missing |" in table
    assert r"| y ~ (1 \| id) | R | 2 ms | 3 s | 1,500x | at least 2x | met |" in table
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")
