"""Compile the Stan programs that changed: all of them, or those named."""

import argparse
import sys
from pathlib import Path

from .cmdstan import HERE, CmdStan
from .programs import build
from .store import BuildError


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
        sources = [known[name] for name in options.names or known]
        succeeded = build(CmdStan.find(), sources, options.into)
    except BuildError as error:
        sys.exit(str(error))
    sys.exit(0 if succeeded else 1)


if __name__ == "__main__":
    main()
