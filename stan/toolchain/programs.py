"""From `stan/<name>.stan` to the executable, the library and the source that the package holds."""

import filecmp
import os
import re
import shutil
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .cmdstan import HERE, LINK_FLAGS, CmdStan
from .store import BuildError, built, run

# A compiler takes up to 3 GB on Stan's templates.
_MOST_JOBS = 4
_INCLUDE = re.compile(r"^([ \t]*)#include[ \t]+[\"<]?([\w./-]+)[\">]?.*$", re.MULTILINE)


def expand(source: Path, includes: Path) -> str:
    """Return a program's text with each `#include` line replaced by its file, comments kept."""

    def included(line: re.Match[str]) -> str:
        return textwrap.indent(expand(includes / line[2], includes).rstrip("\n"), line[1])

    return _INCLUDE.sub(included, source.read_text(encoding="utf-8"))


def check(cmdstan: CmdStan, source: Path) -> None:
    """Raise stanc's complaint, if it has one, with the file and line that the author edits."""
    includes = source.parent / "include"
    run(cmdstan.stanc, "--info", f"--include-paths={includes}", source, cwd=source.parent)


def compile_program(cmdstan: CmdStan, source: Path) -> list[Path]:
    """Return the cached executable, library and expanded source of one program."""
    name, text = source.stem, expand(source, source.parent / "include")
    header, main, adapter, tbb = cmdstan.header(), cmdstan.main(), cmdstan.adapter(), cmdstan.tbb()

    def translate(folder: Path) -> None:
        (folder / source.name).write_text(text, encoding="utf-8")
        run(cmdstan.stanc, "--o=model.cpp", source.name, cwd=folder)
        run(*cmdstan.compile_command, "-include", header, "-c", "model.cpp", cwd=folder)

    model = built(name, [header, text], translate)
    exports = HERE / "exports.map"

    # TBB comes first, so that its globals outlive Stan's, whose destructors call it.
    command: list[str | Path] = [cmdstan.compiler, "-B./", *tbb, model / "model.o"]

    def link(folder: Path) -> None:
        # The specs that conda installs add its own folder as an rpath; the built-in ones do not.
        (folder / "specs").write_text(run(cmdstan.compiler, "-dumpspecs", cwd=folder))
        run(*command, main, *LINK_FLAGS, "-o", name, cwd=folder)
        shared = ["-shared", f"-Wl,--version-script={exports}"]
        run(*command, adapter, *shared, *LINK_FLAGS, "-o", f"{name}_model.so", cwd=folder)

    inputs = [*command, main, adapter, *LINK_FLAGS, exports.read_text()]
    linked = built(f"{name}-link", inputs, link)
    return [linked / name, linked / f"{name}_model.so", model / source.name]


def install(files: list[Path], folder: Path) -> None:
    """Copy the files that differ into `folder`, by renaming, so running programs are unharmed."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        target = folder / file.name
        if not (target.exists() and filecmp.cmp(file, target)):
            with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
                Path(shutil.copy2(file, scratch)).replace(target)


def build(cmdstan: CmdStan, sources: list[Path], into: Path) -> bool:
    """Build each program, whatever becomes of the others, and say whether all succeeded."""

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
