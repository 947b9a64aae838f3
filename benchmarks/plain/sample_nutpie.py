"""Run by `peers.run_nutpie`, in nutpie's own environment."""

import json
import time
from pathlib import Path

import numpy as np
import nutpie
from nutpie.compile_stan import CompiledStanModel

job = json.loads(Path("input.json").read_text())
# nutpie's own compile step downloads BridgeStan's sources, so it is handed a finished library.
library = nutpie._lib.StanLibrary(job["library"])
model = CompiledStanModel(code="", library=library, dims={}, _coords={}, data=None, model=None)
for _ in range(2):
    start = time.perf_counter()
    trace = nutpie.sample(model.with_data(**job["data"]), progress_bar=False, **job["options"])
    seconds = time.perf_counter() - start
np.savez("output.npz", draws=trace.posterior[job["parameter"]].to_numpy(), seconds=seconds)
