"""Results kept in a folder, under a digest of all that they depend on.

`diskcache` does the keeping. Its SQLite transactions let runs share a folder, and leave no half
entry when one is killed. Entries are NumPy archives of `codec`'s output, never pickles.
"""

import functools
import hashlib
import io
import os
import sqlite3
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import diskcache
import numpy as np

from pystanfa.storage import codec
from pystanfa.storage.files import check_path

T = TypeVar("T")

Folder: TypeAlias = str | os.PathLike[str] | None
"""What `cache=` takes."""


def cached(folder: Folder, key: object, compute: Callable[[], T]) -> T:
    """The record kept in `folder` for `key`, or else `compute()`, which is then kept.

    `key` names the analysis and holds its clean data and options, as anything that a record's
    field may hold. With no folder this is just `compute()`.
    """
    if folder is None:
        return compute()
    with open_cache(folder) as cache:
        name = digest(key)
        found: T | None = cache.get(name)
        if found is None:
            found = compute()
            cache.put({name: found})
        return found


def digest(key: object) -> str:
    """The name of the entry for `key` under this very code."""
    return hashlib.sha256(_code_digest() + codec.encode(key)[0]).hexdigest()


@functools.cache
def _code_digest() -> bytes:
    """Covers the source and the programs, since a checkout changes while its version does not."""
    package = Path(__file__).parents[1]
    libraries = ("numpy", "scipy", "arviz-stats")
    total = hashlib.sha256(" ".join(map(metadata.version, libraries)).encode())
    for file in sorted([*package.rglob("*.py"), *package.glob("engine/bin/[!.]*")]):
        total.update(file.read_bytes())
    return total.digest()


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Treats a pickle that someone else put in the folder as a missing entry."""

    def fetch(self, mode: int, *entry: object) -> Any:
        return None if mode == diskcache.core.MODE_PICKLE else super().fetch(mode, *entry)


class Cache:
    """An open cache folder."""

    def __init__(self, store: diskcache.Cache) -> None:
        self._store = store

    def get(self, name: str) -> Any:
        """The value kept under `name`, or None where it is missing or damaged."""
        entry = self._store.get(name, retry=True)
        if not isinstance(entry, bytes):
            return None
        try:
            with np.load(io.BytesIO(entry), allow_pickle=False) as archive:
                return codec.decode(archive["manifest"].tobytes(), archive)
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
            return None

    def put(self, values: Mapping[str, object]) -> None:
        """Keep `values` under their names, in one transaction."""
        with self._store.transact(retry=True):
            for name, value in values.items():
                manifest, arrays = codec.encode(value)
                arrays["manifest"] = np.frombuffer(manifest, np.uint8)
                entry = io.BytesIO()
                np.savez(entry, allow_pickle=False, **arrays)
                self._store.set(name, entry.getvalue())


@contextmanager
def open_cache(folder: Folder) -> Iterator[Cache]:
    """Open the cache in `folder`, which is made if need be. Nothing is ever evicted."""
    path = check_path("cache", folder)
    if path.exists() and not path.is_dir():
        raise ValueError(f"cache must be a folder, but {str(path)!r} is a file.")
    try:
        with diskcache.Cache(path, disk=_BytesOnly, eviction_policy="none") as store:
            yield Cache(store)
    except sqlite3.DatabaseError as error:
        raise OSError(
            f"the cache in {str(path)!r} cannot be used ({error}). It must be a writable folder "
            "with room; if it is damaged, delete it."
        ) from error
