"""Saving and loading, on records made for the purpose."""

import os
import pickle

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pystanfa.records import RECORDS, record
from pystanfa.storage import codec, files


@pytest.fixture(scope="module")
def box():
    @record("test_box")
    class Box:
        content: object

    yield Box
    del RECORDS["test_box"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Größe 1.nc"


def assert_same(a, b):
    assert type(a) is type(b)
    if isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
    elif isinstance(a, dict):
        assert_same(tuple(a.items()), tuple(b.items()))
    elif isinstance(a, tuple):
        for left, right in zip(a, b, strict=True):
            assert_same(left, right)
    else:
        assert repr(a) == repr(b)


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | arrays.arrays(
        st.sampled_from(["f8", "f4", "i8", "u1", "i1", "bool", "U5"]),
        arrays.array_shapes(min_dims=0, min_side=0),
    ),
    lambda inner: (
        st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(st.text() | st.sampled_from(["record", "array", "a/b"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(values)
def test_any_field_comes_back_exactly(box, tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "any.nc"
    files.save(box(box(value)), path)
    assert_same(files.load(path).content.content, value)


def test_views_and_arrays_with_the_same_bytes_stay_distinct(box, path):
    grid = np.arange(12.0).reshape(3, 4)
    content = (grid.T, grid[:, ::2], np.zeros(8, bool), np.zeros(1), np.zeros(2, np.int32))
    files.save(box(content), path)
    assert_same(files.load(path).content, content)


@pytest.mark.parametrize("value", [print, [1], {1: 2}, np.array([None]), np.array([1j])])
def test_what_cannot_be_stored_is_refused_and_leaves_no_file(box, path, value):
    with pytest.raises(TypeError, match="cannot be stored"):
        files.save(box(value), path)
    assert not list(path.parent.iterdir())


def test_other_groups_open_in_xarray(box, path):
    draws = xr.Dataset({"mu": (("chain", "draw"), np.ones((4, 5)))})
    files.save(box(np.arange(3)), path, groups=xr.DataTree.from_dict({"posterior": draws}))
    with xr.open_datatree(path) as tree:
        xr.testing.assert_equal(tree["posterior"].to_dataset(), draws)
    assert files.load(path).content.tolist() == [0, 1, 2]


def test_an_interrupted_save_keeps_the_old_file(box, path, monkeypatch):
    files.save(box("old"), path)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        files.save(box("new"), path)
    assert files.load(path).content == "old"
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_a_file_private(box, path):
    files.save(box(1), path)
    path.chmod(0o600)
    files.save(box(2), path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_file_cut_anywhere_is_called_truncated(box, path):
    files.save(box(np.arange(1000.0)), path)
    whole = path.read_bytes()
    for size in [0, 3, 8, 100, *range(500, len(whole), 997), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            files.load(path)


@pytest.mark.parametrize("needle", [np.float64(0.123).tobytes(), b"4567"])
def test_a_changed_number_is_noticed(box, path, needle):
    files.save(box((np.array([0.123]), 1234567)), path)
    path.write_bytes(path.read_bytes().replace(needle, b"5" + needle[1:]))
    with pytest.raises(ValueError, match="damaged"):
        files.load(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_text("a,b\n1,2\n"),
        lambda path: path.write_bytes(pickle.dumps({"a": 1})),
        lambda path: xr.Dataset({"a": ("x", [1, 2])}).to_netcdf(path, engine="h5netcdf"),
        lambda path: h5py.File(path, "w").close(),
    ],
)
def test_foreign_files(path, write):
    write(path)
    with pytest.raises(ValueError, match="not a result saved by pystanfa"):
        files.load(path)


def test_a_newer_format(box, path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(files, "FORMAT", files.FORMAT + 1)
        files.save(box(1), path)
    with pytest.raises(ValueError, match="newer pystanfa.*Upgrade"):
        files.load(path)


def test_a_field_added_later_takes_its_default_and_is_refused_earlier(box, path, monkeypatch):
    files.save(box(1), path)
    with monkeypatch.context() as later:
        later.setitem(RECORDS, "test_box", box)

        @record("test_box")
        class Wider:
            content: object
            extra: int = 7

        assert vars(files.load(path)) == {"content": 1, "extra": 7}
        files.save(Wider(1), path)
    with pytest.raises(ValueError, match="newer pystanfa.*'extra'"):
        files.load(path)


def test_only_registered_records_are_built():
    with pytest.raises(codec.UnknownRecordError, match="pathlib.Path"):
        codec.decode(b'{"record": "pathlib.Path", "fields": {}}', {})


def test_wrong_paths(box, tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        files.save(box(1), tmp_path / "no" / "a.nc")
    with pytest.raises(IsADirectoryError, match="file name"):
        files.save(box(1), tmp_path)
    with pytest.raises(FileNotFoundError):
        files.load(tmp_path / "a.nc")
    with pytest.raises(TypeError, match="path must be"):
        files.load(3)
