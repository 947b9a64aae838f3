"""What 2,000 consecutive fits leave behind."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

import pystanfa as sfa
from benchmarks.harness import limit

CONSECUTIVE = 2000


def leftovers():
    """What this process holds more after the last of many fits than after the first hundred."""
    process, rng, held = psutil.Process(), np.random.default_rng(7), []
    for count in (100, CONSECUTIVE - 100):
        for _ in range(count):
            sfa.t_test(*rng.normal(size=(2, 30)), draws=2000, progress=False).summary()
        files = list(Path(tempfile.gettempdir()).rglob("*"))
        memory = process.memory_info().rss / 1e6
        held.append([memory, process.num_fds(), len(files), len(process.children())])
    return np.subtract(*held[::-1]).tolist()


def rows():
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.check_output(
            [sys.executable, "-m", __name__], env={**os.environ, "TMPDIR": folder}
        )
    memory, *counts = json.loads(output)
    case = f"growth from fit 100 to fit {CONSECUTIVE:,}"
    yield limit(f"{case}: memory", memory, "MB", at_most=10)
    kinds = ("open files", "temporary files", "child processes")
    for kind, count in zip(kinds, counts, strict=True):
        yield limit(f"{case}: {kind}", count, kind.split()[-1], at_most=0)


if __name__ == "__main__":
    print(json.dumps(leftovers()))
