"""Hatchling's build hook: a wheel carries the compiled programs and their licences."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StanHook(BuildHookInterface):  # type: ignore[type-arg]
    """Compiles into the checkout for an editable install, and into a scratch folder for a wheel."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        stan = Path(self.root, "stan")
        sys.path.insert(0, str(stan))  # Hatchling loads this file alone, outside its package.
        from toolchain.cmdstan import CmdStan
        from toolchain.programs import build

        self._scratch = tempfile.TemporaryDirectory()
        editable = version == "editable"
        into = Path(self.root if editable else self._scratch.name, "pystanfa/engine/bin")
        cmdstan = CmdStan.find()
        if not build(cmdstan, sorted(stan.glob("*.stan")), into):
            raise RuntimeError("a Stan program did not compile; the reason is above")
        if not editable:
            # Only conda-forge's compiler is known to build against an old glibc.
            platform = "linux" if os.environ.get("CMDSTAN") else "manylinux_2_17"
            build_data.update(pure_python=False, tag=f"py3-none-{platform}_x86_64")
            build_data["force_include"][str(into)] = "pystanfa/engine/bin"
            for name, path in cmdstan.licences().items():
                build_data["force_include"][str(path)] = f"pystanfa/engine/licences/{name}.txt"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
