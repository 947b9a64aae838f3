"""Run the studies, and write calibration/results/. `ranks defaults:lm` redoes just those."""

import json
import sys
from pathlib import Path

from calibration import defaults, evidence, ranks, report

RESULTS = Path(__file__).with_name("results")
RANK_RUNS, EVIDENCE_RUNS, DEFAULT_RUNS = 200, 300, 1000


def rank_study(name):
    table = ranks.ranks(name, RANK_RUNS)
    p = float(ranks.uniformity(table))
    # Sound programs fall below this in about one full run of seventy.
    passed = (p < 0.001) == (name == ranks.WRONG)
    return {
        "runs": RANK_RUNS,
        "p of uniformity": p,
        "passed": passed,
        "ranks": table.round(3).to_dict("list"),
    }


def evidence_study(name):
    found = evidence.calibration(name, EVIDENCE_RUNS)
    passed = max(abs(found["z against 1/2"]), abs(found["z against truth"])) < 3.5
    return {"runs": EVIDENCE_RUNS, **found, "passed": passed}


def default_study(name):
    tally, faults = defaults.outcomes(name, DEFAULT_RUNS)
    passed = (
        not (tally["crash"] or tally["collapse"])
        and tally["ConvergenceError"] <= DEFAULT_RUNS / 1000
    )
    return {"runs": DEFAULT_RUNS, **tally, "passed": passed, "faults": faults}


PARTS = {
    "ranks": (rank_study, ranks.STUDIES),
    "evidence": (evidence_study, evidence.ROUTES),
    "defaults": (default_study, defaults.ANALYSES),
}


def main(chosen):
    RESULTS.mkdir(exist_ok=True)
    store = RESULTS / "results.json"
    results = json.loads(store.read_text()) if store.exists() else {part: {} for part in PARTS}
    for part, (study, names) in PARTS.items():
        for name in names:
            if not chosen or {part, f"{part}:{name}"} & set(chosen):
                results[part][name] = found = study(name)
                print(
                    part,
                    name,
                    "passed" if found["passed"] else "FAILED",
                    *found.get("faults", ()),
                    sep=": ",
                    flush=True,
                )
                results[part] = {
                    each: results[part][each] for each in names if each in results[part]
                }
                store.write_text(json.dumps(results) + "\n")
                report.write(results, {part: PARTS[part][1] for part in PARTS}, RESULTS)
    return not all(found["passed"] for part in results.values() for found in part.values())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
