"""What every result can do: show itself, and be saved and loaded."""

import os
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from pystanfa.views.text import Page

if TYPE_CHECKING:
    from xarray import DataTree


class Result(ABC):
    """A record that prints, displays in a notebook, and saves."""

    @abstractmethod
    def _page(self) -> Page:
        """What printing shows."""

    def _arviz_groups(self) -> "DataTree | None":
        """What ArviZ finds in the saved file."""
        return None

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this result to a netCDF file that `sfa.load` reads. The file holds your data."""
        from pystanfa.storage import files

        files.save(self, path, groups=self._arviz_groups())


def load(path: str | os.PathLike[str]) -> Any:
    """Read a result that its `save` method wrote. Nothing in the file is run."""
    from pystanfa.storage import files

    return files.load(path)
