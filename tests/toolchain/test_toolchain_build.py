"""The build's own logic. Nothing here compiles C++."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolchain import programs, store
from toolchain.cmdstan import CmdStan


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "ROOT", tmp_path / "cache")


def test_includes_are_expanded_in_depth_with_their_comments(tmp_path):
    (tmp_path / "a.stan").write_text("functions {\n  #include b.stan\n}\n// #include none.stan\n")
    (tmp_path / "b.stan").write_text('// why \\1\n#include "c.stan"\n')
    (tmp_path / "c.stan").write_text("real f();\n")
    assert programs.expand(tmp_path / "a.stan", tmp_path) == (
        "functions {\n  // why \\1\n  real f();\n}\n// #include none.stan\n"
    )


def test_concurrent_callers_share_one_build_until_the_inputs_change(empty_cache):
    builds, together = [], threading.Barrier(4)

    def ask(text):
        together.wait()
        return store.built("thing", [text], builds.append)

    with ThreadPoolExecutor(4) as pool:
        folders = list(pool.map(ask, "aaab"))
    assert len(builds) == 2 and folders[0] == folders[1] == folders[2] != folders[3]


def test_a_failed_build_starts_again_from_nothing(empty_cache):
    def fail(folder):
        store.run("sh", "-c", "touch half; echo the reason >&2; exit 1", cwd=folder)

    with pytest.raises(store.BuildError, match="the reason"):
        store.built("thing", [], fail)
    folder = store.built("thing", [], lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.glob("[!.]*")] == ["whole"]


def test_installing_leaves_an_open_file_as_it_was(tmp_path):
    source = tmp_path / "program"
    source.write_text("old")
    programs.install([source], tmp_path / "bin")
    with open(tmp_path / "bin/program") as running:
        source.write_text("newer")
        programs.install([source], tmp_path / "bin")
        assert running.read() == "old"
    assert [path.read_text() for path in (tmp_path / "bin").iterdir()] == ["newer"]


def test_a_broken_program_is_named_and_the_others_are_built(tmp_path, monkeypatch, capsys):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/slip.stan").write_text("real f() { return nothing; }")
    (tmp_path / "bad.stan").write_text("functions {\n#include slip.stan\n}")
    (tmp_path / "good.stan").write_text("parameters { real a; }")
    monkeypatch.setattr(programs, "compile_program", lambda _, source: [source])
    assert not programs.build(CmdStan.find(), sorted(tmp_path.glob("*.stan")), tmp_path / "bin")
    assert [path.name for path in (tmp_path / "bin").iterdir()] == ["good.stan"]
    assert "slip.stan', line 1" in capsys.readouterr().err


def test_a_wrong_cmdstan_variable_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(store.BuildError, match="Unset CMDSTAN"):
        CmdStan.find()
