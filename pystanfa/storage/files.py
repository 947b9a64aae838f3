"""Records to and from netCDF files.

The root's attributes give the format and the release that wrote it. The group "pystanfa" holds
the record: its JSON (see `codec`) in the variable "manifest", and a variable for each array.
Any other groups are for ArviZ, and are never read here.
"""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pystanfa.records import __version__
from pystanfa.storage import codec

if TYPE_CHECKING:
    from xarray import DataTree

FORMAT = 1
"""Raised whenever an older release would misread the files. Every older format must still load."""

_GROUP = "pystanfa"
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def check_path(name: str, path: object) -> Path:
    """`path` as a Path, with "~" expanded."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a path, as text or a pathlib.Path, not {path!r}.")
    if path == "":
        raise ValueError(f"{name} must be a path, not empty text.")
    return Path(path).expanduser()


def save(record: object, path: str | os.PathLike[str], groups: "DataTree | None" = None) -> None:
    """Write `record`, beside any ArviZ `groups`. An old file is replaced whole or not at all."""
    import h5netcdf

    target = check_path("path", path).resolve()
    if target.is_dir():
        raise IsADirectoryError(f"cannot save to {str(path)!r}: it is a folder. Add a file name.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {str(path)!r}: its folder does not exist.")
    manifest, arrays = codec.encode(record)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".pystanfa-") as scratch:
        draft = Path(scratch, "draft")
        if groups is not None:
            groups.to_netcdf(draft, engine="h5netcdf")
        with h5netcdf.File(draft, "a") as file:
            file.attrs.update(pystanfa_format=FORMAT, pystanfa_version=__version__)
            group = file.create_group(_GROUP)
            group.attrs["checksum"] = codec.checksum(manifest)
            for name, array in {"manifest": np.frombuffer(manifest, np.uint8), **arrays}.items():
                group.dimensions[f"{name}_index"] = array.size
                group.create_variable(name, (f"{name}_index",), data=array)
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)  # A file made private stays private.
        draft.replace(target)


def load(path: str | os.PathLike[str]) -> Any:
    """The record in a file that `save` wrote; a ValueError for any other file."""
    name = repr(str(path))
    damaged = f"{name} is truncated or damaged. Copy it again, or rerun the analysis."
    foreign = f"{name} is not a result saved by pystanfa: load reads only what .save(path) wrote."
    with check_path("path", path).open("rb") as stream:
        if not _HDF5_SIGNATURE.startswith(stream.read(len(_HDF5_SIGNATURE))):
            raise ValueError(foreign)
        try:
            attributes, arrays = _read(stream)
        except (OSError, KeyError, RuntimeError, ValueError) as error:
            raise ValueError(damaged) from error
    version = attributes.get("pystanfa_format")
    if not isinstance(version, int | np.integer):
        raise ValueError(foreign)
    newer = f"{name} was saved by a newer pystanfa ({attributes.get('pystanfa_version')})"
    if version > FORMAT:
        raise ValueError(
            f"{newer} in format {version}; this one ({__version__}) reads up to format {FORMAT}. "
            "Upgrade pystanfa."
        )
    manifest = arrays["manifest"].tobytes() if "manifest" in arrays else b""
    if codec.checksum(manifest) != attributes.get("checksum"):
        raise ValueError(damaged)
    try:
        return codec.decode(manifest, arrays)
    except codec.UnknownRecordError as error:
        raise ValueError(
            f"{newer}: it holds {error}, which this one ({__version__}) lacks. Upgrade pystanfa."
        ) from None
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(damaged) from error


def _read(stream: BinaryIO) -> tuple[dict[str, Any], codec.Arrays]:
    """The attributes of the root and of our group, and that group's variables."""
    import h5netcdf

    with h5netcdf.File(stream, "r", phony_dims="access") as file:
        if _GROUP not in file.groups:
            return dict(file.attrs), {}
        group = file.groups[_GROUP]
        arrays = {name: variable[...] for name, variable in group.variables.items()}
        return {**file.attrs, **group.attrs}, arrays
