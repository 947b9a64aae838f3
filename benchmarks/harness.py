"""Side-by-side measurement. Each `bench_<name>.py` has a generator `rows()` built on this.

def rows():
    yield versus(
        "t test, 100 per group", "pingouin",
        ours=lambda: sfa.t_test_bf(x, y).log_bf10,
        theirs=lambda: np.log(float(peers.module("pingouin").ttest(x, y).BF10.iloc[0])),
        tolerance=0.01, target=2, repeats=200,
    )
"""

import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np

from benchmarks.peers import MissingPeer


@dataclass(frozen=True)
class Run:
    """What a contender returns when its answer alone is not enough.

    `work` is what the time bought, such as effective draws. `seconds` replaces the harness's
    clock, for a peer that times itself in another process.
    """

    answer: object
    work: float | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Row:
    """One line of the table. `ours` and `theirs` hold a measurement in `unit` for each repeat.

    The kinds differ in what `target` means. "speed": we are at least that many times as fast.
    "growth": `ours` is at most that many times `theirs`. "limit": `ours` is at most that.
    """

    case: str
    peer: str
    kind: str
    unit: str
    ours: list[float]
    theirs: list[float]
    target: float | None
    note: str = ""
    problem: str = ""

    def _figure(self, ours, theirs):
        if self.kind == "limit":
            return ours
        return theirs / ours if (self.kind, self.unit) == ("speed", "s") else ours / theirs

    @property
    def figure(self):
        """What is held against the target: the ratio of the medians, or a limit's median."""
        return self._figure(np.median(self.ours), np.median(self.theirs or [1]))

    @property
    def spread(self):
        """The lowest and highest figures that the quartiles of the two sides allow."""
        ours, theirs = (np.quantile(side or [1], [0.25, 0.75]) for side in (self.ours, self.theirs))
        return sorted(self._figure(ours, theirs[::-1]))

    @property
    def verdict(self):
        """Whether the target is met, or why there is nothing to say."""
        if self.problem or self.target is None:
            return self.problem
        met = self.figure >= self.target if self.kind == "speed" else self.figure <= self.target
        return "met" if met else "short"


def timed(call):
    """Call once, and return a `Run` with its seconds filled in."""
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    run = result if isinstance(result, Run) else Run(result)
    return Run(run.answer, run.work, seconds if run.seconds is None else run.seconds)


def _alternate(ours, theirs, repeats, peer_repeats):
    """Runs of each side, taken in turn, so that a drift in the machine's speed falls on both."""
    our_runs, their_runs = [], []
    for turn in range(max(repeats, peer_repeats)):
        if turn < repeats:
            our_runs.append(timed(ours))
        if turn < peer_repeats:
            their_runs.append(timed(theirs))
    return our_runs, their_runs


def _agree(ours, theirs, tolerance):
    if callable(tolerance):
        return bool(tolerance(ours, theirs))
    same_shape = np.shape(ours) == np.shape(theirs)
    return same_shape and bool(np.all(np.abs(np.subtract(ours, theirs)) <= tolerance))


def versus(
    case, peer, ours, theirs, *, tolerance, target=None, repeats=5, peer_repeats=None,
    warm_peer=True, work_unit="ESS", note="",
):  # fmt: skip
    """Time two callables that do the same job, once they have given the same answer.

    Each returns its answer (numbers) or a `Run`. `tolerance` is the largest absolute difference
    allowed, or a function of the two answers that says whether they agree. The first call of each
    is that check and is off the clock; with `warm_peer=False` a slow peer's first call counts as
    one of its `peer_repeats`. Where the runs state their `work`, rates are compared. `note` is
    text, or a function of the two answers that gives it.
    """
    first = timed(ours)
    unit = "s" if first.work is None else f"{work_unit}/s"

    def row(our_runs, their_runs, note, problem=""):
        sides = [
            [float(run.seconds if unit == "s" else run.work / run.seconds) for run in runs]
            for runs in (our_runs, their_runs)
        ]
        return Row(case, peer, "speed", unit, *sides, target, note, problem)

    try:
        their_first = timed(theirs)
    except MissingPeer as error:
        return row([timed(ours) for _ in range(repeats)], [], str(error), "peer missing")
    answers = first.answer, their_first.answer
    if not _agree(*answers, tolerance):
        return row([], [], "ours {!s:.100}; theirs {!s:.100}".format(*answers), "answers differ")
    counted = [] if warm_peer else [their_first]
    left = (peer_repeats or repeats) - len(counted)
    our_runs, their_runs = _alternate(ours, theirs, repeats, left)
    return row(our_runs, counted + their_runs, note(*answers) if callable(note) else note)


def growth(case, baseline, ours, base, *, at_most, repeats=5, note=""):
    """Time `ours` against a yardstick named `baseline`, such as the same call on less data."""
    _alternate(ours, base, 1, 1)
    sides = [[run.seconds for run in runs] for runs in _alternate(ours, base, repeats, repeats)]
    return Row(case, baseline, "growth", "s", *sides, at_most, note)


def limit(case, value, unit, *, at_most, note=""):
    """Hold one measurement against a ceiling."""
    return Row(case, "", "limit", unit, [float(value)], [], at_most, note)


# VmHWM starts afresh at exec, while this process's ru_maxrss would inherit its parent's.
_REPORT_PEAK = """
import re, pathlib
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def peak_megabytes(code):
    """The peak resident memory of a fresh Python that runs `code`, not counting its children."""
    output = subprocess.check_output([sys.executable, "-c", code + _REPORT_PEAK], text=True)
    return int(output.split()[-1]) * 1024 / 1e6
