"""Run the benchmarks named, or all, and rewrite the table and the figure."""

import argparse
import importlib
import sys
import traceback
from pathlib import Path

from benchmarks import report

HERE = Path(__file__).parent


def run(name, folder):
    """Run one benchmark and store its rows. True if it ran through and every answer agreed."""
    where, rows = report.setting(), []
    try:
        for row in importlib.import_module(f"benchmarks.bench_{name}").rows():
            print(report.line(row), flush=True)
            rows.append(row)
    except Exception:
        traceback.print_exc()
        return False
    report.store(folder, name, rows, where)
    return all(row.verdict != "answers differ" for row in rows)


def main():
    known = [path.stem.removeprefix("bench_") for path in sorted(HERE.glob("bench_*.py"))]
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    parser.add_argument("--into", type=Path, default=HERE / "results")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no benchmark {min(unknown)!r}; there are: {', '.join(known)}")
    failed = [name for name in options.names or known if not run(name, options.into)]
    options.into.mkdir(exist_ok=True)
    report.write(options.into)
    print(f"Wrote {options.into / 'table.md'}")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
