"""Run by check-wheel: the isolation is real, and every kind of analysis works inside it."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pystanfa as sfa

package = Path(sfa.__file__).parent
assert package.is_relative_to(sys.prefix) and not os.access(package, os.W_OK)
assert not any(map(shutil.which, ("g++", "cc", "make", "stanc")))
assert [name for _, name in socket.if_nameindex()] == ["lo"]
assert (package / "py.typed").exists() and (package / "engine/licences/NOTICE.txt").exists()
assert any(Path.cwd().rglob("*.png")), "the demo saved no figure"

iq, cars = sfa.load_example("smartdrug"), sfa.load_example("mtcars")
fit = sfa.t_test("IQ ~ Group", data=iq, cache="cache")
assert -1.2 < fit["mu_diff"].median() < -0.8  # Kruschke (2013) has 1.02 for the drug's gain.
assert "parameters" in fit.model_code()
fit.save("fit.nc")
assert str(sfa.load("fit.nc")) == str(fit)

assert -5.6 < sfa.lm("mpg ~ wt", cars)["wt"].median() < -5.1  # Least squares gives -5.34.
assert sfa.t_test_bf("IQ ~ Group", data=iq, robust=True).method.startswith("bridge")
assert sfa.anova("len ~ supp * dose", sfa.load_example("toothgrowth")).bf("dose").log_bf10 > 10
assert sfa.batch(sfa.cor_test, "mpg", "wt", data=cars, by="am", n_jobs=2).failure.isna().all()
print("The installed package works with no toolchain.")
