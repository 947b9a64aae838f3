"""The build cache: folders outside the checkout, named by a hash of what went into them."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs

ROOT = Path(os.environ.get("PYSTANFA_BUILD_CACHE") or platformdirs.user_cache_dir("pystanfa-build"))


class BuildError(RuntimeError):
    """A compiler refused its input. The message is the compiler's own."""


def built(name: str, inputs: Sequence[object], build: Callable[[Path], object]) -> Path:
    """Return the folder that `build` fills from `inputs`, running it only the first time.

    Concurrent callers wait for one build, and an interrupted build starts again. The folder is
    filled in place, because conda environments cannot be moved.
    """
    digest = hashlib.sha256("\0".join(map(str, inputs)).encode()).hexdigest()[:16]
    folder = ROOT.resolve() / f"{name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            print(f"building {name}", flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / ".complete").touch()
    return folder


def run(*command: str | Path, cwd: Path) -> str:
    """Run a tool and return its output, or raise `BuildError` with it."""
    done = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if done.returncode:
        raise BuildError(done.stdout or f"{command[0]} ended with status {done.returncode}")
    return done.stdout
