"""CmdStan, its compiler, and the parts that every program is linked with.

The compiler is called directly, not through CmdStan's makefile, which links TBB and libstdc++
dynamically and by absolute path. Here both are static, so a program needs only glibc.
"""

import os
import platform
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .conda import environment
from .store import BuildError, built, run

# The sysroot sets the oldest glibc that the programs run on.
SPECS = ["cmdstan 2.39.*", "gxx_linux-64 14.*", "sysroot_linux-64 2.17.*"]
HERE = Path(__file__).parent

_CODE_FLAGS = [
    *("-std=c++17", "-pthread", "-fPIC", "-DNDEBUG", "-w"),
    *("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"),
]
_STAN_FLAGS = [
    *("-O3", "-fno-math-errno", "-D_REENTRANT", "-DBOOST_DISABLE_ASSERTS"),
    *("-DSTAN_THREADS", "-DSTAN_NO_RANGE_CHECKS"),
]
_TBB_FLAGS = [
    *("-O2", "-flifetime-dse=1", "-D__TBB_BUILD=1", "-DUSE_PTHREAD"),
    *("-D__TBB_DYNAMIC_LOAD_ENABLED=0", "-D__TBB_WEAK_SYMBOLS_PRESENT=0"),
    *("-D__TBB_TSX_AVAILABLE=0", "-D__TBB_VERSION_STRINGS(N)="),
]
LINK_FLAGS = [
    *("-pthread", "-static-libstdc++", "-static-libgcc", "-s"),
    *("-Wl,--gc-sections,--as-needed,--no-undefined", "-ldl"),
]


@dataclass(frozen=True)
class CmdStan:
    """A CmdStan tree and the C++ compiler to use with it."""

    home: Path
    compiler: Path

    @classmethod
    def find(cls) -> "CmdStan":
        """Take `$CMDSTAN` with `$CXX` where set, or else install conda-forge's."""
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            raise BuildError(f"pystanfa builds on Linux x86-64 only, not {platform.platform()}")
        if home := os.environ.get("CMDSTAN"):
            compiler = shutil.which(os.environ.get("CXX", "g++"))
            if compiler is None or not Path(home, "bin/stanc").exists():
                raise BuildError(
                    f"CMDSTAN={home} must hold bin/stanc, and CXX (or g++) must be a compiler. "
                    "Unset CMDSTAN to have both installed from conda-forge."
                )
            return cls(Path(home).resolve(), Path(compiler))
        tools = environment("cmdstan", SPECS) / "bin"
        return cls(tools / "cmdstan", tools / "x86_64-conda-linux-gnu-g++")

    @property
    def stanc(self) -> Path:
        """The Stan to C++ translator."""
        return self.home / "bin/stanc"

    def library(self, name: str) -> Path:
        """Return the folder of a library that Stan Math vendors, such as "eigen"."""
        return max(self.home.glob(f"stan/lib/stan_math/lib/{name}_*"))

    def licences(self) -> dict[str, Path]:
        """Return the licence files of what is linked into a program, by name."""
        return {
            "NOTICE": HERE / "NOTICE.txt",
            "cmdstan": self.home / "LICENSE",
            "stan": self.home / "stan/LICENSE.md",
            "stan-math": self.home / "stan/lib/stan_math/LICENSE.md",
            "boost": self.library("boost") / "LICENSE_1_0.txt",
            "eigen": self.library("eigen") / "COPYING.MPL2",
            "sundials": self.library("sundials") / "LICENSE",
            "tbb": self.library("tbb") / "LICENSE",
        }

    @cached_property
    def versions(self) -> str:
        """What stanc and the compiler say of themselves."""
        return "".join(run(tool, "--version", cwd=HERE) for tool in (self.stanc, self.compiler))

    @cached_property
    def compile_command(self) -> list[str | Path]:
        """The compiler with the flags that every object holding Stan code must share."""
        includes = [
            *(self.home / part for part in ("src", "stan/src", "stan/lib/stan_math")),
            *self.home.glob("stan/lib/rapidjson_*"),
            *(self.library(name) for name in ("eigen", "boost")),
            *(self.library(name) / "include" for name in ("tbb", "sundials")),
            self.library("sundials") / "src/sundials",
        ]
        return [self.compiler, *_CODE_FLAGS, *_STAN_FLAGS, *(f"-I{path}" for path in includes)]

    def header(self) -> Path:
        """Return a header for `-include` that has Stan's model header precompiled beside it."""

        def build(folder: Path) -> None:
            (folder / "stan.hpp").write_text("#include <stan/model/model_header.hpp>\n")
            run(*self.compile_command, "-x", "c++-header", "stan.hpp", cwd=folder)

        return built("header", [self.versions, *self.compile_command], build) / "stan.hpp"

    def main(self) -> Path:
        """Return the object file of CmdStan's command line and samplers."""
        return self._object(self.home / "src/cmdstan/main.cpp")

    def adapter(self) -> Path:
        """Return the object file that exports BridgeStan's C interface."""
        return self._object(HERE / "adapter.cpp", "-include", self.header())

    def tbb(self) -> list[Path]:
        """Return the object files of the threading library that Stan Math vendors."""
        root = self.library("tbb")
        sources = [path for path in root.glob("src/tbb/*.cpp") if path.stem != "tbb_bind"]
        includes = [f"-I{root / part}" for part in ("include", "src", "src/rml/include")]
        flags = [*_CODE_FLAGS, *_TBB_FLAGS, *includes, "-I.", "-c"]

        def build(folder: Path) -> None:
            (folder / "version_string.ver").touch()
            run(self.compiler, *flags, *sources, root / "src/rml/client/rml_tbb.cpp", cwd=folder)

        return sorted(built("tbb", [self.versions, self.compiler, *flags], build).glob("*.o"))

    def _object(self, source: Path, *flags: str | Path) -> Path:
        command = [*self.compile_command, *flags, "-c", "-o", "object.o"]
        inputs = [self.versions, *command, source.read_text()]
        return built(source.stem, inputs, lambda to: run(*command, source, cwd=to)) / "object.o"
