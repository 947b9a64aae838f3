"""Environments of conda-forge packages, installed with nothing but a PyPI dependency."""

import asyncio
from pathlib import Path

import rattler

from .store import built


def environment(name: str, specs: list[str]) -> Path:
    """Return the prefix of a cached environment that satisfies `specs`."""

    async def install(prefix: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=False)

    return built(name, specs, lambda prefix: asyncio.run(install(prefix)))
