"""Compile the Stan programs that changed: all of them, or those named."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .cmdstan import HERE, CmdStan
from .programs import check, compile_program, install
from .store import BuildError

# A compiler takes up to 2 GB on Stan's templates.
_MOST_JOBS = 4


def build(sources: list[Path], into: Path) -> bool:
    """Build each program, whatever becomes of the others, and say whether all succeeded."""
    cmdstan = CmdStan.find()

    def attempt(source: Path, *, compiling: bool) -> bool:
        try:
            if compiling:
                install(compile_program(cmdstan, source), into)
            else:
                check(cmdstan, source)
        except BuildError as error:
            print(f"{source.name}: {error}", file=sys.stderr, flush=True)
            return False
        return True

    valid = [source for source in sources if attempt(source, compiling=False)]
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_JOBS)) as pool:
        for part in [pool.submit(part) for part in (cmdstan.main, cmdstan.adapter, cmdstan.tbb)]:
            part.result()
        return sum(pool.map(lambda source: attempt(source, compiling=True), valid)) == len(sources)


def main() -> None:
    """Read the command line and build."""
    parser = argparse.ArgumentParser(prog="toolchain", description=__doc__)
    parser.add_argument("names", nargs="*", help="programs, without .stan")
    parser.add_argument("--source", type=Path, default=HERE.parent)
    parser.add_argument("--into", type=Path, default=HERE.parents[1] / "pystanfa/engine/bin")
    options = parser.parse_args()
    known = {path.stem: path for path in sorted(options.source.resolve().glob("*.stan"))}
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no program {unknown[0]!r}; there are: {', '.join(known)}")
    try:
        succeeded = build([known[name] for name in options.names or known], options.into)
    except BuildError as error:
        sys.exit(str(error))
    sys.exit(0 if succeeded else 1)


if __name__ == "__main__":
    main()
